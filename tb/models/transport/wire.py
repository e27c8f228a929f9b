"""Packets, and the switch that carries them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVarTuple

from msgengine.hw.abi.status import Status
from msgengine.sw.device import Endpoint
from msgengine.sw.topology import Topology
from msgengine.tb.models.timeline import Timeline

_Arguments = TypeVarTuple("_Arguments")

Request = dict[str, int]
"""The fields of a `posted.REQUEST`."""


@dataclass(frozen=True, slots=True)
class Data:
    """Part of a message. Messages are numbered from 0 on each connection."""

    sequence: int
    request: Request
    offset: int
    payload: bytes

    @property
    def last(self) -> bool:
        return self.offset + len(self.payload) == self.request["length"]


@dataclass(frozen=True, slots=True)
class Ack:
    """This many messages are wholly in the receiver's memory."""

    messages: int


@dataclass(frozen=True, slots=True)
class Nak:
    """The oldest unacknowledged message has failed."""

    status: Status


@dataclass(frozen=True, slots=True)
class NotReady:
    """The oldest unacknowledged message found no RECV. After `Ready`, send it from `offset`."""

    offset: int


@dataclass(frozen=True, slots=True)
class Ready:
    """It is worth sending again."""


Reply = Ack | Nak | NotReady | Ready


@dataclass(frozen=True, slots=True)
class Packet:
    source: Endpoint
    target: Endpoint
    epoch: int
    body: Data | Reply


class Switch:
    """Joins any port to any other. It buffers without limit and loses nothing."""

    def __init__(self, topology: Topology, timeline: Timeline) -> None:
        self.topology = topology
        self.timeline = timeline
        self._ports: dict[tuple[int, int], Port] = {}
        self._paths = [topology.cycles(topology.path_ns_of(nic)) for nic in range(topology.nics)]

    def port(self, rank: int, nic: int) -> "Port":
        self._ports[rank, nic] = Port(self, rank * self.topology.nics + nic)
        return self._ports[rank, nic]

    def carry(self, origin: "Port", packet: Packet, start: float) -> None:
        """Take a packet whose first bit leaves `origin` at `start`."""
        target = self._ports[packet.target.rank, packet.target.nic]
        origin.at(start + self._paths[packet.target.nic], target.arrive, packet)


class Port:
    """One NIC's link, serialised in each direction, and that NIC's view of time."""

    deliver: Callable[[Packet], None]
    """Called with each packet that has passed the link and the receive pipeline."""

    def __init__(self, switch: Switch, number: int) -> None:
        self.number = number
        self._switch = switch
        self._topology = topology = switch.topology
        self._timeline = switch.timeline
        self.pipeline = topology.cycles(topology.nic_pipeline_ns)
        self._cycles_per_byte = topology.clock_ghz / topology.line_rate_gb_per_s
        self._egress_free = self._ingress_free = 0.0

    @property
    def now(self) -> float:
        return self._timeline.now

    def at(
        self, time: float, function: Callable[[*_Arguments], object], *arguments: *_Arguments
    ) -> None:
        self._timeline.at(time, self.number, function, *arguments)

    def duration(self, payload_bytes: int | None) -> float:
        """Cycles on the link for a data packet, or for a reply if None."""
        if payload_bytes is None:
            return self._topology.ack_bytes * self._cycles_per_byte
        return (payload_bytes + self._topology.packet_overhead_bytes) * self._cycles_per_byte

    def send(self, packet: Packet) -> None:
        start = max(self.now, self._egress_free)
        self._egress_free = start + self._duration_of(packet)
        self._switch.carry(self, packet, start)

    def arrive(self, packet: Packet) -> None:
        """The first bit is here. A reply overtakes the data that waits in the switch."""
        duration = self._duration_of(packet)
        self._ingress_free = max(self.now, self._ingress_free) + duration
        end = self._ingress_free if isinstance(packet.body, Data) else self.now + duration
        self.at(end + self.pipeline, self.deliver, packet)

    def _duration_of(self, packet: Packet) -> float:
        return self.duration(len(packet.body.payload) if isinstance(packet.body, Data) else None)
