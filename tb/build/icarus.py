"""Compiles and starts Icarus Verilog."""

from pathlib import Path

from cocotb_tools import config

from msgengine.tb.build import cache
from msgengine.tb.build.design import Design
from msgengine.tb.build.dump import FILE, Dump, instances, untraced_files
from msgengine.tb.build.tools import Tool

# Under the 2012 standard, Amaranth's combinational blocks may not run at time 0.
FLAGS = ["-g2005"]
ENVIRONMENT: dict[str, str] = {}
_MODEL = "model.vvp"
_DUMPER = """\
module msgengine_dump;
  reg [63:0] from, until;
  initial if ($value$plusargs("dump_from=%d", from)) begin
    #(from) $dumpfile("{file}");
    $dumpvars(1, {scopes});
    if ($value$plusargs("dump_until=%d", until)) #(until - from) $dumpoff;
  end
endmodule
"""


def dump_inputs(dump: Dump) -> object:
    """All that a dump changes in a compiled model."""
    return [_DUMPER, list(dump.scopes)]


def compile_model(tool: Tool, design: Design, folder: Path, dump: Dump | None) -> None:
    """Compile the design's files, which are in `folder`, into a model there."""
    cache.write_files(folder, {"options.f": "+timescale+1ns/1ps\n"})
    options = [*FLAGS, "-f", "options.f", "-s", design.top, "-o", _MODEL]
    if dump:
        cache.write_files(folder, {"dump.v": _dumper(design, dump)})
        options += ["-s", "msgengine_dump", "dump.v"]
    tool.run([tool.path, *options, *sorted(design.files())], folder)


def command(tool: Tool, folder: Path) -> list[str | Path]:
    """The command that runs the model in `folder` under cocotb."""
    library = config.lib_entry("vpi", "icarus")
    return [tool.path.with_name("vvp"), "-n", "-m", library, folder / _MODEL, "-fst"]


def _dumper(design: Design, dump: Dump) -> str:
    """It lists modules. Listing signals would leave out temporaries, but takes quadratic time."""
    below = {
        each.top: instances(each, untraced_files(each) if each in design.parts else [])
        for each in set(dump.scopes.values())
    }
    paths = [scope + path for scope, each in dump.scopes.items() for path in below[each.top]]
    return _DUMPER.format(file=FILE, scopes=",\n      ".join(paths))
