"""What each collective must compute, apart from how."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from msgengine.sw.names import choose


class Origin(NamedTuple):
    """What a block holds: one input block, reduced over some ranks."""

    block: int
    ranks: frozenset[int]


@dataclass(frozen=True, eq=False)
class Collective:
    """A rank's input and output are each a row of blocks, which may be empty."""

    name: str
    _inputs: Callable[[int, int, int], int] = field(repr=False)
    _outputs: Callable[[int, int, int], list[Origin]] = field(repr=False)
    _bus_trips: int = 0
    reduces: bool = False
    rooted: bool = False
    ragged: bool = False
    """Whether each block has a length of its own."""

    def input_blocks(self, ranks: int, rank: int = 0, root: int = 0) -> int:
        return self._inputs(ranks, rank, root)

    def outputs(self, ranks: int, rank: int, root: int = 0) -> list[Origin]:
        """What each block of the rank's output must hold."""
        return self._outputs(ranks, rank, root)

    def size_blocks(self, ranks: int) -> int:
        """Blocks in the largest buffer, which nccl-tests reports as the size."""
        return max(self.input_blocks(ranks), len(self.outputs(ranks, 0)))

    def bus_factor(self, ranks: int) -> float:
        """busbw over algbw, as nccl-tests defines them."""
        return self._bus_trips * (ranks - 1) / ranks if self._bus_trips else 1


def _reduced(block: int, ranks: int) -> list[Origin]:
    return [Origin(block, frozenset(range(ranks)))]


def _copied(block: int, sources: Iterable[int]) -> list[Origin]:
    return [Origin(block, frozenset([source])) for source in sources]


def _one(n: int, rank: int, root: int) -> int:
    return 1


def _one_a_rank(n: int, rank: int, root: int) -> int:
    return n


ALL_REDUCE = Collective("all_reduce", _one, lambda n, rank, root: _reduced(0, n), 2, reduces=True)
REDUCE_SCATTER = Collective(
    "reduce_scatter", _one_a_rank, lambda n, rank, root: _reduced(rank, n), 1, reduces=True
)
ALL_GATHER = Collective("all_gather", _one, lambda n, rank, root: _copied(0, range(n)), 1)
ALL_TO_ALL = Collective("all_to_all", _one_a_rank, lambda n, rank, root: _copied(rank, range(n)), 1)
ALL_TO_ALL_V = Collective("all_to_all_v", _one_a_rank, ALL_TO_ALL.outputs, ragged=True)
BROADCAST = Collective(
    "broadcast",
    lambda n, rank, root: int(rank == root),
    lambda n, rank, root: _copied(0, [root]),
    rooted=True,
)
REDUCE = Collective(
    "reduce",
    _one,
    lambda n, rank, root: _reduced(0, n) if rank == root else [],
    reduces=True,
    rooted=True,
)
GATHER = Collective(
    "gather",
    _one,
    lambda n, rank, root: _copied(0, range(n)) if rank == root else [],
    1,
    rooted=True,
)
SCATTER = Collective(
    "scatter",
    lambda n, rank, root: n if rank == root else 0,
    lambda n, rank, root: _copied(rank, [root]),
    1,
    rooted=True,
)
SEND_RECV = Collective("send_recv", _one, lambda n, rank, root: _copied(0, [(rank - 1) % n]))
BARRIER = Collective("barrier", _one, ALL_REDUCE.outputs)
"""An AllReduce of no elements, whose empty messages are still sent."""

COLLECTIVES = {
    collective.name: collective
    for collective in (
        *(ALL_REDUCE, REDUCE_SCATTER, ALL_GATHER, ALL_TO_ALL, ALL_TO_ALL_V, BROADCAST, REDUCE),
        *(GATHER, SCATTER, SEND_RECV, BARRIER),
    )
}


def find_collective(name: str) -> Collective:
    """The collective that a user named."""
    return choose("collective", name, COLLECTIVES)
