"""Recursive halving and doubling: the least data possible, in log2(n) hops each way, rounded up.

In each hop, a rank passes half of the parts that it still holds to the rank at a distance that
halves; spreading does the reverse. Distances count round a circle, so any number of ranks will do.
A float sum is rounded at each hop, and a partial sum can overflow where the whole does not.
"""

from msgengine.sw.schedule import Chunk, Schedule


def all_reduce(s: Schedule) -> None:
    for part in s.cut(s.ranks):
        _double(s, _halve(s, s.output(part, part), part=part), part=part)


def reduce_scatter(s: Schedule) -> None:
    for rank in range(s.ranks):
        _halve(s, s.output(rank), block=rank)


def all_gather(s: Schedule) -> None:
    for rank in range(s.ranks):
        _double(s, s.input(rank), block=rank)


def _hops(s: Schedule, owner: int) -> list[tuple[int, int]]:
    """Pairs of a rank and one further from the owner, by rising distance."""
    return [
        ((owner + near) % s.ranks, (owner + near + distance) % s.ranks)
        for distance in (1 << power for power in range((s.ranks - 1).bit_length()))
        for near in range(min(distance, s.ranks - distance))
    ]


def _halve(s: Schedule, output: Chunk, part: int = 0, block: int = 0) -> Chunk:
    sums = [s.input(rank, part, block) for rank in range(s.ranks)]
    for near, far in reversed(_hops(s, output.rank)):
        place = output if near == output.rank else s.scratch(near)
        sums[near] = s.reduce(sums[near], sums[far], to=place)
    return s.copy(sums[output.rank], to=output)


def _double(s: Schedule, chunk: Chunk, part: int = 0, block: int = 0) -> None:
    s.copy(chunk, to=s.output(chunk.rank, part, block))
    holders = {chunk.rank: chunk}
    for near, far in _hops(s, chunk.rank):
        holders[far] = s.copy(holders[near], to=s.output(far, part, block))
