"""Finds Verilator, Icarus and Yosys: on PATH if new enough, else in the user's cache."""

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from filelock import FileLock

from msgengine.sw.errors import ToolError, UsageError
from msgengine.tb.build import settings


@dataclass(frozen=True)
class _Recipe:
    program: str  # also the name of the conda-forge package
    version_flag: str
    oldest: str
    pinned: str
    libraries: tuple[str, ...] = ()  # what it needs to write FST

    @property
    def prefix(self) -> Path:
        return settings.cache_dir() / "tools" / f"{self.program}-{self.pinned}"

    @property
    def stamp(self) -> Path:
        """Written last, so that an interrupted installation is not taken for a whole one."""
        return self.prefix / ".installed"


_RECIPES = {
    "verilator": _Recipe("verilator", "--version", "5.036", "5.052", libraries=("zlib", "lz4-c")),
    "icarus": _Recipe("iverilog", "-V", oldest="11.0", pinned="13_0"),
    "yosys": _Recipe("yosys", "-V", oldest="0.69", pinned="0.69"),
}
NAMES = tuple(_RECIPES)


@dataclass(frozen=True)
class Tool:
    """An installed program that is new enough."""

    path: Path
    version: str

    def is_at_least(self, version: str) -> bool:
        return _numbers(self.version) >= _numbers(version)

    def environment(self) -> dict[str, str]:
        """The environment to run it in: the programs installed beside it come first."""
        return _environment(self.path)

    def run(self, command: list[str | Path], folder: Path) -> str:
        """Run `command` in `folder` and return what it printed; raise ToolError if it fails."""
        program = Path(command[0]).name
        try:
            done = _capture(command, self.environment(), folder)
        except OSError as error:
            raise ToolError(f"cannot run {program}: {error.strerror}") from error
        if done.returncode != 0:
            raise ToolFailure(program, done.returncode, done.stdout)
        return done.stdout


class ToolFailure(ToolError):
    """A program ended with an error. The message has its first complaint, `output` everything."""

    def __init__(self, program: str, status: int, output: str) -> None:
        lines = output.strip().splitlines()
        complaints = [line for line in lines if "error" in line.lower()] or lines[-1:]
        super().__init__(f"{program} failed with status {status}: {''.join(complaints[:1])}")
        self.status = status
        self.output = output


def find(name: str) -> Tool | None:
    """The tool called `name` in NAMES, if it is already here."""
    if name not in _RECIPES:
        raise UsageError(f"no tool is called {name!r}; there are {', '.join(NAMES)}")
    recipe = _RECIPES[name]
    candidates = [Path(found).absolute()] if (found := shutil.which(recipe.program)) else []
    if recipe.stamp.exists():
        candidates.append(recipe.prefix / "bin" / recipe.program)
    for path in candidates:
        version = _version(path, recipe.version_flag)
        if version and _numbers(version) >= _numbers(recipe.oldest):
            return Tool(path, version)
    return None


def require(name: str) -> Tool:
    """The tool called `name`, installed first if need be."""
    if tool := find(name):
        return tool
    recipe = _RECIPES[name]
    if settings.offline():
        raise _missing(recipe, "downloads are forbidden (OFFLINE=1)")
    try:
        _install(recipe)
    except Exception as error:  # rattler's errors have no common base class
        cause = str(error).strip().partition("\n")[0]
        raise _missing(recipe, f"{settings.conda_channel()} did not supply it: {cause}") from error
    _version.cache_clear()
    if tool := find(name):
        return tool
    raise _missing(recipe, f"the copy in {recipe.prefix} does not run; delete that folder")


def _install(recipe: _Recipe) -> None:
    from msgengine.tb.build import conda

    recipe.prefix.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{recipe.prefix}.lock"):
        if recipe.stamp.exists():
            return
        print(f"Installing {recipe.program} {recipe.pinned} in {recipe.prefix}", file=sys.stderr)
        shutil.rmtree(recipe.prefix, ignore_errors=True)
        packages = [f"{recipe.program} =={recipe.pinned}", *recipe.libraries]
        with ThreadPoolExecutor(1) as thread:  # the caller may be running an event loop already
            thread.submit(conda.install, packages, recipe.prefix).result()
        recipe.stamp.touch()


def _missing(recipe: _Recipe, reason: str) -> ToolError:
    return ToolError(
        f"{recipe.program} {recipe.oldest} or newer is not on PATH, and {reason}\n"
        f"Install it on PATH, or run `msgengine tools --install` with conda-forge "
        f"or a mirror (MSGENGINE_CONDA_CHANNEL) in reach."
    )


@cache
def _version(path: Path, flag: str) -> str | None:
    try:
        printed = _capture([path, flag], _environment(path)).stdout
    except OSError:
        return None
    match = re.match(r"(?:Verilator|Icarus Verilog version|Yosys) (\d+\.\d+)", printed)
    return match[1] if match else None


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


def _environment(path: Path) -> dict[str, str]:
    environment = dict(os.environ, PATH=os.pathsep.join([str(path.parent), *os.get_exec_path()]))
    if path.is_relative_to(settings.cache_dir()):
        environment.pop("VERILATOR_ROOT", None)  # it would describe some other installation
    return environment


def _capture(
    command: list[str | Path], environment: dict[str, str], folder: Path | None = None
) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
