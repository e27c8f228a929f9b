"""Compiles and starts Verilator models.

Verilator's own makefile would compile its runtime and parse its headers again for every design,
which takes longer than most of our blocks do. Here both are compiled once for each user, and a
design's C++ files are joined into one translation unit for each core.
"""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from cocotb_tools import config

from msgengine.sw.errors import ToolError
from msgengine.tb.build import cache, settings
from msgengine.tb.build.design import Design, ports
from msgengine.tb.build.dump import Dump, untraced_files
from msgengine.tb.build.tools import Tool, ToolFailure

VERILATE = [
    *("--cc", "--timescale", "1ns/1ps", "--no-timing"),
    *("-Wno-fatal", "-Wno-lint", "-Wno-style"),
    *("--x-assign", "fast", "--x-initial", "fast"),
    "-fno-dfg",  # that pass makes the instances of a lane differ, so that each needs its own code
    *("--output-groups", "0"),  # the files are grouped below
    *("--output-split-cfuncs", "2000"),  # the optimiser's time grows faster than a function
]
_AROUND_PARTS = ["--expand-limit", "2"]  # what is left only copies wide ports: keep that in loops
_COMPILE = [
    *("-std=gnu++17", "-w", "-pipe", "-faligned-new", "-DVERILATOR=1", "-DVM_VPI=1"),
    "-DVL_VALUE_STRING_MAX_WORDS=256",  # lets cocotb read ports of up to 8,192 bits
    *("-fPIC", "-fno-semantic-interposition"),  # `native` links the runtime into shared libraries
]
_OPTIMISE = {"FAST": "-O1", "SLOW": "-O0"}  # Verilator's names for per-cycle and start-up code
LINK = [
    *("-pthread", "-ldl", "-rdynamic", "-Wl,--strip-debug"),
    # conda-forge's C++ library is newer than the system's, which cocotb and numpy load.
    *("-static-libstdc++", "-static-libgcc", "-Wl,--exclude-libs,ALL"),
]
_RUNTIME = ["verilated", "verilated_vpi", "verilated_dpi", "verilated_threads"]
_UNIT_BYTES = 300_000  # less C++ than this is not worth a compiler of its own
_LOADER = Path(__file__).with_name("load_cocotb.cpp")
_MODEL = "model"
_WRAPPER = "wrapper.sv"

TRACE = ["--trace-fst", "--no-trace-params", "--trace-max-width", "4096", "trace.vlt"]
"""For a folder that has the file from `trace_rules`. The link then needs `fst_writer`."""
_UNNAMED = ["*.$*", "*.port$*"]
_DUMPER = Path(__file__).with_name("dump_fst.cpp")

COVERAGE = "coverage.vlt"
"""A design with this configuration file counts lines, toggles and cover statements in `COUNTS`."""
COUNTS = "coverage.dat"
_COVER = ["--coverage-line", "--coverage-toggle", "--coverage-user", "--coverage-max-width", "4096"]

FLAGS = [
    *VERILATE,
    *_AROUND_PARTS,
    *_COMPILE,
    *_OPTIMISE.values(),
    *LINK,
    _LOADER.read_text(),
]
ENVIRONMENT = {
    "COCOTB_TRUST_INERTIAL_WRITES": "1",
    "MSGENGINE_VPI_LIBRARY": str(config.lib_name_path("vpi", "verilator")),
}


@dataclass(frozen=True)
class Compiler:
    """The C++ compiler that this Verilator was configured with."""

    tool: Tool
    command: list[str]
    include: Path

    @classmethod
    def of(cls, tool: Tool, folder: Path) -> "Compiler":
        root = Path(tool.run([tool.path, "--getenv", "VERILATOR_ROOT"], folder).strip())
        configured = re.search(r"^CXX = (.+)", (root / "include/verilated.mk").read_text(), re.M)
        return cls(tool, configured[1].split() if configured else ["c++"], root / "include")

    def run(self, jobs: list[list[str | Path]], folder: Path) -> None:
        """Run the compiler once with each list of arguments, on all cores."""
        common = [*self.command, *_COMPILE, f"-I{self.include}", f"-I{self.include}/vltstd"]
        with ThreadPoolExecutor(settings.cores()) as pool:
            list(pool.map(lambda job: self.tool.run([*common, *job], folder), jobs))


