"""Generates the Verilog around a pool of tops. It joins none of them: Python carries every beat.

Each instance sits in a socket, which gates its clock and captures its inputs on the falling edge
before each rising edge that it gets. So a sleeping instance costs the simulator nothing.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from msgengine.hw.abi.format import TIME_BITS
from msgengine.sw.topology import Topology
from msgengine.sw.waves import Top
from msgengine.tb.build import Design
from msgengine.tb.designs import DESIGNS
from msgengine.tb.simulators.pinout import BUSY_BIT, ENABLE_BIT, RESET_BIT, Pinout, read_pinout
from msgengine.tb.simulators.tops import KINDS
from msgengine.tb.simulators.verilog_text import instance_text, module_text

TOP = "msgengine_system"


@dataclass(frozen=True)
class Harness:
    design: Design
    pinouts: dict[str, Pinout]


def make_harness(pool: Mapping[str, int]) -> Harness:
    """`pool` says how many there are of each top. They are named `engine0`, `engine1` and so on."""
    files: dict[str, str] = {}
    pinouts = {}
    for kind in pool:
        files |= DESIGNS[kind].files()
        pinouts[kind] = pinout = read_pinout(DESIGNS[kind].top, files)
        files[f"{pinout.module}_socket.v"] = _socket(pinout, kind)
    instances = {
        f"{kind}{index}": pinouts[kind] for kind, count in pool.items() for index in range(count)
    }
    files[f"{TOP}.v"] = _top(instances)
    return Harness(Design(TOP, lambda: files, tuple(DESIGNS[kind] for kind in pool)), pinouts)


def locate(top: Top, topology: Topology) -> tuple[str, Design]:
    """The path of the module that plays `top`, and its design."""
    kind, units = KINDS[top.block], topology.units[top.block]
    return f"{TOP}.{kind}{top.rank * units + top.unit}.{kind}", DESIGNS[kind]


def _socket_inputs(pinout: Pinout) -> dict[str, int]:
    """Name and width of each input that an instance has to itself."""
    payloads = {each.name: each.width for each in pinout.channels if each.is_input}
    return {"control": pinout.flag_bits, **pinout.straps, **payloads}


def _socket_outputs(pinout: Pinout) -> dict[str, int]:
    payloads = {each.name: each.width for each in pinout.channels if not each.is_input}
    return {"status": pinout.flag_bits, **pinout.outputs, **payloads}


def _socket(pinout: Pinout, kind: str) -> str:
    inputs = {"now": TIME_BITS, **_socket_inputs(pinout)}
    body = [
        "// `control` changes only while `clk` is high, so this gate cannot glitch.",
        f"wire gated_clk = clk | ~control[{ENABLE_BIT}];",
        *(f"reg [{width - 1}:0] held_{name};" for name, width in inputs.items()),
        "always @(negedge gated_clk) begin",
        *(f"  held_{name} <= {name};" for name in inputs),
        "end",
        f"assign status[{RESET_BIT}] = 1'b0;",
        instance_text(pinout.module, kind, _connections(pinout)),
    ]
    return module_text(f"{pinout.module}_socket", inputs, _socket_outputs(pinout), body)


def _connections(pinout: Pinout) -> dict[str, str]:
    wires = {
        "clk": "gated_clk",
        "rst": f"held_control[{RESET_BIT}]",
        "now": "held_now",
        "busy": f"status[{BUSY_BIT}]",
        **{name: f"held_{name}" for name in pinout.straps},
        **{name: name for name in pinout.outputs},
    }
    for channel in pinout.channels:
        driven, sensed = ("valid", "ready") if channel.is_input else ("ready", "valid")
        wires[channel.prefix + driven] = f"held_control[{channel.bit}]"
        wires[channel.prefix + sensed] = f"status[{channel.bit}]"
        payload = f"held_{channel.name}" if channel.is_input else channel.name
        for field, offset in channel.offsets.items():
            wires[channel.prefix + field] = f"{payload}[{offset} +: {channel.widths[field]}]"
    return wires


def _top(instances: Mapping[str, Pinout]) -> str:
    inputs, body = {"now": TIME_BITS}, []
    outputs: dict[str, int] = {}
    for name, pinout in instances.items():
        own_inputs, own_outputs = _socket_inputs(pinout), _socket_outputs(pinout)
        inputs |= {f"{name}_{port}": width for port, width in own_inputs.items()}
        outputs |= {f"{name}_{port}": width for port, width in own_outputs.items()}
        wires = {port: f"{name}_{port}" for port in own_inputs | own_outputs}
        body.append(
            instance_text(f"{pinout.module}_socket", name, {"clk": "clk", "now": "now", **wires})
        )
    return module_text(TOP, inputs, outputs, body)
