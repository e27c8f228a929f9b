"""What a simulator sees of the transport."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from msgengine.hw.config import FULL
from msgengine.sw.device import Endpoint, Region
from msgengine.sw.errors import UsageError
from msgengine.sw.topology import Topology
from msgengine.tb.models.memory import Memory, require_in_memory
from msgengine.tb.models.timeline import Timeline
from msgengine.tb.models.transport.connection import Resources
from msgengine.tb.models.transport.dma import Dma, LocalDma
from msgengine.tb.models.transport.egress import Egress
from msgengine.tb.models.transport.nic import Nic
from msgengine.tb.models.transport.wire import Port


class Transport:
    """All NICs of a cluster, over one memory a rank. The package's docstring shows its use.

    A memory that is kept elsewhere is given as a function that makes a NIC's way to it.
    """

    def __init__(
        self,
        topology: Topology,
        memories: Sequence[Memory | Callable[[Port], Dma]],
        on_command: Callable[[int, int, int, int], None],
    ) -> None:
        self.lookahead = topology.cycles(topology.nic_pipeline_ns)
        self._topology = topology
        self._on_command = on_command
        self._timeline = Timeline()
        self._regions: list[dict[int, Region]] = [{} for _ in memories]
        self._nics: dict[tuple[int, int], Nic] = {}
        self._lives = [0] * len(memories)  # how often each rank has been reset
        self._fences = 0  # NICs whose writes must land before the transport is `settled`
        for rank, memory in enumerate(memories):
            for nic in range(topology.nics):
                port = Port(topology, self._timeline, rank, nic)
                dma = LocalDma(memory, port) if isinstance(memory, Memory) else memory(port)
                regions, to_doorbell = self._regions[rank], partial(self._command, rank, nic, 0)
                resources = Resources(port, dma, Egress(port), regions, to_doorbell)
                self._nics[rank, nic] = Nic(resources)
        self.ports = [nic.resources.port for nic in self._nics.values()]
        """By `Port.number`."""

    @property
    def next_cycle(self) -> int | None:
        """When something next happens, or None if nothing will until an answer comes."""
        return self._timeline.next_cycle

    @property
    def settled(self) -> bool:
        """Whether `connect` and `remove_region` have taken effect."""
        return not (self._fences or any(nic.opening for nic in self._nics.values()))

    @property
    def payload_bytes(self) -> int:
        """Bytes that have been given to memory so far."""
        return sum(nic.resources.placed_bytes for nic in self._nics.values())

    @property
    def cross_rack_bytes(self) -> int:
        """Those of `payload_bytes` that came from another rack."""
        return sum(nic.resources.cross_rack_bytes for nic in self._nics.values())

    def run_until(self, cycle: int) -> None:
        """Do all that happens up to and including `cycle`."""
        self._timeline.run_until(cycle)

    def answer(self, cycle: int, rank: int, nic: int, answer: int, request: int = 0) -> None:
        """Take the `link.ANSWER` and `posted.REQUEST` words that a doorbell gave in `cycle`."""
        target = self._nics[rank, nic]
        # Ahead of the NICs' own calls, whenever it was given.
        source = -1 - target.resources.port.number
        self._timeline.at(cycle + self.lookahead, source, target.on_answer, answer, request)

    def add_region(self, rank: int, region: Region) -> None:
        require_in_memory(region.addr, region.length)
        self._regions[rank][region.key] = region

    def remove_region(self, rank: int, key: int) -> bool:
        """True if writes that have passed the key's check may still land, until `settled`."""
        self._regions[rank].pop(key, None)
        lanes = [self._nics[rank, nic].resources.dma.writes for nic in range(self._topology.nics)]
        busy = [writes for writes in lanes if writes.under_way]
        for writes in busy:
            self._fences += 1
            writes.then(self._lift_fence, None)
        return bool(busy)

    def nic(self, rank: int, nic: int) -> Nic:
        """For faults. `reset` puts another in its place."""
        return self._nics[rank, nic]

    def reset(self, rank: int) -> None:
        """The rank's doorbell units have been reset, and its NICs forget their QPs too."""
        self._lives[rank] += 1
        for nic in range(self._topology.nics):
            old = self._nics[rank, nic]
            to_doorbell = partial(self._command, rank, nic, self._lives[rank])
            self._nics[rank, nic] = new = Nic(replace(old.resources, to_doorbell=to_doorbell))
            new.dead = old.dead
            old.die()

    def connect(self, end: Endpoint, peer: Endpoint, epoch: int) -> None:
        """Flush `end` if it is open, and open it towards `peer`."""
        for each in (end, peer):
            if (each.rank, each.nic) not in self._nics or not 0 <= each.qp < FULL.qps_per_nic:
                raise UsageError(
                    f"there is no QP {each.qp} on NIC {each.nic} of rank {each.rank}: the cluster "
                    f"has {self._topology.ranks} ranks, each with {self._topology.nics} NICs of "
                    f"{FULL.qps_per_nic} QPs"
                )
        if self._network(end) != self._network(peer):
            raise UsageError(
                f"NIC {end.nic} of rank {end.rank} is on {self._network(end)}, and cannot reach "
                f"NIC {peer.nic} of rank {peer.rank}, which is on {self._network(peer)}"
            )
        peer_port = self._nics[peer.rank, peer.nic].resources.port
        self._nics[end.rank, end.nic].connect(end.qp, peer_port, peer.qp, epoch)

    def _network(self, end: Endpoint) -> str:
        if end.nic in self._topology.scale_out:
            return "the scale-out network"
        return f"the scale-up network of rack {self._topology.rack_of(end.rank)}"

    def _lift_fence(self, _: None) -> None:
        self._fences -= 1

    def _command(self, rank: int, nic: int, life: int, command: int) -> None:
        if life == self._lives[rank]:
            self._on_command(math.ceil(self._timeline.now), rank, nic, command)
