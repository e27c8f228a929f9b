"""What each collective must compute, apart from how."""

from collections.abc import Callable
from dataclasses import dataclass

from msgengine.sw.errors import UsageError
from msgengine.sw.names import choose


@dataclass(frozen=True)
class Origin:
    """What a chunk holds: the reduction of one input block over some ranks."""

    block: int
    ranks: frozenset[int]


@dataclass(frozen=True)
class Collective:
    """A rank's input and output are each a row of blocks. All blocks have the same length."""

    name: str
    input_blocks: Callable[[int], int]
    """From the number of ranks."""
    outputs: Callable[[int, int], list[Origin]]
    """From the number of ranks and a rank: what each block of its output must hold."""
    bus_factor: Callable[[int], float]
    """From the number of ranks: busbw over algbw, as nccl-tests defines them."""


ALL_REDUCE = Collective(
    "all_reduce",
    input_blocks=lambda ranks: 1,
    outputs=lambda ranks, rank: [Origin(0, frozenset(range(ranks)))],
    bus_factor=lambda ranks: 2 * (ranks - 1) / ranks,
)

_BUILT = {ALL_REDUCE.name: ALL_REDUCE}
_KNOWN = (
    *_BUILT,
    *("reduce_scatter", "all_gather", "all_to_all", "all_to_all_v", "broadcast", "reduce"),
    *("gather", "scatter", "send_recv", "barrier"),
)


def find_collective(name: str) -> Collective:
    """The collective that a user named."""
    try:
        known = choose("collective", name, dict(zip(_KNOWN, _KNOWN, strict=True)))
    except UsageError:
        return choose("collective", name, _BUILT)  # Its refusal offers only what can run.
    if known not in _BUILT:
        raise UsageError(f"{known} is not built yet; this release runs {', '.join(_BUILT)}")
    return _BUILT[known]
