"""Generates the Verilog that the kernel clocks: a top, with a register on each input.

Verilator evaluates all logic that depends on an input whenever a model is evaluated, which is twice
a cycle, and again after the clock edge. Behind registers that change with that edge, it does so
once. Reset and straps have registers of their own, since nearly all logic depends on reset.
"""

from msgengine.hw.abi.format import TIME_BITS
from msgengine.tb.build import Design
from msgengine.tb.simulators.pinout import Pinout
from msgengine.tb.simulators.verilog_text import instance_text, module_text


def in_socket(files: dict[str, str], pinout: Pinout) -> Design:
    """Any change of `load` takes the inputs, and any of `setup` takes `rst` and the straps."""
    loaded, outputs = {"now": TIME_BITS}, {"busy": 1, **pinout.outputs}
    for channel in pinout.channels:
        forward, backward = (loaded, outputs) if channel.is_input else (outputs, loaded)
        forward |= {channel.prefix + field: width for field, width in channel.widths.items()}
        forward[f"{channel.prefix}valid"] = backward[f"{channel.prefix}ready"] = 1
    set_up = {"rst": 1, **pinout.straps}
    wires = {name: f"held_{name}" for name in loaded | set_up} | {name: name for name in outputs}
    body = [
        *_registers("load", loaded),
        *_registers("setup", set_up),
        instance_text(pinout.module, "top", {"clk": "clk", **wires}),
    ]
    name = f"{pinout.module}_socket"
    text = module_text(name, {"load": 1, "setup": 1, **loaded, **set_up}, outputs, body)
    return Design(name, lambda: {**files, f"{name}.v": text})


def _registers(trigger: str, widths: dict[str, int]) -> list[str]:
    return [
        *(f"reg [{width - 1}:0] held_{name};" for name, width in widths.items()),
        f"always @(posedge {trigger} or negedge {trigger}) begin",
        *(f"  held_{name} <= {name};" for name in widths),
        "end",
    ]
