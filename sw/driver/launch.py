"""PE programs, from their launch until the host has their results."""

from bisect import bisect_right
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np

from msgengine.hw.abi.status import Status
from msgengine.sw import pe
from msgengine.sw.device import Simulation
from msgengine.sw.driver import health
from msgengine.sw.driver.chip import Chip
from msgengine.sw.driver.connections import Connections
from msgengine.sw.driver.pe_program import Step
from msgengine.sw.driver.pe_results import PeError, PeResult
from msgengine.sw.errors import ToolError

_STUCK = "It waited for something that could never happen."
_HINTS = {"wait_done": " Its stream's wait says why the work did not end."}


@dataclass(frozen=True)
class Lowered:
    place: tuple[int, int]
    """The rank and the PE."""
    steps: Sequence[Step]
    instructions: list[pe.Instruction]
    bounds: list[int]
    """The first instruction of each step, and then their number."""
    connections: Connections

    def result(self, report: pe.Report) -> PeResult:
        stamps = [report.stamps[at] for at in self.bounds if at < len(report.stamps)]
        loaded = {
            number: np.frombuffer(bytearray(report.loaded[at]), step.element)
            for number, (step, at) in enumerate(zip(self.steps, self.bounds, strict=False))
            if at in report.loaded
        }
        step = bisect_right(self.bounds, report.culprit) - 1
        culprit = step if report.status is not Status.OK and step < len(self.steps) else None
        began = stamps[: len(self.steps)]
        return PeResult(*self.place, report.status, culprit, began, stamps[1:], loaded)


class Launch:
    """Programs that `Driver.launch` has started."""

    def __init__(
        self,
        simulation: Simulation,
        chips: Sequence[Chip],
        programs: list[Lowered],
        held: ExitStack,
    ) -> None:
        self._simulation = simulation
        self._chips = chips
        self._programs = programs
        self._held = held
        self._results: list[PeResult] | None = None
        self._why_stopped = ""

    def wait(self) -> list[PeResult]:
        """Run until all have ended. On a failure, recover, then raise PeError."""
        if self._results is None and None not in (reports := self._reports()):
            self._finish(reports)
        results = self._stop(_STUCK)
        if failed := [each for each in results if each.status is not Status.OK]:
            cause = min(failed, key=lambda each: each.status is Status.ABORTED)
            raise PeError(self._describe(results, cause), cause, results)
        return results

    def stop(self) -> None:
        """End those that still run, as ABORTED. Puts under way complete first."""
        self._stop("It was stopped.")

    def _reports(self) -> list[pe.Report | None]:
        self._chips[0].require_open()
        return self._simulation.wait_for_pes([each.place for each in self._programs])

    def _stop(self, why: str) -> list[PeResult]:
        if self._results is not None:
            return self._results
        self._why_stopped = why
        for rank, number in (each.place for each in self._programs):
            self._chips[rank].device.stop_pe(number)
        return self._finish(self._reports())

    def _finish(self, reports: Sequence[pe.Report | None]) -> list[PeResult]:
        results = []
        for program, report in zip(self._programs, reports, strict=True):
            if report is None:
                rank, number = program.place
                raise ToolError(f"PE {number} of rank {rank} hangs, and does not stop")
            results.append(program.result(report))
        self._results = results
        self._held.close()
        pairs = zip(self._programs, results, strict=True)
        if failed := [program for program, result in pairs if result.status is not Status.OK]:
            health.examine(self._chips)
            for program in failed:
                program.connections.reset()
            self._simulation.settle()
        return results

    def _describe(self, results: list[PeResult], cause: PeResult) -> str:
        steps = next(p.steps for p, r in zip(self._programs, results, strict=True) if r is cause)
        verb = "" if cause.step is None else steps[cause.step].verb
        place = f"rank {cause.rank}, PE {cause.pe}" + (verb and f", step {cause.step} ({verb})")
        why = self._why_stopped if cause.status is Status.ABORTED else cause.status.description
        hint = _HINTS.get(verb, "") if why == _STUCK else ""
        return f"{place}: {cause.status.name}. {why}{hint}"
