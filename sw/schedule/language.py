"""Schedules: what moves where, for all ranks at once.

A schedule means what it would compute if its steps ran one after another. The compiler finds what
may overlap, so an algorithm can follow one chunk from rank to rank, then the next. It names no
channel and no dependency, and it cannot deadlock or race.
"""

from collections import Counter
from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

from msgengine.hw.abi.wqe import SOURCES
from msgengine.sw.checks import whole_number
from msgengine.sw.errors import UsageError
from msgengine.sw.schedule.collective import Collective

MAX_STEPS = 1 << 21


class Space(Enum):
    INPUT = "input"
    OUTPUT = "output"
    SCRATCH = "scratch"

    __hash__ = object.__hash__  # Chunks are hashed by the million, and Enum's own is slow.


class Chunk(NamedTuple):
    """A place: one part of one block on one rank. In scratch, each chunk is a block of its own."""

    rank: int
    space: Space
    block: int
    part: int

    def __str__(self) -> str:
        if self.space is Space.SCRATCH:
            return f"rank {self.rank} scratch {self.block}"
        return f"rank {self.rank} {self.space.value} block {self.block} part {self.part}"


class Piece(NamedTuple):
    """One part of one block of one rank's input, wherever it has gone."""

    rank: int
    block: int
    part: int


class Step(NamedTuple):
    """`target` becomes its one source, or the reduction of its sources, rounded once."""

    target: Chunk
    sources: tuple[Chunk, ...]
    piece: Piece
    """What it moves is as long as this."""
    terms: tuple[int, ...]
    """How many ranks' inputs each source holds."""


class _Value(NamedTuple):
    piece: Piece
    ranks: int
    """A bit for each rank that is reduced into it."""
    roundings: int = 0


def cut(whole: range, pieces: int, index: int) -> range:
    """One of `pieces` nearly equal pieces. The longer come first, as in `numpy.array_split`."""
    size, longer = divmod(len(whole), pieces)
    start = index * size + min(index, longer)
    return whole[start : start + size + (index < longer)]