def dump_inputs(dump: Dump) -> object:
    """All that a dump changes in a compiled model. Scopes and cycles are chosen as it runs."""
    return [TRACE, _UNNAMED, _DUMPER.read_text()]


def trace_rules(folder: Path, without: list[str]) -> None:
    """Write the file that leaves out temporaries, and the modules in the files `without`."""
    rules = [f'tracing_off -scope "{pattern}"\n' for pattern in _UNNAMED]
    rules += [f'tracing_off -file "{name}"\n' for name in without]
    cache.write_files(folder, {"trace.vlt": "".join(["`verilator_config\n", *rules])})


def fst_writer(tool: Tool, scratch: Path, flags: tuple[str, ...] = ()) -> list[str | Path]:
    """What to link for FST output: Verilator's writer, compiled with `flags`, and its libraries."""
    compiler, prefix = Compiler.of(tool, scratch), tool.path.parent.parent
    source = compiler.include / "verilated_fst_c.cpp"

    def make(folder: Path) -> None:
        try:
            compiler.run([["-O1", *flags, f"-I{prefix}/include", "-c", source]], folder)
        except ToolFailure as error:
            raise ToolError(
                f"{error}\nTo write FST, Verilator needs the headers of zlib and LZ4 "
                "(zlib1g-dev and liblz4-dev on Debian)."
            ) from error

    inputs = [tool.version, str(source), compiler.command, _COMPILE, flags]
    folder = cache.entry(settings.cache_dir() / "verilator-fst", inputs, make)
    libraries = [f"-L{prefix}/lib", "-lz", *["-llz4"] * (source.parent / "fstcpp").exists()]
    return [*folder.glob("*.o"), *libraries]


def compile_model(tool: Tool, design: Design, folder: Path, dump: Dump | None) -> None:
    """Compile the design's files, which are in `folder`, into a model there."""
    top, files = design.top, design.files()
    compiler = Compiler.of(tool, folder)
    runtime = runtime_folder(compiler, folder)
    libraries = [_library(compiler, runtime, part, dump) for part in design.parts]
    in_parts = {name for part in design.parts for name in part.files()}
    sources = sorted(files.keys() - in_parts - {COVERAGE}) + [
        str(each / _WRAPPER) for each in libraries
    ]

    # Only ports are visible to cocotb: making every signal so costs minutes of build time.
    public = [f'public_flat_rw -module "{top}" -var "{port}"\n' for port in ports(files, top)]
    cache.write_files(folder, {"ports.vlt": "".join(["`verilator_config\n", *public])})
    cpp = folder / "cpp"
    options = [*VERILATE, "--vpi", "--prefix", "Vtop", "--top-module", top, "-Mdir", cpp.name]
    options += _AROUND_PARTS if libraries else []
    if dump:
        trace_rules(folder, [])
        options += TRACE
    counting = COVERAGE in files
    options += [*_COVER, COVERAGE] * counting
    tool.run([tool.path, *options, "ports.vlt", *sources], folder)
    main = (config.share_dir / "lib/verilator/verilator.cpp").read_text()
    cache.write_files(cpp, {"main.cpp": "#define VM_COVERAGE 1\n" * counting + main})
    shutil.copy(_LOADER, cpp / "loader.cpp")
    shutil.copy(_DUMPER, cpp / "dumper.cpp")

    compile_objects(compiler, runtime, cpp, {"SLOW": ["main", "dumper" if dump else "loader"]})
    objects = [path for each in (cpp, *libraries, runtime) for path in sorted(each.glob("*.o"))]
    objects += _coverage_writer(compiler) if counting else []
    tracing = fst_writer(tool, folder) if dump else []
    compiler.run([[*objects, *tracing, *LINK, "-o", folder / _MODEL]], cpp)
    shutil.rmtree(cpp)


def command(tool: Tool, folder: Path) -> list[str | Path]:
    """The command that runs the model in `folder` under cocotb."""
    return [folder / _MODEL]


def _coverage_writer(compiler: Compiler) -> list[Path]:
    source = compiler.include / "verilated_cov.cpp"
    folder = cache.entry(
        settings.cache_dir() / "verilator-coverage",
        [compiler.tool.version, str(source), compiler.command, _COMPILE],
        lambda folder: compiler.run([["-O1", "-c", source]], folder),
    )
    return list(folder.glob("*.o"))


