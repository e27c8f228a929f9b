"""Says who waits for whom, after a watchdog or an abort has ended a run that hung."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING

from msgengine.sw.debug.standstill import Standstill
from msgengine.sw.debug.waits import Link, link_of
from msgengine.sw.debug.work import Wqe
from msgengine.sw.errors import UsageError
from msgengine.sw.names import counted

if TYPE_CHECKING:
    from msgengine.sw.driver.chip import Chip
    from msgengine.sw.driver.records import Record
    from msgengine.sw.driver.work import Image

_MOST_CAUSES = 3
_MOST_LINKS = 12

Chain = dict[Wqe, Link]
"""Each WQE waits for the next. The last has a cause, or waits for an earlier one."""


def explain_hang(chips: Sequence["Chip"], packets: Sequence[tuple["Record", "Image"]]) -> str:
    """For each cause, the longest chain of waits that leads to it."""
    try:
        state = Standstill(chips, packets)
    except UsageError as refusal:
        return f"Who waits for whom is unknown: {refusal}"
    link = cache(partial(link_of, state=state))
    by_cause: dict[frozenset[Wqe], list[Chain]] = {}
    for front in state.fronts():
        chain = _follow(front, link)
        by_cause.setdefault(frozenset(_root(chain)), []).append(chain)
    stories = sorted(by_cause.values(), key=len, reverse=True)
    lines = [line for chains in stories[:_MOST_CAUSES] for line in _tell(chains)]
    if more := stories[_MOST_CAUSES:]:
        lines.append(f"There are {counted(len(more), 'more cause')}.")
    return "\n".join(lines)


def _follow(start: Wqe, link: Callable[[Wqe], Link]) -> Chain:
    chain: Chain = {}
    wqe: Wqe | None = start
    while wqe and wqe not in chain:
        chain[wqe] = link(wqe)
        wqe = chain[wqe].blamed
    return chain


def _root(chain: Chain) -> list[Wqe]:
    """The WQE that has a cause, or those of the circle."""
    wqes = list(chain)
    blamed = chain[wqes[-1]].blamed
    return wqes[wqes.index(blamed) if blamed else -1 :]


def _tell(chains: list[Chain]) -> list[str]:
    chain = max(chains, key=len)
    lines = [f"  {wqe}, {link.waits}" for wqe, link in chain.items()]
    if (left_out := len(lines) - _MOST_LINKS) > 1:
        lines[_MOST_LINKS // 2 : -_MOST_LINKS // 2] = [f"  ... and so on, through {left_out} more"]
    root = _root(chain)
    cause = chain[root[-1]].cause
    if chain[root[-1]].blamed:
        which = "the last" if len(root) < len(chain) else "these"
        cause = f"a deadlock: {which} {len(root)} WQEs, from {root[0]}, wait in a circle"
    told = {wqe.subgraph for wqe in chain}
    others = sum(next(iter(each)).subgraph not in told for each in chains)
    also = f" That also holds up {counted(others, 'other subgraph')}." if others else ""
    return ["Who waits for whom:", *lines, f"Cause: {cause}.{also}"]
