"""Where a schedule's chunks lie in the ranks' buffers, once the counts are known."""

from itertools import accumulate
from typing import TypeAlias

from msgengine.sw.schedule.language import Chunk, Piece, Schedule, Space, cut

Count: TypeAlias = int | tuple[tuple[int, ...], ...]
"""Elements in a block; for a ragged collective, `count[source][target]`."""


class Layout:
    """All positions and lengths are in elements. Scratch is the compiler's to lay out."""

    def __init__(self, schedule: Schedule, count: Count) -> None:
        self.schedule = schedule
        self.count = count
        rows = () if isinstance(count, int) else count
        self._ragged_starts = {
            Space.INPUT: [[0, *accumulate(row)] for row in rows],
            Space.OUTPUT: [[0, *accumulate(column)] for column in zip(*rows, strict=True)],
        }

    def source(self, piece: Piece) -> range:
        """Where a piece is in its rank's input array."""
        return self.span(Chunk(piece.rank, Space.INPUT, piece.block, piece.part))

    def span(self, chunk: Chunk) -> range:
        """Where an input or output chunk is in its buffer."""
        start, stop = (self._start(chunk.rank, chunk.space, chunk.block + end) for end in (0, 1))
        return cut(range(start, stop), self.schedule.parts, chunk.part)

    def array(self, rank: int, space: Space) -> range:
        """Where the rank's whole input or output is in its buffer."""
        schedule = self.schedule
        is_input = space is Space.INPUT
        blocks = (schedule.input_blocks if is_input else schedule.output_blocks)[rank]
        if not blocks:
            return range(0)
        first = (schedule.input if is_input else schedule.output)(rank).block
        return range(self._start(rank, space, first), self._start(rank, space, first + blocks))

    def buffer_length(self, rank: int, space: Space) -> int:
        """In place, there is one buffer, which both spaces name."""
        spaces = (Space.INPUT, Space.OUTPUT) if self.schedule.in_place else (space,)
        return max(self.array(rank, each).stop for each in spaces)

    def _start(self, rank: int, space: Space, block: int) -> int:
        if isinstance(self.count, int):
            return block * self.count
        return int(self._ragged_starts[space][rank][block])
