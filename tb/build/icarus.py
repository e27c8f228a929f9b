"""Compiles and starts Icarus Verilog."""

from pathlib import Path

from cocotb_tools import config

from msgengine.tb.build import cache
from msgengine.tb.build.design import Design
from msgengine.tb.build.tools import Tool

# Under the 2012 standard, Amaranth's combinational blocks may not run at time 0.
FLAGS = ["-g2005"]
ENVIRONMENT: dict[str, str] = {}
_MODEL = "model.vvp"


def compile_model(tool: Tool, design: Design, folder: Path) -> None:
    """Compile the design's files, which are in `folder`, into a model there."""
    cache.write_files(folder, {"options.f": "+timescale+1ns/1ps\n"})
    options = [*FLAGS, "-f", "options.f", "-s", design.top, "-o", _MODEL]
    tool.run([tool.path, *options, *sorted(design.files())], folder)


def command(tool: Tool, folder: Path) -> list[str | Path]:
    """The command that runs the model in `folder` under cocotb."""
    library = config.lib_entry("vpi", "icarus")
    return [tool.path.with_name("vvp"), "-n", "-m", library, folder / _MODEL, "-none"]
