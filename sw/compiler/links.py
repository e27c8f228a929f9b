"""Which NIC and QP each lane uses for each peer."""

from collections.abc import Sequence
from typing import NamedTuple

from msgengine.sw.topology import Topology


class Link(NamedTuple):
    """A connection that a rank needs. Its peer needs one with the same NIC and channel."""

    peer: int
    nic: int
    channel: int


def lane_links(
    topology: Topology, group: Sequence[int], rank: int, peer: int, lanes: int
) -> list[Link]:
    """One link a lane. `rank` and `peer` are positions in `group`.

    Both ends get the same NICs. Each peer's lanes go on where those of the peer before ended, so
    the NICs are evenly loaded even by a single lane.
    """
    nics = topology.nics_between(group[rank], group[peer])
    first = (rank + peer) * lanes
    return [
        Link(peer, nics[(first + lane) % len(nics)], lane // len(nics)) for lane in range(lanes)
    ]
