"""From a schedule's steps to operations that the engine has, with the hazards between them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import accumulate, groupby

from msgengine.hw.config import FULL
from msgengine.sw.errors import UsageError
from msgengine.sw.schedule import Chunk, Space, Step
from msgengine.sw.schedule.collective import BARRIER
from msgengine.sw.schedule.layout import Layout

BEAT_BYTES = FULL.nmc_bytes
SRAM_SCRATCH_BYTES = 1 << 20
"""Scratch up to this size goes in SRAM, whose latency is a fifth of HBM's."""


@dataclass(eq=False, slots=True)
class Operation:
    """A message between two ranks, or a copy or reduction within one.

    A reduction's sources from the second on are evenly spaced.
    """

    target: Chunk
    sources: tuple[Chunk, ...]
    length: int
    """In bytes."""
    divides: bool = False
    producers: list["Operation"] = field(default_factory=list, repr=False)
    """They wrote the sources, so they must end before this one reads."""
    users: list["Operation"] = field(default_factory=list, repr=False)
    """They use the target's old contents, so they must end before this one writes."""
    hop: int = 0
    """The most messages in any chain of hazards that leads here."""
    depth: int = 0
    """The most operations of its own hop in such a chain."""
    segment: int = 0

    @property
    def is_message(self) -> bool:
        return self.sources[0].rank != self.target.rank


class Lowering:
    """A schedule's operations at one size, earliest possible first, and where their chunks are."""

    def __init__(self, layout: Layout, element_bytes: int, average: bool) -> None:
        self.layout = layout
        self.schedule = schedule = layout.schedule
        self.element_bytes = element_bytes
        self._scratch_blocks = schedule.scratch_blocks.copy()
        self.operations = list(self._expand_all(schedule.averaging_steps() if average else set()))
        _find_hazards(self.operations, schedule.in_place)
        self.operations.sort(key=self._turn)
        self.longest = max((operation.length for operation in self.operations), default=0)
        self._scratch_starts = self._lay_out_scratch()
        self.sliceable = not schedule.collective.ragged or self._ragged_slices_are_apart()
        """Whether slices of different chunks never overlap, so that lanes need no order."""

    def offset(self, chunk: Chunk) -> int:
        """Bytes from the start of the chunk's buffer."""
        if chunk.space is Space.SCRATCH:
            return self._scratch_starts[chunk.rank][chunk.block]
        return self.layout.span(chunk).start * self.element_bytes

    def scratch_bytes(self, rank: int) -> int:
        return self._scratch_starts[rank][-1]

    @property
    def scratch_in_sram(self) -> bool:
        return max(starts[-1] for starts in self._scratch_starts) <= SRAM_SCRATCH_BYTES

    def pipelined(self, segments: int) -> list[Operation]:
        """Every operation once a segment. Each hop is issued for all segments before the next."""
        ordered: list[Operation] = []
        copies: list[dict[Operation, Operation]] = [{} for _ in range(segments)]
        for _, group in groupby(self.operations, lambda operation: operation.hop):
            hop = list(group)
            for segment, copy in enumerate(copies):
                for each in hop:
                    producers = [copy[other] for other in each.producers]
                    users = [copy[other] for other in each.users]
                    copy[each] = replace(each, producers=producers, users=users, segment=segment)
                    ordered.append(copy[each])
        return ordered

    def _turn(self, operation: Operation) -> tuple[int, int, int]:
        """Each rank starts with the peer after it, so that the first messages do not collide."""
        distance = (operation.target.rank - operation.sources[0].rank - 1) % self.schedule.ranks
        return operation.hop, operation.depth, distance

    def _expand_all(self, dividing: set[int]) -> Iterator[Operation]:
        source, span = cache(self.layout.source), self.layout.span
        for number, step in enumerate(self.schedule.steps):
            length = len(source(step.piece))
            for chunk in (step.target, *step.sources):
                same_part = chunk.part == step.piece.part and not self.schedule.collective.ragged
                if chunk.space is not Space.SCRATCH and not same_part and length > len(span(chunk)):
                    raise UsageError(
                        f"step {number} has {length} elements, too many for {chunk}; "
                        f"it needs equal blocks whose count is a multiple of {self.schedule.parts}"
                    )
            if length or self.schedule.collective is BARRIER:
                yield from self._expand(step, length * self.element_bytes, number in dividing)

    def _expand(self, step: Step, length: int, divides: bool) -> Iterator[Operation]:
        target, operands = step.target, list(step.sources)
        if len(operands) > 2 and not _is_row(operands[1:], target.rank):
            operands[1:] = [self._new_scratch(target.rank) for _ in operands[1:]]
        if len(operands) > 1:
            for position, operand in enumerate(operands):
                if operand.rank != target.rank:
                    is_free = len(operands) == 2 and target not in operands
                    operands[position] = target if is_free else self._new_scratch(target.rank)
        for source, operand in zip(step.sources, operands, strict=True):
            if source != operand:
                yield Operation(operand, (source,), length)
        yield Operation(target, tuple(operands), length, divides)

    def _new_scratch(self, rank: int) -> Chunk:
        self._scratch_blocks[rank] += 1
        return Chunk(rank, Space.SCRATCH, self._scratch_blocks[rank] - 1, 0)

    def _lay_out_scratch(self) -> list[list[int]]:
        """Each rank's starts, then its end. Only ragged blocks differ, and none is ever reduced."""
        ragged = self.schedule.collective.ragged
        sizes = [
            [0 if ragged else self.longest] * self._scratch_blocks[rank]
            for rank in range(self.schedule.ranks)
        ]
        for operation in self.operations if ragged else ():
            rank, space, block, _ = operation.target
            if space is Space.SCRATCH:
                sizes[rank][block] = max(sizes[rank][block], operation.length)
        return [[0, *accumulate(size + -size % BEAT_BYTES for size in row)] for row in sizes]

    def _ragged_slices_are_apart(self) -> bool:
        """Ragged chunks are sliced by their own lengths, so a place must see only one length."""
        lengths: dict[Chunk, int] = {}
        return not self.schedule.in_place and all(
            lengths.setdefault(each.target, each.length) == each.length for each in self.operations
        )


def _is_row(chunks: Sequence[Chunk], rank: int) -> bool:
    first = chunks[0].block
    return all(chunk == (rank, Space.SCRATCH, first + n, 0) for n, chunk in enumerate(chunks))


def _find_hazards(operations: list[Operation], in_place: bool) -> None:
    writer: dict[Chunk, Operation] = {}
    users: defaultdict[Chunk, list[Operation]] = defaultdict(list)
    input_users: defaultdict[int, list[Operation]] = defaultdict(list)
    for operation in operations:
        target = operation.target
        operation.producers = [writer[chunk] for chunk in operation.sources if chunk in writer]
        operation.users = list(users[target])
        if in_place and target.space is Space.OUTPUT:  # Ragged: it may cover any input.
            operation.users += input_users[target.rank]
        operation.hop, operation.depth = max(
            (
                (other.hop + 1, 0) if other.is_message else (other.hop, other.depth + 1)
                for other in operation.producers + operation.users
            ),
            default=(0, 0),
        )
        for chunk in operation.sources:
            users[chunk].append(operation)
        for chunk in (target, *operation.sources):
            if chunk.space is Space.INPUT:
                input_users[chunk.rank].append(operation)
        writer[target] = operation
        users[target] = [operation]
