"""Compiles the shared libraries of the `native` simulator: its kernel, and one for each top."""

import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from msgengine.tb.build import cache, settings, tools, verilator
from msgengine.tb.build.design import Design, ports
from msgengine.tb.build.dump import untraced_files
from msgengine.tb.build.verilator import Compiler

_SOURCES = Path(__file__).parents[1] / "native" / "kernel"
_LIBRARY = "library.so"
_OPTIMISE = "-O2"
_EXPORTS = "{ global: msgengine_*; local: *; };\n"
# A socket's inputs feed only registers, so looking for changes in them costs more than it saves.
_NO_CHANGE_DETECTION, _SINCE_VERSION = "-fno-ico-change-detect", "5.052"
_ADAPTER = """\
#include "V{top}.h"
#include "verilated_model.h"

extern "C" Model* {top}(const char* name, VerilatedContext* context) {{
    auto* model = new CompiledTop<V{top}>(name, context);
    model->pins = {{{pins}}};
    return model;
}}
"""

_Compile = Callable[[Compiler, Path], list[str | Path]]
"""Makes objects in or below a folder that has the sources, and names what else to link."""


def build_kernel() -> Path:
    """The library that tb/native/kernel/api.cpp describes."""
    sources = _read("*.h", "*.cpp")

    def compile_in(compiler: Compiler, cpp: Path) -> list[str | Path]:
        includes = "".join(f'#include "{name}"\n' for name in sources if name.endswith(".cpp"))
        cache.write_files(cpp, {"all.cc": includes})  # one unit, so that calls can be inlined
        compiler.run([[_OPTIMISE, "-c", "all.cc"]], cpp)
        return []

    return _library("kernel", sources, [], compile_in)


def build_model(design: Design) -> Path:
    """A library with a `MakeModel` function that has the name of the design's top module."""
    verilog = design.files()

    def compile_in(compiler: Compiler, cpp: Path) -> list[str | Path]:
        options = [_NO_CHANGE_DETECTION] * compiler.tool.is_at_least(_SINCE_VERSION)
        return _compile_top(compiler, cpp, design.top, verilog, options, _OPTIMISE)

    return _library(design.top, _read("*model.h"), [verilog, _NO_CHANGE_DETECTION], compile_in)


def build_recorder(designs: Sequence[Design]) -> Path:
    """The library of tb/native/kernel/recorder.cc, with such a function for each, traced."""
    verilog = {design.top: design.files() for design in designs}

    def compile_in(compiler: Compiler, cpp: Path) -> list[str | Path]:
        compiler.run([[_OPTIMISE, "-c", "recorder.cc"]], cpp)
        for design in designs:
            folder = cpp / design.top
            folder.mkdir()
            cache.write_files(folder, _read("*model.h"))
            verilator.trace_rules(folder, untraced_files(design))
            runtime = _compile_top(
                compiler, folder, design.top, verilog[design.top], verilator.TRACE, None
            )
        return [*runtime, *verilator.fst_writer(compiler.tool, cpp)]

    return _library("recorder", _read("*.h", "recorder.cc"), [verilog, verilator.TRACE], compile_in)


def _compile_top(
    compiler: Compiler,
    folder: Path,
    top: str,
    verilog: dict[str, str],
    options: list[str],
    optimise: str | None,
) -> list[str | Path]:
    """Returns the objects of Verilator's runtime that it needs."""
    ways = ports(verilog, top)
    pins = "".join(f"\n        PIN({name}, {int(way == 'input')})," for name, way in ways.items())
    cache.write_files(folder, {**verilog, "adapter.cpp": _ADAPTER.format(top=top, pins=pins)})
    options = [*verilator.VERILATE, *options, "--prefix", f"V{top}", "--top-module", top]
    compiler.tool.run([compiler.tool.path, *options, "-Mdir", ".", *sorted(verilog)], folder)
    runtime = verilator.runtime_folder(compiler, folder)
    verilator.compile_objects(compiler, runtime, folder, {"FAST": ["adapter"]}, optimise)
    return [runtime / "verilated.o", runtime / "verilated_threads.o"]


def _read(*patterns: str) -> dict[str, str]:
    paths = [path for pattern in patterns for path in sorted(_SOURCES.glob(pattern))]
    return {path.name: path.read_text(encoding="utf-8") for path in paths}


def _library(name: str, sources: dict[str, str], inputs: object, compile_in: _Compile) -> Path:
    """`inputs` is all else that `compile_in` depends on."""
    tool = tools.require("verilator")

    def make(folder: Path) -> None:
        print(f"Building {name} for native", file=sys.stderr)
        cpp = folder / "cpp"
        cpp.mkdir()
        cache.write_files(cpp, {**sources, "exports.map": _EXPORTS})
        compiler = Compiler.of(tool, cpp)
        others = compile_in(compiler, cpp)
        link = ["-shared", "-Wl,--version-script=exports.map", *verilator.LINK]
        compiler.run([[*sorted(cpp.rglob("*.o")), *others, *link, "-o", folder / _LIBRARY]], cpp)
        shutil.rmtree(cpp)

    key = [sources, inputs, tool.version, verilator.FLAGS, _OPTIMISE, _EXPORTS, _ADAPTER]
    return cache.entry(settings.build_dir() / "native" / name, key, make) / _LIBRARY
