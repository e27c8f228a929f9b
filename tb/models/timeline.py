"""A queue of timed calls."""

import heapq
import itertools
import math
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

_T = TypeVar("_T")
_Arguments = TypeVarTuple("_Arguments")


class Timeline:
    """Calls functions at given times, which count cycles and may fall between two.

    Calls at one time are ordered by their `source`, then as they were added. So the order does
    not depend on how a simulator interleaves the sources.
    """

    def __init__(self) -> None:
        self.now: float = 0
        self._calls: list[tuple[float, int, int, Callable[..., object], tuple[object, ...]]] = []
        self._serial = itertools.count()

    @property
    def next_cycle(self) -> int | None:
        """The first cycle for which `run_until` has something to call."""
        return math.ceil(self._calls[0][0]) if self._calls else None

    def at(
        self,
        time: float,
        source: int,
        function: Callable[[*_Arguments], object],
        *arguments: *_Arguments,
    ) -> None:
        if time < self.now:
            raise ValueError(f"cycle {time} is past; it is {self.now}")
        heapq.heappush(self._calls, (time, source, next(self._serial), function, arguments))

    def reserve(self) -> int:
        """A place in the order, for a call whose time is not known yet."""
        return next(self._serial)

    def at_reserved(
        self, time: float, source: int, place: int, function: Callable[[_T], object], argument: _T
    ) -> None:
        """As if `at` had been called when `place` was reserved."""
        if time < self.now:
            raise ValueError(f"cycle {time} is past; it is {self.now}")
        heapq.heappush(self._calls, (time, source, place, function, (argument,)))

    def run_until(self, cycle: int) -> None:
        """Make every call up to and including `cycle`, and then stay there."""
        calls = self._calls
        while calls and calls[0][0] <= cycle:
            self.now, _, _, function, arguments = heapq.heappop(calls)
            function(*arguments)
        if cycle > self.now:
            self.now = cycle
