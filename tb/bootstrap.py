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
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LOCK = ROOT / "requirements.lock"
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


def install(venv: Path, offline: bool) -> None:
    python = venv / "bin" / "python"
    print(f"Installing Python packages in {venv}", file=sys.stderr)
    if not (python.exists() and (venv / "bin" / "pip").exists()):
        cure = "Install Python's venv module (python3-venv on Debian and Ubuntu)."
        run([sys.executable, "-m", "venv", venv], f"make {venv}", cure)
    pip: list[str | Path] = [python, "-m", "pip", "install", "--disable-pip-version-check"]
    if offline:
        pip.append("--no-index")
        cure = "Downloads are forbidden (OFFLINE=1). Run `make setup` with the network first."
    else:
        cure = "Check that pip reaches a package index, then run `make setup`."
    task = "install the Python packages"
    run([*pip, "-r", LOCK], task, cure)
    run([*pip, "-c", LOCK, "--no-build-isolation", "-e", f"{ROOT}[dev]"], task, cure)
    # A simulator that cannot be had is reported by whatever goes on to need it.
    print("Looking for the simulators, and installing missing ones", file=sys.stderr)
    simulators = [str(venv / "bin" / "msgengine"), "tools", "--install", "verilator", "icarus"]
    subprocess.run(simulators, capture_output=True)


def main(venv: Path) -> None:
    if sys.version_info < OLDEST_PYTHON:
        fail(f"{sys.executable} is older than Python 3.11; try `make PYTHON=python3.11`")
    inputs = bytes(ROOT) + LOCK.read_bytes() + (ROOT / "pyproject.toml").read_bytes()
    digest = hashlib.sha256(inputs).hexdigest()
    venv.mkdir(parents=True, exist_ok=True)
    with (venv / ".installed").open("a+") as stamp:
        fcntl.flock(stamp, fcntl.LOCK_EX)
        stamp.seek(0)
        if stamp.read() != digest or not (venv / "bin" / "python").exists():
            stamp.truncate(0)
            install(venv, offline=os.environ.get("MSGENGINE_OFFLINE") == "1")
            stamp.write(digest)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
