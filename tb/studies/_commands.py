"""Runs `msgengine` in processes of its own, and measures them."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from msgengine.sw.errors import ToolError

_MAIN = "from msgengine.tb.cli.main import main; main()"
_ONE_CORE = "import os; os.sched_setaffinity(0, [max(os.sched_getaffinity(0))]); "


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
    program = _MAIN if launcher else _ONE_CORE + _MAIN
    words = ["run", *map(str, options), "--json"]
    started = time.perf_counter()
    command = [*launcher, sys.executable, "-c", program, *words]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, env={**os.environ, **environment}
    ) as run:
        assert run.stdout
        printed = run.stdout.read()
        _, status, used = os.wait4(run.pid, 0)
        run.returncode = os.waitstatus_to_exitcode(status)
    wall_s = time.perf_counter() - started
    if run.returncode:
        raise ToolError(f"msgengine {' '.join(words)} ended with status {run.returncode}")
    return Measured(
        json.loads(printed), wall_s, used.ru_utime + used.ru_stime, used.ru_maxrss << 10
    )


def build_native() -> None:
    """So that no run that is measured has to."""
    measure_run(["barrier", "--ranks", 1, "--engines", 1])
