"""Makes the checkout's virtual environment, if it is missing or out of date.

The Makefile runs this file with whichever Python the user has, so it needs only the standard
library. Whether the environment is current is decided by content, since a fresh checkout beside a
restored cache has misleading timestamps.
"""

import fcntl
import hashlib
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LOCK = ROOT / "requirements.lock"
TEST_LOCK = ROOT / "requirements-test.lock"
OLDEST_PYTHON = (3, 11)
TOOL_MISSING = 3  # the exit status of ToolError


def fail(message: str) -> None:
    print(f"error: {message}", file=sys.stderr)
    sys.exit(TOOL_MISSING)


def run(command: "list[str | Path]", task: str, cure: str) -> None:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        lines = done.stdout.strip().splitlines()
        complaint = [line for line in lines if line.startswith("ERROR")][-1:] or lines[:1]
        fail(f"cannot {task}: {''.join(complaint).replace('ERROR: ', '')}\n{cure}")


def pip_install(venv: Path, *arguments: "str | Path") -> None:
    pip: list[str | Path] = [venv / "bin" / "python", "-m", "pip", "install"]
    if os.environ.get("MSGENGINE_OFFLINE") == "1":
        pip.append("--no-index")
        cure = "Downloads are forbidden (OFFLINE=1). Run `make setup` with the network first."
    else:
        cure = "Check that pip reaches a package index, then run `make setup`."
    run([*pip, "--disable-pip-version-check", *arguments], "install the Python packages", cure)


def install_base(venv: Path) -> None:
    print(f"Installing Python packages in {venv}", file=sys.stderr)
    if not all((venv / "bin" / name).exists() for name in ("python", "pip")):
        cure = "Install Python's venv module (python3-venv on Debian and Ubuntu)."
        run([sys.executable, "-m", "venv", venv], f"make {venv}", cure)
    pip_install(venv, "-r", LOCK)
    pip_install(venv, "-c", LOCK, "--no-build-isolation", "-e", f"{ROOT}[dev]")
    # A simulator that cannot be had is reported by whatever goes on to need it.
    print("Looking for the simulators, and installing missing ones", file=sys.stderr)
    simulators = [str(venv / "bin" / "msgengine"), "tools", "--install", "verilator", "icarus"]
    subprocess.run(simulators, capture_output=True)


def install_for_tests(venv: Path) -> None:
    print(f"Installing the firmware compiler and MPI in {venv}", file=sys.stderr)
    pip_install(venv, "-c", LOCK, "-r", TEST_LOCK)


def renew(stamp_file: Path, sources: "list[Path]", install: "Callable[[Path], None]") -> None:
    """Run `install` on the stamp's environment, unless it has run with these sources."""
    venv = stamp_file.parent
    inputs = bytes(ROOT) + b"".join(source.read_bytes() for source in sources)
    digest = hashlib.sha256(inputs).hexdigest()
    with stamp_file.open("a+") as stamp:
        fcntl.flock(stamp, fcntl.LOCK_EX)
        stamp.seek(0)
        if stamp.read() != digest or not (venv / "bin" / "python").exists():
            stamp.truncate(0)
            install(venv)
            stamp.write(digest)


def main(venv: Path, for_tests: bool) -> None:
    if sys.version_info < OLDEST_PYTHON:
        fail(f"{sys.executable} is older than Python 3.11; try `make PYTHON=python3.11`")
    venv.mkdir(parents=True, exist_ok=True)
    renew(venv / ".installed", [LOCK, ROOT / "pyproject.toml"], install_base)
    if for_tests:
        renew(venv / ".installed-for-tests", [TEST_LOCK], install_for_tests)


if __name__ == "__main__":
    main(Path(sys.argv[1]), for_tests="--for-tests" in sys.argv)
