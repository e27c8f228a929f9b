"""Runs Yosys: to six-input LUTs for area and depth, and to plain gates for proofs."""

import sys
from pathlib import Path

from msgengine.hw.lib.cells import CLOCK_GATE, SRAM
from msgengine.tb.build import cache, settings, tools
from msgengine.tb.build.design import Design

_CELL_FILES = (f"{SRAM}.v", f"{CLOCK_GATE}.v")
_NETLIST = "netlist.blif"
_MOST_ROWS = 256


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
        f"write_blif -icells -cname -param -noalias -impltf {_NETLIST}",
    ]
    return "\n".join(commands) + "\n"


def to_gates(files: dict[str, str], top: str, folder: Path, opaque: tuple[str, ...] = ()) -> Path:
    """Verilog or RTLIL as a flat BLIF netlist of simple gates and flip-flops, RAMs included.

    Nothing is optimised on the strength of an initial or undefined value, and every named signal
    is kept. Clock gates, and the modules that match a pattern in `opaque`, stay black boxes.
    A RAM of over `_MOST_ROWS` rows is left out, so that what is read from it is undefined.
    """
    commands = [
        *(f"read_{'rtlil' if name.endswith('.il') else 'verilog'} {name}" for name in files),
        f"hierarchy -check -top {top}",
        f"blackbox {' '.join((CLOCK_GATE, *opaque))}",
        f"hierarchy -top {top}",
        "proc -norom -noopt; setattr -unset init w:*; delete t:$meminit*",
        "rename -hide w:_*_ w:$*; setattr -set keep 1 w:\\*",
        "flatten -noscopeinfo; memory_collect",
        f"delete t:$mem_v2 r:SIZE>{_MOST_ROWS} %i; memory_map -keepdc",
        "opt_expr -keepdc; opt_clean; techmap; opt_clean",
        f"write_blif -icells -impltf {_NETLIST}",
    ]
    tool = tools.require("yosys")
    cache.write_files(folder, files | {"gates.ys": "\n".join(commands) + "\n"})
    tool.run([tool.path, "-q", "-s", "gates.ys"], folder)
    return folder / _NETLIST
