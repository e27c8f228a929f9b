"""The tops of a rank, as every simulator of the RTL names, straps and watches them."""

from collections.abc import Iterator

from msgengine.hw.abi.events import EVENT, Lane
from msgengine.hw.abi.posted import Target
from msgengine.sw.device import Event
from msgengine.sw.topology import Topology

Place = tuple[Target, int]
"""A kind of block, and which one."""

KINDS = {Target.DISPATCHER: "dispatcher", Target.ENGINE: "engine", Target.NIC: "doorbell"}
"""The names of the tops' designs."""

RESET_EDGES = 5
POLLING_PORT = "m_axi_semaphore"


def straps_by_place(topology: Topology) -> dict[Place, dict[str, int]]:
    """A rank's tops, in the order in which they take their turns within a cycle."""
    return {
        (Target.DISPATCHER, 0): {"engine_count": topology.engines},
        **{(Target.ENGINE, unit): {"engine_id": unit} for unit in range(topology.engines)},
        **{(Target.NIC, unit): {} for unit in range(topology.nics)},
    }


def top_name(rank: int, place: Place) -> str:
    return f"rank {rank} {KINDS[place[0]]} {place[1]}"


def own_latency(topology: Topology, block: Target) -> int | None:
    """A doorbell unit reads only ring entries, and from further away than the other blocks."""
    return topology.cycles(topology.ring_read_ns) if block == Target.NIC else None


def events_of(cycle: int, rank: int, place: Place, port: int) -> Iterator[Event]:
    """One for each valid lane of a top's event port."""
    for lane in Lane:
        word = port >> lane * EVENT.bits
        if EVENT["valid"].get(word):
            fields = EVENT.unpack(word)
            del fields["valid"]
            yield Event(cycle, rank, *place, lane, fields)
