"""How quickly one engine reacts, at its ports, when memory and NICs answer at once."""

import tempfile
from pathlib import Path
from threading import Event

from msgengine.hw.config import FULL
from msgengine.sw.errors import RunError, ToolError
from msgengine.sw.plot import Chart
from msgengine.tb.build import build
from msgengine.tb.designs import DESIGNS
from msgengine.tb.runner.discovery import Case
from msgengine.tb.runner.execute import execute
from msgengine.tb.runner.result import Verdict
from msgengine.tb.studies import Figure, Input, Kind, Study, _engine_ports
from msgengine.tb.studies._engine_ports import (
    FIRMWARE_SENDS,
    MEMORY_LATENCY_CYCLES,
    REDUCE_BYTES,
    SENDS,
)

SIM = "icarus"
"""A few thousand cycles take it less time than Verilator needs to compile an engine."""


def run() -> Study:
    found = _measure()
    same = "the same, sequenced by firmware"
    figures = {
        "reduce_4k_cycles": Figure(found["reduce_4096_cycles"], "a 4 KiB sum, LAUNCH to DONE"),
        "firmware_reduce_4k_cycles": Figure(found["firmware_reduce_4096_cycles"], same),
        "dependent_issue_cycles": Figure(
            found["dependent_issue_cycles"], "a completion in, to the dependent doorbell write out"
        ),
        "firmware_dependent_issue_cycles": Figure(found["firmware_dependent_issue_cycles"], same),
        "wqes_per_cycle": Figure(found["wqes_per_cycle"], "independent SENDs of one subgraph"),
        "firmware_wqes_per_cycle": Figure(found["firmware_wqes_per_cycle"], same),
    }
    inputs = {
        "memory_latency_cycles": Input(MEMORY_LATENCY_CYCLES, Kind.ASSUMED),
        "sends": Input(SENDS, Kind.ASSUMED),
        "firmware_sends": Input(FIRMWARE_SENDS, Kind.ASSUMED),
        "nmc_bytes": Input(FULL.nmc_bytes, Kind.PUBLISHED),
    }
    series = {
        "hardware": [found[f"reduce_{size}_cycles"] for size in REDUCE_BYTES],
        "firmware": [found[f"firmware_reduce_{size}_cycles"] for size in REDUCE_BYTES],
        "beats": [size / FULL.nmc_bytes for size in REDUCE_BYTES],
    }
    chart = Chart(
        "One sum, LAUNCH to DONE", "Result size", "Cycles", REDUCE_BYTES, series, x_is_bytes=True
    )
    return Study(SIM, inputs, figures, [chart])


def _measure() -> dict[str, float]:
    case = Case("latency", _engine_ports.__name__, "measure", "", _engine_ports.measure)
    built = build(DESIGNS["engine"], SIM)
    with tempfile.TemporaryDirectory(prefix="msgengine-study-") as folder:
        result = execute(case, SIM, 1, built, Path(folder, "run"), Event(), waves=None)
    if result.bad:
        kind = RunError if result.verdict is Verdict.FAIL else ToolError
        raise kind(f"the engine's bench failed on {SIM}: {result.headline}")
    return result.figures
