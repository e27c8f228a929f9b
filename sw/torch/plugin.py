"""The `torch.backends` entry point. Every `import torch` runs it, so it must never fail."""

import warnings
from typing import Any

NAME = "msgengine"


def register() -> None:
    try:
        import torch.distributed as dist

        if dist.is_available():
            dist.Backend.register_backend(NAME, _create, extended_api=True, devices=["cpu"])
            dist.Backend._plugins = _Plugins(dist.Backend._plugins)
    except Exception as error:
        warnings.warn(f"this torch does not take the {NAME} backend: {error}", stacklevel=2)


class _Plugins(dict[str, Any]):
    """c10d can look this backend up, but does not see it in `keys`.

    Once it sees any there, it leaves a group such as "cpu:gloo" without a default backend. Merely
    installing msgengine must not change other backends' jobs.
    """

    def keys(self) -> Any:
        return [name for name in self if name != NAME.upper()]


def _create(group: Any, options: Any) -> Any:
    from msgengine.sw.torch.process_group import create

    return create(group, options)
