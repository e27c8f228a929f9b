"""The designs that benches, `msgengine rtl` and `make synth` know by name."""

from msgengine.hw.config import FULL
from msgengine.tb.build import block

TOPS = ("engine", "doorbell", "dispatcher")

# Name: the component as "module:attribute", then its arguments.
_BLOCKS: dict[str, tuple[str, *tuple[object, ...]]] = {
    "engine": ("msgengine.hw.engine.top:Engine", FULL),
    "doorbell": ("msgengine.hw.doorbell.top:Doorbell", FULL),
    "dispatcher": ("msgengine.hw.dispatcher.top:Dispatcher", FULL),
}

DESIGNS = {name: block(name, *recipe) for name, recipe in _BLOCKS.items()}
