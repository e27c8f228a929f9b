"""The seeded random order in which things happen."""

import random
from collections.abc import Callable, Hashable
from typing import TypeVarTuple

from msgengine.tb.models.timeline import Timeline

_Arguments = TypeVarTuple("_Arguments")

_LONGEST_LOG2 = 16
"""Delays reach well past a network round trip, so that anything can overtake anything."""


class Order:
    """Delays calls at random. Its time only orders them, and measures nothing.

    Each kind of delay is rare under some seeds and common under others. One spread for all would
    seldom give the runs in which one unit is always slow, or always quick.
    """

    def __init__(self, seed: int) -> None:
        self.timeline = Timeline()
        self._random = random.Random(seed)
        self._odds: dict[str, float] = {}
        self._lane_ends: dict[Hashable, int] = {}
        self._kind_ends: dict[str, int] = {}
        self._watchers: list[tuple[Callable[[], bool], Callable[[], None]]] = []

    @property
    def now(self) -> int:
        return int(self.timeline.now)

    def sometime(
        self, kind: str, function: Callable[[*_Arguments], object], *arguments: *_Arguments
    ) -> None:
        self.timeline.at(self.now + self._delay(kind), 0, function, *arguments)

    def in_turn(
        self,
        kind: str,
        lane: Hashable,
        function: Callable[[*_Arguments], object],
        *arguments: *_Arguments,
    ) -> None:
        """Like `sometime`, but after the earlier calls of this kind and lane."""
        due = max(self.now + self._delay(kind), self._lane_ends.get((kind, lane), 0))
        self._lane_ends[kind, lane] = due
        self._kind_ends[kind] = max(due, self._kind_ends.get(kind, 0))
        self.timeline.at(due, 0, function, *arguments)

    def after_all(
        self, kind: str, function: Callable[[*_Arguments], object], *arguments: *_Arguments
    ) -> None:
        """Like `in_turn`, but after the earlier calls of every lane of this kind."""
        self._lane_ends[kind, None] = self._kind_ends.get(kind, 0)
        self.in_turn(kind, None, function, *arguments)

    def when(self, condition: Callable[[], bool], function: Callable[[], None]) -> None:
        """Make the call sometime after `condition` is seen to hold. It may not hold by then."""
        self._watchers.append((condition, function))

    def wake_watchers(self) -> None:
        watchers, self._watchers = self._watchers, []
        for condition, function in watchers:
            if condition():
                self.sometime("poll", function)
            else:
                self.when(condition, function)

    def _delay(self, kind: str) -> int:
        if kind not in self._odds:
            self._odds[kind] = self._random.choice((0.02, 0.2, 0.8))
        if self._random.random() >= self._odds[kind]:
            return 1
        return int(2 ** self._random.uniform(0, _LONGEST_LOG2))
