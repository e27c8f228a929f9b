"""Every harness, and the block that it is about."""

import pkgutil

from msgengine.hw.config import SMALL
from msgengine.tb.build import block
from msgengine.tb.formal.harness import Harness

# Name: the component, and the modules in it that are left out, so that their outputs are free.
HARNESSES: dict[str, tuple[str, tuple[str, ...]]] = {
    "doorbell": ("msgengine.hw.doorbell.top:Doorbell", ()),
    "dispatcher": ("msgengine.hw.dispatcher.top:Dispatcher", ()),
    "engine": ("msgengine.hw.engine.control:EngineControl", ("VexRiscv",)),
    "core": ("msgengine.hw.engine.core.top:Core", ("VexRiscv",)),
    "nmc": ("msgengine.hw.nmc.top:Nmc", ("*_lane",)),
}


def harness(name: str) -> Harness:
    """The harness `name`, on the Verilog that is generated for the `small` configuration."""
    component, opaque = HARNESSES[name]
    made = Harness(name, block(f"proved_{name}", component, SMALL), opaque)
    pkgutil.resolve_name(f"msgengine.tb.formal.{name}:state")(made, SMALL)
    return made
