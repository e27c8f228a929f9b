"""Watches one run, for whichever command makes it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from msgengine.sw.debug.counters import Counters
from msgengine.sw.debug.history import History, Recorder
from msgengine.sw.debug.mismatch import explain_mismatch
from msgengine.sw.debug.perfetto import write_trace
from msgengine.sw.driver import DeviceError, Driver
from msgengine.sw.errors import UsageError
from msgengine.sw.waves import Waves


class Debugger:
    """Give `waves` to the cluster, and run the work inside `watch`. By default it costs nothing.

    `trace` is a file for a timeline. `counters` reads them at the end. `events` keeps what
    `explain` needs, as `trace` does too.
    """

    def __init__(
        self,
        *,
        waves: Waves | None = None,
        trace: str | PathLike[str] | None = None,
        counters: bool = False,
        events: bool = False,
    ) -> None:
        self.waves = waves
        self.trace = None if trace is None else Path(trace)
        self.counters: Counters | None = None
        self._reads_counters = counters
        self._records = events or trace is not None
        self._history: History | None = None
        if self.trace and (self.trace.is_dir() or not self.trace.parent.is_dir()):
            raise UsageError(f"{trace}: a trace needs the name of a file in a folder that exists")

    @contextmanager
    def watch(self, driver: Driver) -> Iterator[None]:
        """Work that fails on a device still leaves its trace and counters."""
        simulation = driver.simulation
        if self.trace and not simulation.timed:
            raise UsageError(f"{simulation.name} is untimed; a trace needs a simulator of the RTL")
        recorder = Recorder(driver) if self._records else None
        try:
            yield
        except DeviceError:
            self._finish(driver, recorder)
            raise
        self._finish(driver, recorder)

    def _finish(self, driver: Driver, recorder: Recorder | None) -> None:
        simulation, topology = driver.simulation, driver.simulation.topology
        self._history = recorder.history() if recorder else None
        if self.trace and self._history:
            write_trace(self.trace, self._history, topology.clock_ghz, simulation.name)
        if self._reads_counters:
            self.counters = Counters(topology, [*map(driver.counters, range(topology.ranks))])

    def explain(
        self, rank: int, addr: int, rerun: Callable[["Debugger"], object] | None = None
    ) -> str:
        """How a wrong byte came about. Without events, `rerun` must repeat the run to get them."""
        if self._history:
            return explain_mismatch(self._history, rank, addr)
        if self._records or rerun is None:
            raise UsageError("explaining a byte needs a finished `watch` with events=True")
        again = Debugger(events=True)
        try:
            rerun(again)
        except UsageError as refusal:
            return f"Who wrote it is unknown: {refusal}"
        return again.explain(rank, addr)

    def as_json(self) -> dict[str, Any]:
        """What it adds to a command's report."""
        return {"counters": self.counters.as_json()} if self.counters else {}
