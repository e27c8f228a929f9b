"""GEMMs on the PE grid: a model of their memory traffic and their time, which computes nothing."""

from itertools import pairwise

from msgengine.sw.checks import whole_number
from msgengine.sw.errors import RunError, UsageError
from msgengine.sw.group import Group
from msgengine.tb.native.simulation import NativeSimulation
from msgengine.tb.native.tiling import Gemm, plan_of

__all__ = ["Gemm", "GemmRun"]

_MOST_TIMES = 1 << 32


class GemmRun:
    """Starts `gemm` now on each rank of a cluster or group, `times` times back to back.

    The GEMMs go on whenever the simulation runs, such as during a collective.
    """

    def __init__(self, ranks: Group, gemm: Gemm, times: int = 1) -> None:
        if not isinstance(ranks, Group):
            raise UsageError(f"expected a Cluster or one of its groups, not {ranks!r}")
        simulation = ranks.driver.simulation
        if not isinstance(simulation, NativeSimulation):
            raise UsageError(
                f"{simulation.name} has no model of the PEs or of the memory's bandwidth; "
                "a GEMM needs the simulator native"
            )
        if not simulation.topology.bandwidth_limits:
            raise UsageError(
                "a GEMM competes for the memory's bandwidth, which this topology does not limit; "
                "set bandwidth_limits to true"
            )
        if not isinstance(gemm, Gemm):
            raise UsageError(f"expected a Gemm, not {gemm!r}")
        self._simulation = simulation
        self._times = whole_number("times", times, 1, _MOST_TIMES)
        self._marks = [[simulation.now] for _ in ranks.members]
        listeners = [marks.append for marks in self._marks]
        simulation.start_gemms(
            plan_of(gemm, self._times), dict(zip(ranks.members, listeners, strict=True))
        )

    @property
    def spans(self) -> list[list[range]]:
        """For each rank, the cycles of each GEMM that has ended."""
        return [[range(*pair) for pair in pairwise(marks)] for marks in self._marks]

    def wait(self) -> int:
        """Run until all have ended. Returns the cycles that the slowest rank took."""
        if not self._simulation.run_until(self._have_ended):
            raise RunError("the GEMMs have stopped before their end")
        return max(marks[-1] - marks[0] for marks in self._marks)

    def _have_ended(self) -> bool:
        return all(len(marks) > self._times for marks in self._marks)
