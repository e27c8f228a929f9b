"""Counts the cells of a mapped netlist and finds its deepest paths."""

import re
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from msgengine.hw.lib.cells import CLOCK_GATE, SRAM
from msgengine.sw.errors import ToolError

_SRAM_OUTPUT = "read_data"


@dataclass
class Netlist:
    """Paths run from a register, RAM or input port to a register, RAM, clock gate or output."""

    luts: dict[str, list[str]] = field(default_factory=dict)  # output net: input nets
    ends: list[tuple[str, str]] = field(default_factory=list)  # a net, and what it goes to
    aliases: dict[str, str] = field(default_factory=dict)  # a net, and the net that drives it
    flip_flops: list[str] = field(default_factory=list)
    rams: dict[str, int] = field(default_factory=dict)  # an instance, and its bits
    latches: list[str] = field(default_factory=list)

    @property
    def drivers(self) -> dict[str, list[str]]:
        """The nets that each net is made from within a cycle."""
        return self.luts | {net: [source] for net, source in self.aliases.items()}


@dataclass(frozen=True)
class LogicPath:
    """The nets from a path's start, through `levels` LUTs, to its end."""

    levels: int
    nets: list[str]
    end: str


class Loop(Exception):
    """The netlist has a combinational loop through `nets`."""

    def __init__(self, nets: list[str]) -> None:
        super().__init__(nets)
        self.nets = nets


def read(path: Path) -> Netlist:
    """Read what Yosys's `write_blif -icells -cname -param` wrote."""
    netlist, cell, name = Netlist(), [], ""
    with path.open(encoding="utf-8") as lines:
        for line in lines:
            keyword, *words = line.split() or [""]
            if keyword == ".subckt":
                cell = words
            elif keyword == ".cname":
                name = words[0]
                _add_cell(netlist, name, cell[0], dict(word.split("=", 1) for word in cell[1:]))
            elif keyword == ".outputs":
                netlist.ends += [(port, port) for port in words]
            elif keyword == ".names" and len(words) == 2:
                netlist.aliases[words[1]] = words[0]
            elif keyword == ".param" and name in netlist.rams and words[0] in ("DEPTH", "WIDTH"):
                netlist.rams[name] *= int(words[1], 2)
    return netlist


def _add_cell(netlist: Netlist, name: str, kind: str, pins: dict[str, str]) -> None:
    if kind == "$lut":
        output = pins.pop("Y")
        netlist.luts[output] = list(pins.values())
    elif kind == SRAM:
        netlist.rams[name] = 1
        inputs = [pin for pin in pins if not pin.startswith(_SRAM_OUTPUT)]
        netlist.ends += [(pins[pin], f"{name}.{pin}") for pin in inputs]
    elif kind == CLOCK_GATE:
        netlist.ends.append((pins["enable"], f"{name}.enable"))
    elif "DFF" in kind:
        output = pins.pop("Q")
        netlist.flip_flops.append(output)
        netlist.ends += [(net, output) for net in pins.values()]
    elif "LATCH" in kind or kind.startswith("$_SR_"):
        netlist.latches.append(pins["Q"])
    else:
        raise ToolError(f"Yosys left a cell of type {kind}, whose delay is unknown")


def bus(net: str) -> str:
    """The name of the signal that `net` is a bit of."""
    return re.sub(r"\[\d+\]$", "", net)


def deepest_paths(netlist: Netlist) -> list[LogicPath]:
    """The deepest path into each signal that ends one, deepest first. Raises `Loop`."""
    drivers = netlist.drivers
    try:
        order = list(TopologicalSorter(drivers).static_order())
    except CycleError as error:
        raise Loop(error.args[1]) from None
    levels: dict[str, int] = {}
    for net in order:
        levels[net] = max(map(levels.__getitem__, drivers.get(net, ())), default=0)
        levels[net] += net in netlist.luts

    def trace(net: str, end: str) -> LogicPath:
        nets = [net]
        while drivers.get(nets[-1]):
            nets.append(max(drivers[nets[-1]], key=levels.__getitem__))
        return LogicPath(levels.get(net, 0), nets[::-1], end)

    worst: dict[str, tuple[str, str]] = {}
    for net, end in sorted(netlist.ends, key=lambda pair: -levels.get(pair[0], 0)):
        worst.setdefault(bus(end), (net, end))
    return [trace(net, end) for net, end in worst.values()]
