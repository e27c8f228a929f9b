"""The decorators that make a function a case of a bench."""

import re
from collections.abc import Callable, Coroutine, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from msgengine.tb.build import Design


@dataclass(frozen=True)
class Cases:
    """A decorated function: one case, or one for each variant."""

    function: Callable[..., Any]
    design: Design | None  # None for a host case
    cycles: int | None
    variants: Mapping[str, tuple[object, ...]]  # the suffix of the name, and further arguments
    skip_icarus: str | None
    long: bool
    timeout_s: float


def case(
    design: Design,
    *,
    cycles: int,
    each: Iterable[object] | None = None,
    skip_icarus: str | None = None,
    long: bool = False,
    timeout_s: float = 600,
) -> Callable[[Callable[..., Coroutine[Any, Any, None]]], Cases]:
    """Mark `async def f(run: Run)` as a case that starts on `design` just after reset.

    It fails if it has not returned within `cycles`, or within `timeout_s` of wall time.
    With `each`, there is a case `f(run, value)` for each value; a dictionary gives them names.
    `skip_icarus` is the reason to leave it out there. A `long` case is left to `make signoff`.
    """
    return lambda f: Cases(f, design, cycles, _variants(each), skip_icarus, long, timeout_s)


def host_case(
    *,
    each: Iterable[object] | None = None,
    skip_icarus: str | None = None,
    long: bool = False,
    timeout_s: float = 900,
) -> Callable[[Callable[..., None]], Cases]:
    """Mark `def f(run: HostRun)`, which starts its own simulator, as a case. See `case`."""
    return lambda f: Cases(f, None, None, _variants(each), skip_icarus, long, timeout_s)


def _variants(each: Iterable[object] | None) -> dict[str, tuple[object, ...]]:
    if each is None:
        return {"": ()}
    if isinstance(each, Mapping):
        labelled = list(each.items())
    else:
        labelled = [(getattr(value, "name", value), value) for value in each]
    variants: dict[str, tuple[object, ...]] = {
        "." + re.sub(r"\W+", "_", str(label)).strip("_").lower(): (value,)
        for label, value in labelled
    }
    if not variants or len(variants) != len(labelled):
        raise ValueError("`each` needs at least one value, and a different name for each")
    return variants
