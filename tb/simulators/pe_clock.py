"""The time of the PE models, on every simulator of the RTL."""

from collections.abc import Callable

from msgengine.tb.models.pe import Call
from msgengine.tb.models.timeline import Timeline
from msgengine.tb.simulators.liveness import LONGEST_POLL, Liveness

_SPIN_CYCLES = 8 * LONGEST_POLL
"""A PE polls without pause for this long, so slowing down adds at most an eighth to a wait."""


class PeClock:
    """The simulator must run `timeline` after all else of each cycle."""

    def __init__(self, timeline: Timeline, liveness: Liveness) -> None:
        self._timeline = timeline
        self._liveness = liveness

    @property
    def now(self) -> int:
        return int(self._timeline.now)

    def at(self, cycle: int, call: Call) -> None:
        self._liveness.expect(cycle)
        self._timeline.at(cycle, 0, call)

    def after(self, cycles: int, call: Call) -> None:
        self.at(self.now + cycles, call)

    def when(self, condition: Callable[[], bool], period: int, call: Call) -> None:
        slow_from = self.now + _SPIN_CYCLES

        def poll() -> None:
            if condition():
                call()
            else:
                pause = period if self.now < slow_from else max(period, LONGEST_POLL)
                self._timeline.at(self.now + pause, 0, poll)

        self._timeline.at(self.now + period, 0, poll)
