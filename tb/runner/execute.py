"""Runs one case in a process of its own, and turns whatever happens into a result.

A fresh process costs a fraction of a second. In return no case sees another's memories or X
state, a crash takes down one case, and the repeat command meets the same cycle numbers.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from threading import Event
from xml.etree import ElementTree

from msgengine.sw.waves import WAVES_VARIABLE
from msgengine.tb.build import Build, launch
from msgengine.tb.runner.discovery import Case
from msgengine.tb.runner.order import Notes, Order
from msgengine.tb.runner.result import Result, Verdict

REWRITE_ASSERTIONS = {"COCOTB_REWRITE_ASSERTION_FILES": "*/tb/benches/*.py"}
"""pytest's rewriting shows the values in a failed assert, but slows the import of a file."""
_LOG_TAIL_CHARACTERS = 6000
_POLL_S = 0.2


def execute(
    case: Case,
    sim: str,
    seed: int,
    built: Build | None,
    folder: Path,
    interrupted: Event,
    waves: Path | None,
) -> Result:
    """Run `case` in `folder`, on `built` unless it is a host case, which dumps to `waves`."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    ports, cycles = built.ports if built else {}, case.definition.cycles
    order = Order(case.name, case.module, case.attribute, case.variant, sim, seed, ports, cycles)
    result = Result(case.name, sim, seed, Verdict.ERROR, log=folder / Build.LOG)
    started = time.monotonic()
    process = _start(order, built, folder, waves)
    try:
        status = _wait(process, started + case.definition.timeout_s, interrupted)
    finally:
        _end(process, whole_group=built is None)
    result.wall_s = time.monotonic() - started

    if interrupted.is_set():
        result.message = "interrupted"
    elif status is None:
        result.message = f"timeout: no verdict after {case.definition.timeout_s:g} s of wall time"
    else:
        judge(result, status, folder, under_cocotb=built is not None)
    if result.bad:
        result.details = (folder / Build.LOG).read_text(errors="replace")[-_LOG_TAIL_CHARACTERS:]
    return result


def _start(
    order: Order, built: Build | None, folder: Path, waves: Path | None
) -> subprocess.Popen[bytes]:
    if built:
        worker = f"{__package__}.cocotb_worker"
        return launch(built, worker, folder, environment=order.environment() | REWRITE_ASSERTIONS)
    with (folder / Build.LOG).open("wb") as log:
        return subprocess.Popen(
            [sys.executable, "-u", "-m", f"{__package__}.host_worker"],
            cwd=folder,
            env=os.environ | order.environment() | {WAVES_VARIABLE: str(waves or "")},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=subprocess.STDOUT,
            process_group=0,  # so that its simulator can be ended with it
        )


def _wait(process: subprocess.Popen[bytes], deadline: float, interrupted: Event) -> int | None:
    while time.monotonic() < deadline and not interrupted.is_set():
        with suppress(subprocess.TimeoutExpired):
            return process.wait(_POLL_S)
    return None


def _end(process: subprocess.Popen[bytes], *, whole_group: bool) -> None:
    if whole_group:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()


def judge(result: Result, status: int, folder: Path, *, under_cocotb: bool) -> None:
    """Give `result` its verdict, from a process's exit status and what it left in `folder`."""
    notes = Notes.read(folder)
    failure = notes.failure if notes else None
    entry = _cocotb_entry(folder) if under_cocotb else None
    if entry is not None:
        failure = _cocotb_failure(entry)
        stop = entry.find("properties/property[@name='sim_time_stop']")
        result.cycle = None if stop is None else int(float(stop.attrib["value"]))
    if notes:
        result.figures, result.shrunk = notes.figures, notes.shrunk

    if failure is not None:
        result.verdict, result.message = Verdict.FAIL, failure
    elif status < 0:
        result.message = f"crash: the simulator was ended by {signal.Signals(-status).name}"
    elif status or notes is None or (under_cocotb and entry is None):
        result.message = f"crash: the simulator left with status {status} and no verdict"
    else:
        result.verdict = Verdict.PASS


def _cocotb_entry(folder: Path) -> ElementTree.Element | None:
    try:
        return ElementTree.parse(folder / Build.RESULTS).find(".//testcase")
    except (OSError, ElementTree.ParseError):
        return None


def _cocotb_failure(entry: ElementTree.Element) -> str | None:
    for element in entry:
        if element.tag in ("failure", "error", "skipped"):
            kind, message = element.get("type", element.tag), element.get("message", "")
            explains_itself = message and kind in ("AssertionError", "TimeoutError")
            return message if explains_itself else f"{kind}: {message}"
    return None
