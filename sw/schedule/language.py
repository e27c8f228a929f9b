"""Schedules: what moves where, for all ranks at once.

A schedule means what it would compute if its steps ran one after another. The compiler finds what
may overlap, so an algorithm can follow one chunk from rank to rank, then the next.
"""

from collections import Counter
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from msgengine.sw.checks import whole_number
from msgengine.sw.errors import UsageError
from msgengine.sw.schedule.collective import Collective, Origin


class Space(Enum):
    INPUT = "input"
    OUTPUT = "output"
    SCRATCH = "scratch"


class Chunk(NamedTuple):
    """One part of one block on one rank. In scratch, each chunk is a block of its own."""

    rank: int
    space: Space
    block: int
    part: int

    def __str__(self) -> str:
        return f"rank {self.rank} {self.space.value} block {self.block} part {self.part}"


@dataclass(frozen=True)
class Step:
    """`target` becomes its one source, or the reduction of its sources from left to right."""

    target: Chunk
    sources: tuple[Chunk, ...]


def cut(whole: range, pieces: int, index: int) -> range:
    """One of `pieces` nearly equal pieces. The longer come first, as in `numpy.array_split`."""
    size, longer = divmod(len(whole), pieces)
    start = index * size + min(index, longer)
    return whole[start : start + size + (index < longer)]


class Schedule:
    """The steps of one collective, over blocks that are cut into `parts` chunks each.

    Chunks carry their origin, so a step that reads nothing or counts a rank twice is refused as it
    is written. In place, the output chunks are the input chunks.
    """

    def __init__(self, collective: Collective, ranks: int, parts: int, in_place: bool) -> None:
        self.collective = collective
        self.ranks = ranks
        self.parts = parts
        self.in_place = in_place
        self.input_blocks = collective.input_blocks(ranks)
        self.output_blocks = len(collective.outputs(ranks, 0))
        self.steps: list[Step] = []
        self.scratch_blocks = Counter[int]()
        self._origins = {
            self.input(rank, part, block): Origin(block, frozenset([rank]))
            for rank in range(ranks)
            for block in range(self.input_blocks)
            for part in range(parts)
        }

    def input(self, rank: int, part: int, block: int = 0) -> Chunk:
        return self._chunk(rank, Space.INPUT, block, part, self.input_blocks)

    def output(self, rank: int, part: int, block: int = 0) -> Chunk:
        space = Space.INPUT if self.in_place else Space.OUTPUT
        return self._chunk(rank, space, block, part, self.output_blocks)

    def scratch(self, rank: int, part: int) -> Chunk:
        """A new chunk, as long as the others of this part."""
        self.scratch_blocks[rank] += 1
        blocks = self.scratch_blocks[rank]
        return self._chunk(rank, Space.SCRATCH, blocks - 1, part, blocks)

    def copy(self, source: Chunk, *, to: Chunk) -> Chunk:
        """Copy within a rank or between two. Returns `to`."""
        return self.reduce(source, to=to)

    def reduce(self, *sources: Chunk, to: Chunk) -> Chunk:
        """Combine chunks of any ranks, from left to right. Returns `to`."""
        place = f"step {len(self.steps)}, into {to}"
        if to.space is Space.INPUT and not self.in_place:
            raise UsageError(f"{place}: out of place, the input is read-only")
        if not sources or any(source.part != to.part for source in sources):
            raise UsageError(f"{place}: it needs sources of the same part")
        self._origins[to] = self._combine(sources, place)
        if sources != (to,):
            self.steps.append(Step(to, sources))
        return to

    def check(self) -> None:
        """Raise UsageError unless every output holds what the collective asks for."""
        for rank in range(self.ranks):
            for block, wanted in enumerate(self.collective.outputs(self.ranks, rank)):
                for part in range(self.parts):
                    chunk = self.output(rank, part, block)
                    if self._origins.get(chunk) != wanted:
                        raise UsageError(f"{chunk} lacks the result of {self.collective.name}")

    def _chunk(self, rank: int, space: Space, block: int, part: int, blocks: int) -> Chunk:
        return Chunk(
            whole_number("a chunk's rank", rank, most=self.ranks - 1),
            space,
            whole_number("a chunk's block", block, most=blocks - 1),
            whole_number("a chunk's part", part, most=self.parts - 1),
        )

    def _combine(self, sources: tuple[Chunk, ...], place: str) -> Origin:
        for source in sources:
            if source not in self._origins:
                raise UsageError(f"{place}: nothing has been written to {source}")
        total, *others = (self._origins[source] for source in sources)
        for origin in others:
            if origin.block != total.block:
                raise UsageError(f"{place}: it mixes blocks {total.block} and {origin.block}")
            if twice := origin.ranks & total.ranks:
                raise UsageError(f"{place}: it counts rank {min(twice)} twice")
            total = Origin(total.block, total.ranks | origin.ranks)
        return total
