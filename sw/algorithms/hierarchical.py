"""Direct within each rack, with only one copy of the data crossing to or from each other rack.

Every chunk has an *agent* in each rack, which sums the rack's share or spreads the result in it.
The ranks of a rack take turns at that, so racks may differ in size. A float sum is rounded twice:
over a rack, then over the racks.
"""

from msgengine.sw.schedule import Chunk, Schedule


def all_reduce(s: Schedule) -> None:
    width, racks = max(map(len, s.racks)), len(s.racks)
    for part in s.cut(width * racks if racks > 2 else width):
        agents = _agents(s, part)
        partials = _sum_racks(s, agents, part)
        if racks > 2:
            total = s.reduce(*partials, to=s.output(agents[part // width], part))
            _spread(s, total, agents, part)
        else:  # Two racks swap their partial sums, which is as much data and one hop less.
            for rack, agent in zip(s.racks, agents, strict=True):
                total = s.reduce(*partials, to=s.output(agent, part))
                for rank in rack:
                    s.copy(total, to=s.output(rank, part))


def reduce_scatter(s: Schedule) -> None:
    for rank in range(s.ranks):
        s.reduce(*_sum_racks(s, _agents(s, rank, rank), block=rank), to=s.output(rank))


def all_gather(s: Schedule) -> None:
    for rank in range(s.ranks):
        _spread(s, s.input(rank), _agents(s, rank, rank), block=rank)


def broadcast(s: Schedule) -> None:
    for part in s.cut(max(map(len, s.racks))):
        agents = _agents(s, part)
        share = s.copy(s.input(s.root, part), to=s.output(_beside_root(s, agents), part))
        s.copy(s.input(s.root, part), to=s.output(s.root, part))
        _spread(s, share, agents, part, but=s.root)


def reduce(s: Schedule) -> None:
    for part in s.cut(max(map(len, s.racks))):
        agents = _agents(s, part)
        total = s.reduce(*_sum_racks(s, agents, part), to=s.scratch(_beside_root(s, agents)))
        s.copy(total, to=s.output(s.root, part))


def _agents(s: Schedule, turn: int, owner: int = -1) -> list[int]:
    return [owner if owner in rack else rack[turn % len(rack)] for rack in s.racks]


def _beside_root(s: Schedule, agents: list[int]) -> int:
    return next(agent for rack, agent in zip(s.racks, agents, strict=True) if s.root in rack)


def _sum_racks(s: Schedule, agents: list[int], part: int = 0, block: int = 0) -> list[Chunk]:
    return [
        s.reduce(*(s.input(rank, part, block) for rank in rack), to=s.scratch(agent))
        for rack, agent in zip(s.racks, agents, strict=True)
    ]


def _spread(
    s: Schedule, chunk: Chunk, agents: list[int], part: int = 0, block: int = 0, but: int = -1
) -> None:
    for rack, agent in zip(s.racks, agents, strict=True):
        here = chunk if agent == chunk.rank else s.copy(chunk, to=s.output(agent, part, block))
        for rank in rack:
            if rank != but:
                s.copy(here, to=s.output(rank, part, block))
