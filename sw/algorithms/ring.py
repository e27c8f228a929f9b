"""The ring: each rank sends only to the next.

It moves the least data possible, but takes n-1 hops to sum and as many to spread, and rounds a
float sum at each hop. A partial sum, that of an average too, can overflow where the whole does not.
"""

from msgengine.sw.schedule import Chunk, Schedule


def all_reduce(s: Schedule) -> None:
    """Part p is summed in the order of ranks p, p+1, ..., p-1, then handed round."""
    for part in s.cut(s.ranks):
        first, *others = _from(s, part)
        total = s.input(first, part)
        for rank in others:
            total = s.reduce(total, s.input(rank, part), to=s.output(rank, part))
        _hand_round(s, total, part=part)


def reduce_scatter(s: Schedule) -> None:
    for rank in range(s.ranks):
        _sum_into(s, s.output(rank), block=rank)


def all_gather(s: Schedule) -> None:
    for rank in range(s.ranks):
        _hand_round(s, s.input(rank), block=rank)


def broadcast(s: Schedule) -> None:
    _hand_round(s, s.input(s.root))


def reduce(s: Schedule) -> None:
    _sum_into(s, s.output(s.root))


def _from(s: Schedule, first: int) -> list[int]:
    return [(first + hop) % s.ranks for hop in range(s.ranks)]


def _sum_into(s: Schedule, output: Chunk, block: int = 0) -> None:
    """The sum starts at the rank after the output's."""
    total, *rest = [s.input(rank, block=block) for rank in _from(s, output.rank + 1)]
    for own in rest:
        total = s.reduce(total, own, to=output if own is rest[-1] else s.scratch(own.rank))
    s.copy(total, to=output)


def _hand_round(s: Schedule, chunk: Chunk, part: int = 0, block: int = 0) -> None:
    first, *others = _from(s, chunk.rank)
    s.copy(chunk, to=s.output(first, part, block))
    for rank in others:
        chunk = s.copy(chunk, to=s.output(rank, part, block))
