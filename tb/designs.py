"""The designs that benches, `msgengine rtl` and `make synth` know by name."""

from msgengine.hw.config import FULL
from msgengine.sw.errors import UsageError
from msgengine.tb.build import Design, block

# Name: the component as "module:attribute", then its arguments.
_BLOCKS: dict[str, tuple[str, *tuple[object, ...]]] = {
    "engine": ("msgengine.hw.engine.top:Engine", FULL),
    "nmc": ("msgengine.hw.nmc.top:Nmc", FULL),
    "engine_control": ("msgengine.hw.engine.control:EngineControl", FULL),
    "decoder": ("msgengine.hw.engine.decoder:Decoder", FULL),
    "doorbell": ("msgengine.hw.doorbell.top:Doorbell", FULL),
    "dispatcher": ("msgengine.hw.dispatcher.top:Dispatcher", FULL),
}

DESIGNS = {name: block(name, *recipe) for name, recipe in _BLOCKS.items()}
TOPS = ("engine", "doorbell", "dispatcher")


def design_named(name: str) -> Design:
    """The design that a user asks for."""
    if name.lower() not in DESIGNS:
        raise UsageError(f"no block is called {name!r}; there are {', '.join(DESIGNS)}")
    return DESIGNS[name.lower()]
