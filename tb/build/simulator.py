"""Builds a design for a simulator, and starts it under cocotb."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache as memoise
from importlib import metadata
from pathlib import Path
from typing import ClassVar, Protocol

import find_libpython
from cocotb_tools import config

from msgengine.sw.errors import ToolError, UsageError
from msgengine.tb.build import cache, icarus, settings, tools, verilator
from msgengine.tb.build.design import Design, ports
from msgengine.tb.build.dump import Dump


class _Backend(Protocol):
    FLAGS: list[str]  # all that changes a compiled model, other than its sources
    ENVIRONMENT: dict[str, str]

    def dump_inputs(self, dump: Dump) -> object: ...

    def compile_model(
        self, tool: tools.Tool, design: Design, folder: Path, dump: Dump | None
    ) -> None: ...

    def command(self, tool: tools.Tool, folder: Path) -> list[str | Path]: ...


_BACKENDS: dict[str, _Backend] = {"verilator": verilator, "icarus": icarus}
SIMULATORS = tuple(_BACKENDS)


@dataclass(frozen=True)
class Build:
    """A compiled design. `folder` holds its Verilog too."""

    LOG: ClassVar[str] = "sim.log"
    RESULTS: ClassVar[str] = "cocotb.xml"

    sim: str
    tool: tools.Tool
    top: str
    ports: dict[str, str]
    folder: Path
    dump: Dump | None = None
    plusargs: tuple[str, ...] = ()


def build(design: Design, sim: str, dump: Dump | None = None) -> Build:
    """Compile `design` for `sim`, unless the cache has it. Installs `sim` if need be.

    With `dump` it is a traced build, cached apart, so that other runs pay nothing for tracing.
    """
    if sim not in _BACKENDS:
        raise UsageError(f"no simulator is called {sim!r}; choose {' or '.join(SIMULATORS)}")
    backend, tool, files = _BACKENDS[sim], tools.require(sim), design.files()

    def make(folder: Path) -> None:
        print(f"Building {design.top} for {sim}{', traced' if dump else ''}", file=sys.stderr)
        cache.write_files(folder, files)
        backend.compile_model(tool, replace(design, files=lambda: files), folder, dump)

    inputs: list[object] = [files, tool.version, backend.FLAGS, metadata.version("cocotb")]
    inputs += [part.top for part in design.parts]
    inputs += [backend.dump_inputs(dump)] if dump else []
    shelf = settings.build_dir() / (f"{sim}-traced" if dump else sim) / design.top
    folder = cache.entry(shelf, inputs, make)
    return Build(sim, tool, design.top, ports(files, design.top), folder, dump)


def launch(
    built: Build,
    module: str,
    folder: Path,
    *,
    environment: Mapping[str, str] | None = None,
    pass_fds: Sequence[int] = (),
) -> subprocess.Popen[bytes]:
    """Start a simulator that runs the cocotb tests in `module`. The caller waits for or ends it.

    It works in `folder`, where its output goes to `Build.LOG` and cocotb's verdict to
    `Build.RESULTS`. It inherits the file descriptors `pass_fds`, under the same numbers.
    """
    backend = _BACKENDS[built.sim]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / Build.RESULTS).unlink(missing_ok=True)
    command = backend.command(built.tool, built.folder)
    command += [*built.plusargs, *(built.dump.arguments() if built.dump else [])]
    variables = {**_cocotb_environment(built, module), **backend.ENVIRONMENT, **(environment or {})}
    with (folder / Build.LOG).open("wb") as log:
        try:
            return subprocess.Popen(
                command,
                cwd=folder,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                pass_fds=pass_fds,
            )
        except OSError as error:
            raise ToolError(f"cannot start {command[0]}: {error.strerror}") from error


def _cocotb_environment(built: Build, module: str) -> dict[str, str]:
    # A filter meant for the user's own cocotb benches would select none of our tests.
    filters = ("COCOTB_TEST_FILTER", "COCOTB_TESTCASE")
    return {
        **{name: value for name, value in os.environ.items() if name not in filters},
        "GPI_USERS": f"{_libpython()};{config.pygpi_entry_point()}",
        "PYGPI_PYTHON_BIN": sys.executable,
        "PYTHONPATH": os.pathsep.join(str(Path(path).absolute()) for path in sys.path),
        "OPENBLAS_NUM_THREADS": "1",  # numpy would start a thread for each core
        "TOPLEVEL_LANG": "verilog",
        "COCOTB_TOPLEVEL": built.top,
        "COCOTB_TEST_MODULES": module,
        "COCOTB_RESULTS_FILE": Build.RESULTS,
        "COCOTB_RANDOM_SEED": "0",
        "COCOTB_REWRITE_ASSERTION_FILES": "",  # or cocotb loads pytest's plug-ins, which is slow
    }


@memoise
def _libpython() -> str:
    found = os.environ.get("LIBPYTHON_LOC") or find_libpython.find_libpython()
    if not found:
        raise ToolError(
            f"cocotb needs the shared library of {sys.executable}, which is missing; "
            "install it (libpython3-dev on Debian) or name it in LIBPYTHON_LOC"
        )
    return str(found)
