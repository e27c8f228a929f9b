"""What a schedule computes, by numpy alone, with the schedule's order and roundings."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple, Protocol

import numpy as np

from msgengine.hw.abi.wqe import FLOAT_TYPES, Operator
from msgengine.sw.elements import Array, accumulator_type, element_type
from msgengine.sw.processes import Processes
from msgengine.sw.schedule.language import Chunk, Piece, Schedule
from msgengine.sw.schedule.layout import Layout

_UFUNCS: dict[Operator, np.ufunc] = {
    Operator.SUM: np.add,
    Operator.SCALED_SUM: np.add,
    Operator.PROD: np.multiply,
    Operator.MIN: np.minimum,
    Operator.MAX: np.maximum,
    Operator.AND: np.bitwise_and,
    Operator.OR: np.bitwise_or,
    Operator.XOR: np.bitwise_xor,
}


class Source(Protocol):
    """A rank's flat input. It need not be in memory all at once."""

    @property
    def size(self) -> int: ...

    def __getitem__(self, span: slice, /) -> Array: ...


class _Reduction(NamedTuple):
    terms: tuple[int, ...]
    divisor: int | None


class Expected:
    """Computes one rank's output at a time, and keeps only results that another rank still needs.

    Each distinct value is a numbered node: a piece of an input, or a reduction of earlier nodes.
    """

    def __init__(self, layout: Layout, inputs: Sequence[Source], op: Operator) -> None:
        self._layout = layout
        self._inputs = inputs
        self._op = op
        numbers: dict[Piece | _Reduction, int] = {}
        self._outputs = _trace(layout.schedule, op is Operator.SCALED_SUM, numbers)
        self._nodes = list(numbers)
        self._uses = Counter(node for nodes in self._outputs for node in nodes)
        self._kept: dict[int, Array] = {}

    def share_work(self, job: Processes) -> None:
        """Have each process compute a part of the reductions that several ranks end with."""
        if job.count > 1:
            repeated = [node for node, uses in self._uses.items() if uses > 1]
            common = [node for node in repeated if isinstance(self._nodes[node], _Reduction)]
            own = {common[index]: self._compute(common[index]) for index in job.own(len(common))}
            for values in job.gather("the expected values", own):
                self._kept |= values

    def chunks(self, rank: int) -> Iterator[Array]:
        """The rank's output, in consecutive pieces."""
        for node in self._outputs[rank]:
            value = self._kept.pop(node) if node in self._kept else self._compute(node)
            self._uses[node] -= 1
            if self._uses[node] > 0:
                self._kept[node] = value
            yield value

    def _compute(self, goal: int) -> Array:
        """Without recursion, since a ring is as deep as it has ranks."""
        values: dict[int, Array] = {}
        stack = [goal]
        while stack:
            node = self._nodes[stack[-1]]
            if isinstance(node, Piece):
                span = self._layout.source(node)
                values[stack.pop()] = self._inputs[node.rank][span.start : span.stop]
            elif missing := [term for term in node.terms if term not in values]:
                stack += missing
            else:
                terms = [values[term] for term in node.terms]
                values[stack.pop()] = _combine(terms, self._op, node.divisor)
        return values[goal]


def _trace(
    schedule: Schedule, average: bool, numbers: dict[Piece | _Reduction, int]
) -> list[list[int]]:
    """The node in each chunk of each rank's output."""
    held: dict[Chunk, int] = {}
    parts = range(schedule.parts)
    for rank, blocks in enumerate(schedule.input_blocks):
        for piece in (Piece(rank, block, part) for block in range(blocks) for part in parts):
            numbers[piece] = len(numbers)
            held[schedule.input(rank, piece.part, piece.block)] = numbers[piece]
    dividing = schedule.averaging_steps() if average else set()
    for number, step in enumerate(schedule.steps):
        terms = tuple(held[source] for source in step.sources)
        node = _Reduction(terms, schedule.ranks if number in dividing else None)
        held[step.target] = numbers.setdefault(node, len(numbers)) if terms[1:] else terms[0]
    return [
        [held[schedule.output(rank, part, block)] for block in range(blocks) for part in parts]
        for rank, blocks in enumerate(schedule.output_blocks)
    ]


def _combine(terms: list[Array], op: Operator, divisor: int | None) -> Array:
    element: np.dtype[Any] = terms[0].dtype
    code = element_type(element)
    wide = accumulator_type(code)
    with np.errstate(all="ignore"):
        widened = [term.astype(wide, copy=False) for term in terms]
        if divisor:
            widened = [term * wide.type(1 / divisor) for term in widened]
        total: Array = reduce(_UFUNCS[op], widened)
        if code not in FLOAT_TYPES:
            return total
        if op in (Operator.MIN, Operator.MAX):
            _order_zeros(total, widened, negative_wins=op is Operator.MIN)
        total = total.astype(element, copy=False)
        total[np.isnan(total)] = np.nan
    return total


def _order_zeros(total: Array, terms: list[Array], negative_wins: bool) -> None:
    """numpy holds -0 and +0 equal."""
    for term in terms:
        winners = (total == 0) & (term == 0) & (np.signbit(term) == negative_wins)
        total[winners] = term[winners]
