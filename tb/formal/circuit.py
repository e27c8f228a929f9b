"""A design as AND gates and registers, made by Yosys from its Verilog.

A *node* is a number, and a *literal* is twice a node, plus 1 if it is inverted. Node 0 is false. A
node that is neither gate nor register may take any value in each cycle: that is how inputs,
undefined values and the outputs of black boxes appear.
"""

import json
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from msgengine.hw.lib.cells import CLOCK_GATE
from msgengine.sw.errors import ToolError
from msgengine.tb.build import cache, settings, tools, yosys

FALSE, TRUE = 0, 1


@dataclass
class Circuit:
    """One step is one cycle of `clk`. A register behind a closed clock gate keeps its value."""

    nodes: int = 1
    gates: dict[int, tuple[int, int]] = field(default_factory=dict)
    registers: dict[int, int] = field(default_factory=dict)  # its value in the next cycle
    starts: dict[int, int] = field(default_factory=dict)  # for those that one cycle of reset sets
    signals: dict[str, list[int]] = field(default_factory=dict)  # lowest bit first

    def new(self) -> int:
        self.nodes += 1
        return 2 * (self.nodes - 1)

    def both(self, a: int, b: int) -> int:
        output = self.new()
        self.gates[output >> 1] = a, b
        return output

    def choice(self, select: int, high: int, low: int) -> int:
        return self.both(self.both(select, high) ^ 1, self.both(select ^ 1, low) ^ 1) ^ 1

    def tie(self, literal: int, source: int) -> None:
        self.gates[literal >> 1] = source ^ literal & 1, TRUE

    def beside(self, other: "Circuit", prefix: str) -> "Circuit":
        """Both circuits as one. The names of `other` get the `prefix`."""
        by = self.nodes

        def moved(literal: int) -> int:
            return literal + 2 * by if literal > TRUE else literal

        return Circuit(
            by + other.nodes,
            self.gates | {n + by: (moved(a), moved(b)) for n, (a, b) in other.gates.items()},
            self.registers | {n + by: moved(after) for n, after in other.registers.items()},
            self.starts | {n + by: start for n, start in other.starts.items()},
            self.signals | {prefix + s: [*map(moved, bits)] for s, bits in other.signals.items()},
        )


def circuit_of(files: dict[str, str], top: str, opaque: tuple[str, ...] = ()) -> Circuit:
    """The module `top` from the cycle after a reset, whatever it held before. Cached by content."""

    def make(folder: Path) -> None:
        print(f"Turning {top} into gates", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            with yosys.to_gates(files, top, Path(scratch), opaque).open(encoding="utf-8") as lines:
                made = _read(lines)
        _end_reset(made)
        tables = [[*table.items()] for table in (made.gates, made.registers, made.starts)]
        (folder / "circuit.json").write_text(json.dumps([made.nodes, *tables, made.signals]))

    recipe = [Path(source).read_text(encoding="utf-8") for source in (__file__, yosys.__file__)]
    inputs = [files, opaque, recipe, tools.require("yosys").version]
    folder = cache.entry(settings.build_dir() / "gates" / top, inputs, make)
    nodes, gates, registers, starts, signals = json.loads((folder / "circuit.json").read_text())
    return Circuit(nodes, dict(gates), dict(registers), dict(starts), signals)


def _read(lines: Iterable[str]) -> Circuit:
    """Read BLIF. A clock is true in each cycle that ends with one of its edges."""
    circuit = Circuit()
    nets = {"$false": FALSE, "$true": TRUE}

    def net(name: str) -> int:
        if name == "$undef":
            return circuit.new()
        if name not in nets:
            nets[name] = circuit.new()
        return nets[name]

    aliases = []
    for line in lines:
        keyword, *words = line.split() or [""]
        if keyword == ".subckt":
            pins = (word.partition("=") for word in words[1:])
            _add_cell(circuit, words[0], {pin: net(name) for pin, _, name in pins})
        elif keyword == ".names":
            aliases.append(words)
        elif keyword in (".inputs", ".outputs"):
            for name in words:
                net(name)
    for source, alias in aliases:
        if alias in nets:
            circuit.tie(nets[alias], net(source))
        nets[alias] = net(source)

    buses: dict[str, dict[int, int]] = {}
    for name, literal in nets.items():
        if not name.startswith("$"):
            bus, _, bit = name[:-1].rpartition("[") if name[-1] == "]" else (name, "", "0")
            buses.setdefault(bus, {})[int(bit)] = literal
    for bus, bits in buses.items():
        circuit.signals[bus] = [bits.get(n, FALSE) for n in range(max(bits) + 1)]
    return circuit


def _add_cell(circuit: Circuit, kind: str, pins: dict[str, int]) -> None:
    match kind:
        case "$_NOT_":
            circuit.tie(pins["Y"], pins["A"] ^ 1)
        case "$_AND_":
            circuit.gates[pins["Y"] >> 1] = pins["A"], pins["B"]
        case "$_OR_":
            circuit.tie(pins["Y"], circuit.both(pins["A"] ^ 1, pins["B"] ^ 1) ^ 1)
        case "$_XOR_" | "$_XNOR_":
            differ = circuit.choice(pins["A"], pins["B"] ^ 1, pins["B"])
            circuit.tie(pins["Y"], differ ^ (kind == "$_XNOR_"))
        case "$_MUX_":
            circuit.tie(pins["Y"], circuit.choice(pins["S"], pins["B"], pins["A"]))
        case "$_DFF_P_":
            circuit.registers[pins["Q"] >> 1] = circuit.choice(pins["C"], pins["D"], pins["Q"])
        case _ if kind == CLOCK_GATE:
            circuit.gates[pins["gated"] >> 1] = pins["clk"], pins["enable"]
        case _ if kind.startswith("$"):
            raise ToolError(f"Yosys left a cell of type {kind}, which proofs cannot model")


def _end_reset(circuit: Circuit) -> None:
    """Find what a cycle of reset leaves in the registers, with all else unknown, and end it."""
    (clock,), (reset,) = circuit.signals["clk"], circuit.signals["rst"]
    readers: dict[int, list[int]] = {}
    for node, inputs in circuit.gates.items():
        for literal in inputs:
            readers.setdefault(literal >> 1, []).append(node)
    known = {0: FALSE, clock >> 1: TRUE, reset >> 1: TRUE}

    def value(literal: int) -> int | None:
        return known[literal >> 1] ^ literal & 1 if literal >> 1 in known else None

    pending = [*known]
    while pending:
        for node in readers.get(pending.pop(), ()):
            a, b = map(value, circuit.gates[node])
            if node not in known and (FALSE in (a, b) or a == b == TRUE):
                known[node] = int(a == b == TRUE)
                pending.append(node)
    for node, after in circuit.registers.items():
        if (start := value(after)) is not None:
            circuit.starts[node] = start
    circuit.tie(clock, TRUE)
    circuit.tie(reset, FALSE)
