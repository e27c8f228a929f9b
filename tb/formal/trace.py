"""Writes a counterexample as a VCD file."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from vcd import VCDWriter

_CYCLE_NS = 2


def write_trace(path: Path, widths: Mapping[str, int], cycles: Iterable[Mapping[str, int]]) -> None:
    """The design's hierarchy is under `top`, and the harness's own state under `top.harness`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8") as file, VCDWriter(file, "1 ns", date="") as writer:
        clock = writer.register_var("top", "clk", "wire", 1)
        variables = {}
        for name in sorted(widths):
            *scopes, leaf = name.replace("[", "(").replace("]", ")").split(".")
            if leaf != "clk" and not leaf.startswith("_"):
                variables[name] = writer.register_var(("top", *scopes), leaf, "wire", widths[name])
        for cycle, values in enumerate(cycles):
            writer.change(clock, cycle * _CYCLE_NS, 1)
            for name, variable in variables.items():
                writer.change(variable, cycle * _CYCLE_NS, values[name])
            writer.change(clock, cycle * _CYCLE_NS + 1, 0)
