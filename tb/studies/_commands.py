"""Runs `msgengine` in processes of its own, and measures them."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgengine.sw.errors import ToolError

_MAIN = "from msgengine.tb.cli.main import main; main()"
_ONE_CORE = "import os; os.sched_setaffinity(0, [max(os.sched_getaffinity(0))]); "
# A child's `ru_maxrss` would be no lower than its parent's memory.
_KEEP_STATUS = (
    "import atexit, os, shutil; "
    "atexit.register(shutil.copyfile, '/proc/self/status', {folder!r} + '/%d' % os.getpid()); "
)


@dataclass(frozen=True)
class Measured:
    report: dict[str, Any]
    wall_s: float
    cpu_s: float
    """Of all its processes."""
    peak_bytes: int
    """Of the largest."""


def measure_run(
    options: Sequence[object], launcher: Sequence[str] = (), environment: Mapping[str, str] = {}
) -> Measured:
    """`msgengine run`, from start to end. Without a launcher it has one core, and so one thread."""
    words = ["run", *map(str, options), "--json"]
    with tempfile.TemporaryDirectory() as folder:
        program = _KEEP_STATUS.format(folder=folder) + ("" if launcher else _ONE_CORE) + _MAIN
        command = [*launcher, sys.executable, "-c", program, *words]
        started, cpu_before = time.perf_counter(), _cpu_of_children()
        ran = subprocess.run(command, stdout=subprocess.PIPE, env={**os.environ, **environment})
        wall_s, cpu_s = time.perf_counter() - started, _cpu_of_children() - cpu_before
        statuses = "".join(path.read_text() for path in Path(folder).iterdir())
    if ran.returncode:
        raise ToolError(f"msgengine {' '.join(words)} ended with status {ran.returncode}")
    peak_kib = max(map(int, re.findall(r"VmHWM:\s*(\d+)", statuses)))
    return Measured(json.loads(ran.stdout), wall_s, cpu_s, peak_kib << 10)


def _cpu_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


def build_native() -> None:
    """So that no run that is measured has to."""
    measure_run(["barrier", "--ranks", 1, "--engines", 1])
