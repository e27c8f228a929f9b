"""Maps a design to six-input LUTs and flip-flops with Yosys."""

import sys
from pathlib import Path

from msgengine.hw.lib.cells import CLOCK_GATE, SRAM
from msgengine.tb.build import cache, settings, tools
from msgengine.tb.build.design import Design

_CELL_FILES = (f"{SRAM}.v", f"{CLOCK_GATE}.v")
_NETLIST = "netlist.blif"


def synthesise(design: Design) -> Path:
    """The flat netlist of `design` in BLIF, with RAM macros and clock gates as black boxes."""
    tool, files = tools.require("yosys"), design.files()
    inputs = files | {"synth.ys": _script(design.top, sorted(files))}

    def make(folder: Path) -> None:
        print(f"Synthesising {design.top}", file=sys.stderr)
        cache.write_files(folder, inputs)
        tool.run([tool.path, "-q", "-l", "yosys.log", "-s", "synth.ys"], folder)

    shelf = settings.build_dir() / "yosys" / design.top
    return cache.entry(shelf, [inputs, tool.version], make) / _NETLIST


def _script(top: str, names: list[str]) -> str:
    """A module with a file of its own is mapped once, however many instances it has.

    The instances are flattened afterwards, so a path through one is still measured whole.
    """
    shared = [Path(name).stem for name in names if name not in (*_CELL_FILES, f"{top}.v")]
    commands = [
        *(f"read_verilog {'-lib ' * (name in _CELL_FILES)}{name}" for name in names),
        f"hierarchy -check -top {top}",
        *(f"setattr -mod -set keep_hierarchy 1 {module}" for module in shared),
        "synth -flatten -lut 6 -run coarse:check",
        "setattr -mod -unset keep_hierarchy; flatten -noscopeinfo; opt_clean",
        f"write_blif -icells -param -noalias -impltf {_NETLIST}",
    ]
    return "\n".join(commands) + "\n"
