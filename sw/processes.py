"""The processes that share a simulation's ranks. Usually there is only this one.

All run the same driver over all ranks, and so make the same calls in the same order. Each holds the
memory and the hardware of only its own.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TypeVar

_T = TypeVar("_T")


class Processes:
    """This class is a process alone. A subclass joins several."""

    index = 0
    """Of this process. The first alone prints, and writes files."""
    count = 1
    on_this_host = 1
    in_step = True

    def trade(self, topic: str, letters: Sequence[_T]) -> list[_T]:
        """Give each process a letter, and get one from each. All must name the same topic."""
        return list(letters)

    def gather(self, topic: str, value: _T) -> list[_T]:
        """Each process's value."""
        return self.trade(topic, [value] * self.count)

    def hand_in(self, topic: str, own: Mapping[int, _T], count: int) -> Iterator[_T]:
        """Of `count` numbered values, each process has some. The first gets all, one at a time."""
        for key in range(count):
            letters: list[list[_T]] = [[] for _ in range(self.count)]
            letters[0] = [own[key]] if key in own else []
            yield from (value for letter in self.trade(topic, letters) for value in letter)

    def shares(self, ranks: int) -> list[range]:
        """The ranks of each process."""
        starts = [ranks * index // self.count for index in range(self.count + 1)]
        return [range(starts[index], starts[index + 1]) for index in range(self.count)]

    def own(self, ranks: int) -> range:
        return self.shares(ranks)[self.index]

    @contextmanager
    def apart(self) -> Iterator[None]:
        """Within this, each process reads its own ranks' memory, and does nothing else."""
        self.in_step = False
        try:
            yield
        finally:
            self.in_step = True


_joined = [Processes()]


def current() -> Processes:
    return _joined[-1]


@contextmanager
def as_one_of(processes: Processes) -> Iterator[None]:
    """Simulations that are started within this are split over these processes."""
    _joined.append(processes)
    try:
        yield
    finally:
        _joined.pop()
