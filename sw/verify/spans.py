"""A value for every address, held as runs."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Generic, TypeVar

T = TypeVar("T")


class Spans(Generic[T]):
    """`values[n]` holds from `starts[n]` up to `starts[n + 1]`."""

    def __init__(self, everywhere: T) -> None:
        self.starts = [0]
        self.values = [everywhere]

    def cut(self, span: range) -> range:
        """The positions of the runs that make up `span`, which is not empty."""
        return range(self._start_run(span.start), self._start_run(span.stop))

    def run(self, position: int) -> range:
        return range(self.starts[position], self.starts[position + 1])

    def replace(self, positions: range, starts: Sequence[int], values: Sequence[T]) -> None:
        self.starts[positions.start : positions.stop] = starts
        self.values[positions.start : positions.stop] = values

    def _start_run(self, addr: int) -> int:
        after = bisect_right(self.starts, addr)
        if self.starts[after - 1] == addr:
            return after - 1
        self.starts.insert(after, addr)
        self.values.insert(after, self.values[after - 1])
        return after
