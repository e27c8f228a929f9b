"""Direct: all pairs talk at once, and one many-source reduction sums in rank order.

Each part has an owner, which reduces it or passes it on. That moves the least data possible, in two
hops. The other collectives are at that least after one hop, so they are the same as one shot.
"""

from msgengine.sw.algorithms import one_shot
from msgengine.sw.schedule import Schedule


def all_reduce(s: Schedule) -> None:
    everyone = range(s.ranks)
    for part in s.cut(s.ranks):
        total = s.reduce(*(s.input(rank, part) for rank in everyone), to=s.output(part, part))
        for rank in everyone:
            s.copy(total, to=s.output(rank, part))


def broadcast(s: Schedule) -> None:
    owners = _all_but_the_root(s)
    for part, owner in zip(s.cut(len(owners)), owners, strict=True):
        s.copy(s.input(s.root, part), to=s.output(s.root, part))
        share = s.copy(s.input(s.root, part), to=s.output(owner, part))
        for rank in owners:
            s.copy(share, to=s.output(rank, part))


def reduce(s: Schedule) -> None:
    owners = _all_but_the_root(s)
    for part, owner in zip(s.cut(len(owners)), owners, strict=True):
        total = s.reduce(*(s.input(rank, part) for rank in range(s.ranks)), to=s.scratch(owner))
        s.copy(total, to=s.output(s.root, part))


def _all_but_the_root(s: Schedule) -> list[int]:
    """The root's NICs are full already, with the whole array."""
    return [rank for rank in range(s.ranks) if rank != s.root] or [s.root]


all_to_all = all_to_all_v = send_recv = barrier = one_shot.exchange
reduce_scatter = all_gather = gather = scatter = one_shot.deliver