class Schedule:
    """The steps of one collective, over blocks that are cut into `parts` chunks each.

    Chunks carry their origin, so a step that reads nothing or counts a rank twice is refused as it
    is written. In place, input and output name chunks of one buffer.
    """

    def __init__(
        self,
        collective: Collective,
        ranks: int,
        parts: int = 1,
        in_place: bool = False,
        *,
        root: int = 0,
        racks: Sequence[Sequence[int]] | None = None,
    ) -> None:
        self.collective = collective
        self.ranks = ranks
        self.in_place = in_place
        self.root = root
        self.racks = [list(rack) for rack in racks or [range(ranks)]]
        self.wanted = [collective.outputs(ranks, rank, root) for rank in range(ranks)]
        self.input_blocks = [collective.input_blocks(ranks, rank, root) for rank in range(ranks)]
        self.output_blocks = [len(origins) for origins in self.wanted]
        self.steps: list[Step] = []
        self.scratch_blocks = Counter[int]()
        self.roundings = 0
        """The most reductions that any element passes through."""
        self.cut(parts)

    def cut(self, parts: int) -> range:
        """Cut every block into this many parts, before the first step. Returns their numbers."""
        if self.steps:
            raise UsageError("cut must come before the first step")
        self.parts = whole_number("parts", parts, 1, MAX_STEPS // sum(self.input_blocks))
        self._values = {
            self.input(rank, part, block): _Value(Piece(rank, block, part), 1 << rank)
            for rank, blocks in enumerate(self.input_blocks)
            for block in range(blocks)
            for part in range(self.parts)
        }
        return range(self.parts)

    def require(self, holds: bool, limit: str) -> None:
        """Refuse the job unless `holds`, with a `limit` such as "an even number of ranks"."""
        if not holds:
            raise UsageError(f"it needs {limit}")

    def input(self, rank: int, part: int = 0, block: int = 0) -> Chunk:
        return self._chunk(rank, Space.INPUT, block, part, self.input_blocks, self.output_blocks)

    def output(self, rank: int, part: int = 0, block: int = 0) -> Chunk:
        return self._chunk(rank, Space.OUTPUT, block, part, self.output_blocks, self.input_blocks)

    def scratch(self, rank: int) -> Chunk:
        """A new chunk, which can hold any other."""
        rank = whole_number("a chunk's rank", rank, most=self.ranks - 1)
        self.scratch_blocks[rank] += 1
        return Chunk(rank, Space.SCRATCH, self.scratch_blocks[rank] - 1, 0)

    def copy(self, source: Chunk, *, to: Chunk) -> Chunk:
        """Copy within a rank or between two. Returns `to`."""
        return self.reduce(source, to=to)

    def reduce(self, *sources: Chunk, to: Chunk) -> Chunk:
        """Combine chunks of any ranks from left to right, on the rank of `to`. Returns `to`.

        Up to 16 are rounded once. More are first combined in nearly equal runs of up to 16.
        """
        if not sources:
            raise UsageError(f"step {len(self.steps)}: it has no source")
        for place, chunk in enumerate((to, *sources)):
            if not isinstance(chunk, Chunk):
                raise UsageError(
                    f"step {len(self.steps)}: {'each source' if place else '`to`'} must be a chunk "
                    f"from input(), output() or scratch(), not {type(chunk).__name__}"
                )
        if len(sources) > SOURCES[-1]:
            runs = -(-len(sources) // SOURCES[-1])
            spans = (cut(range(len(sources)), runs, run) for run in range(runs))
            partials = [
                self.reduce(*sources[span.start : span.stop], to=self.scratch(to.rank))
                for span in spans
            ]
            return self.reduce(*partials, to=to)
        try:
            self._add_step(sources, to)
        except UsageError as error:
            raise UsageError(f"step {len(self.steps)}, into {to}: {error}") from None
        return to

    def check(self) -> None:
        """Raise UsageError unless every output holds what the collective asks for."""
        for rank, origins in enumerate(self.wanted):
            for block, origin in enumerate(origins):
                ranks = sum(1 << each for each in origin.ranks)
                for part in range(self.parts):
                    chunk = self.output(rank, part, block)
                    value = self._values.get(chunk)
                    if not value or (value.ranks, *value.piece[1:]) != (ranks, origin.block, part):
                        why = _difference(value, ranks, origin.block, part)
                        raise UsageError(
                            f"{chunk} lacks the result of {self.collective.name}: {why}"
                        )

    def averaging_steps(self) -> set[int]:
        """The steps that divide, if the sum is an average.

        They are the first reductions where that is possible, so that partial sums stay in range.
        Where an input is added to a partial sum, only the last reduction can divide.
        """
        terms = {number: step.terms for number, step in enumerate(self.steps) if step.terms[1:]}
        if any(min(each) == 1 < max(each) for each in terms.values()):
            return {number for number, each in terms.items() if sum(each) == self.ranks}
        return {number for number, each in terms.items() if max(each) == 1}

    def _chunk(
        self, rank: int, space: Space, block: int, part: int, own: list[int], other: list[int]
    ) -> Chunk:
        rank = whole_number("a chunk's rank", rank, most=self.ranks - 1)
        if not own[rank]:
            raise UsageError(f"in {self.collective.name}, rank {rank} has no {space.value}")
        block = whole_number("a chunk's block", block, most=own[rank] - 1)
        part = whole_number("a chunk's part", part, most=self.parts - 1)
        if not self.in_place or self.collective.ragged:
            return Chunk(rank, space, block, part)
        return Chunk(rank, Space.INPUT, rank if own[rank] < other[rank] else block, part)

    def _add_step(self, sources: tuple[Chunk, ...], to: Chunk) -> None:
        if len(self.steps) == MAX_STEPS:
            raise UsageError(f"a schedule has {MAX_STEPS:,} steps at most")
        values = [self._read(source) for source in sources]
        if sources == (to,):
            return
        if to.space is Space.INPUT and not self.in_place:
            raise UsageError("out of place, the input is read-only")
        total = self._combine(values) if values[1:] else values[0]
        if to.space is Space.OUTPUT and self.in_place:
            self._forget_input(to.rank)
        self._values[to] = total
        terms = tuple(value.ranks.bit_count() for value in values)
        self.steps.append(Step(to, sources, total.piece, terms))

    def _read(self, chunk: Chunk) -> _Value:
        if chunk not in self._values:
            raise UsageError(f"nothing has been written to {chunk}, or it was overwritten")
        return self._values[chunk]

    def _combine(self, values: list[_Value]) -> _Value:
        piece, ranks = values[0].piece, 0
        for value in values:
            if value.piece[1:] != piece[1:]:
                raise UsageError(
                    f"it mixes block {piece.block} part {piece.part} with "
                    f"block {value.piece.block} part {value.piece.part}"
                )
            if twice := value.ranks & ranks:
                raise UsageError(f"it counts rank {twice.bit_length() - 1} twice")
            ranks |= value.ranks
        roundings = 1 + max(value.roundings for value in values)
        self.roundings = max(self.roundings, roundings)
        return _Value(piece, ranks, roundings)

    def _forget_input(self, rank: int) -> None:
        """Ragged blocks that share a buffer do not line up, so any output may cover any input."""
        for block in range(self.input_blocks[rank]):
            for part in range(self.parts):
                self._values.pop(Chunk(rank, Space.INPUT, block, part), None)


def _difference(value: _Value | None, ranks: int, block: int, part: int) -> str:
    """How an output differs from that part of the input of `ranks`."""
    if not value:
        return "no step writes it"
    if value.piece[1:] != (block, part):
        _, held_block, held_part = value.piece
        return f"it holds input block {held_block} part {held_part}, not block {block} part {part}"
    if missing := ranks & ~value.ranks:
        return f"the input of rank {missing.bit_length() - 1} is not in it"
    return f"the input of rank {(value.ranks & ~ranks).bit_length() - 1} does not belong in it"