def _library(compiler: Compiler, runtime: Path, part: Design, dump: Dump | None) -> Path:
    """The folder with a part's objects, and the module that stands in for it and calls them."""
    top, files, tool = part.top, part.files(), compiler.tool

    def make(folder: Path) -> None:
        cpp = folder / "cpp"
        cpp.mkdir()
        cache.write_files(cpp, files)
        options = [*VERILATE, "--lib-create", top, "--prefix", f"V{top}", "--top-module", top]
        if dump:
            trace_rules(cpp, untraced_files(part))
            options += TRACE
        tool.run([tool.path, *options, "-Mdir", ".", *sorted(files)], cpp)
        compile_objects(compiler, runtime, cpp, {"FAST": [top]})
        (cpp / f"{top}.sv").rename(folder / _WRAPPER)
        for path in cpp.glob("*.o"):
            path.rename(folder / path.name)
        shutil.rmtree(cpp)

    shelf = settings.build_dir() / ("verilator-traced-parts" if dump else "verilator-parts") / top
    tracing = [TRACE, _UNNAMED] if dump else []
    return cache.entry(shelf, [files, tool.version, FLAGS, *tracing], make)


def compile_objects(
    compiler: Compiler,
    runtime: Path,
    cpp: Path,
    extra: dict[str, list[str]],
    optimise: str | None = None,
) -> None:
    """Make objects of what Verilator wrote in `cpp`, and of `extra` files, given by speed.

    `optimise` is a level for the code that runs each cycle, in place of the usual one.
    """
    levels = _OPTIMISE | ({"FAST": optimise} if optimise else {})
    jobs: list[list[str | Path]] = [
        [level, "-include", runtime / f"{speed}.h", "-c", unit]
        for speed, level in levels.items()
        for unit in _units(cpp, speed, extra.get(speed, []))
    ]
    compiler.run(jobs, cpp)


def runtime_folder(compiler: Compiler, scratch: Path) -> Path:
    """The folder with the runtime's objects, and its headers precompiled for each speed."""

    def make(folder: Path) -> None:
        jobs: list[list[str | Path]] = [
            [_OPTIMISE["FAST"], "-c", compiler.include / f"{name}.cpp"] for name in _RUNTIME
        ]
        for speed, level in _OPTIMISE.items():
            cache.write_files(folder, {f"{speed}.h": '#include "verilated.h"\n'})
            jobs.append([level, "-x", "c++-header", f"{speed}.h", "-o", f"{speed}.h.gch"])
        compiler.run(jobs, folder)

    identity = compiler.tool.run([*compiler.command, "--version"], scratch)
    inputs = [compiler.tool.version, str(compiler.include), identity, _COMPILE, _OPTIMISE, _RUNTIME]
    return cache.entry(settings.cache_dir() / "verilator-runtime", inputs, make)


def _units(cpp: Path, speed: str, extra: list[str]) -> list[str]:
    """Write translation units of about equal size that together hold the files of one speed."""
    listing = next(cpp.glob("*_classes.mk")).read_text().replace("\\\n", " ")
    lists = re.findall(r"^VM_(?:CLASSES|SUPPORT)_(FAST|SLOW) \+=(.*)", listing, re.M)
    speeds = {name: listed for listed, names in lists for name in names.split()}
    # Optimising the code that traces would take far longer than most dumps do.
    speeds |= {name: "SLOW" for name in speeds if "__Trace" in name}
    names = [name for name in speeds if speeds[name] == speed] + extra
    sizes = {name: (cpp / f"{name}.cpp").stat().st_size for name in names}
    count = min(settings.cores(), 1 + sum(sizes.values()) // _UNIT_BYTES)
    groups: list[list[str]] = [[] for _ in range(count)]
    for name in sorted(names, key=sizes.__getitem__, reverse=True):
        min(groups, key=lambda group: sum(map(sizes.__getitem__, group))).append(name)
    units = {
        f"{speed}{index}.cpp": "".join(f'#include "{name}.cpp"\n' for name in group)
        for index, group in enumerate(groups)
    }
    cache.write_files(cpp, units)
    return list(units)
