"""Packets, and the switch that carries them.

Every packet of a run passes through here, so these classes are plain and the calls few.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVarTuple

from msgengine.hw.abi.status import Status
from msgengine.sw.topology import Topology
from msgengine.tb.models.timeline import Timeline

_Arguments = TypeVarTuple("_Arguments")

PIPELINE_REQUESTS = 16
"""Requests that a NIC has pulled, or is owed, and has not wholly sent."""

Request = dict[str, int]
"""Fields of a `posted.REQUEST`."""

Payload = Any
"""Bytes that a `Dma` has read, in a form that only it knows."""


class Flow(NamedTuple):
    """One direction of a connection, for one epoch."""

    source: "Port"
    source_qp: int
    target_qp: int
    epoch: int


@dataclass(slots=True)
class Data:
    """Part of a message. Messages are numbered from 0 on each connection.

    `sequence` and `offset` together do the work of RoCE's packet sequence number.
    """

    sequence: int
    request: Request
    offset: int
    size: int
    payload: Payload
    """Meaningless if `size` is 0."""
    attempt: int
    """How often the sender has gone back."""


@dataclass(slots=True)
class Ack:
    """This many messages, and `offset` bytes of the next, are in the receiver's memory.

    The three replies below say that too, so any reply makes up for those that were lost.
    """

    messages: int
    offset: int


@dataclass(slots=True)
class Nak:
    """The message after these has failed."""

    messages: int
    status: Status


@dataclass(slots=True)
class Missed:
    """A later packet of this attempt came first. Send again from here."""

    messages: int
    offset: int
    attempt: int


@dataclass(slots=True)
class NotReady:
    """A message of this attempt found no RECV. After `Ready`, send again from here."""

    messages: int
    offset: int
    attempt: int


@dataclass(slots=True)
class Ready:
    """It is worth sending again."""


Reply = Ack | Nak | Missed | NotReady | Ready

Packet = tuple["Port", Flow, Data | Reply, float]
"""Where it goes, what it belongs to, what it says, and its cycles on a link."""


class Port:
    """One NIC's link, serialised in each direction, and that NIC's view of time.

    The switch between ports buffers without limit, and loses only what `intercept` takes.
    """

    deliver: Callable[[Flow, Data | Reply], None]
    """Called with each packet that has passed the link and the receive pipeline."""

    def __init__(self, topology: Topology, timeline: Timeline, rank: int, nic: int) -> None:
        self.topology = topology
        self.timeline = timeline
        self.rack = topology.rack_of(rank)
        self.number = rank * topology.nics + nic
        self.pipeline = topology.cycles(topology.nic_pipeline_ns)
        self._path = topology.cycles(topology.path_ns_of(nic))
        self._cycles_per_byte = topology.clock_ghz / topology.line_rate_gb_per_s
        self._overhead = topology.packet_overhead_bytes
        self.reply_cycles = topology.ack_bytes * self._cycles_per_byte
        self._egress_free = self._ingress_free = 0.0
        self.divert: Callable[[float, Packet], None] | None = None
        """On a port that another process simulates: takes each packet for it, and its arrival."""
        self.intercept: Callable[[Packet], bool] | None = None
        """Sees each packet that arrives, and returns True if it has disposed of it."""
        self.lossy = False
        """Whether packets to or from here may be lost."""

    @cached_property
    def timeout(self) -> float:
        """Two round trips, and the time between two acknowledgements of a QP on a busy link."""
        topology = self.topology
        memory = topology.cycles(max(topology.hbm_latency_ns, topology.sram_latency_ns))
        packet = self.data_cycles(topology.packet_payload_bytes)
        round_trip = 2 * (self._path + 2 * self.pipeline + memory) + packet + self.reply_cycles
        return 2 * round_trip + PIPELINE_REQUESTS * topology.packets_per_ack * packet

    def at(
        self, time: float, function: Callable[[*_Arguments], object], *arguments: *_Arguments
    ) -> None:
        self.timeline.at(time, self.number, function, *arguments)

    def data_cycles(self, payload_bytes: int) -> float:
        return (payload_bytes + self._overhead) * self._cycles_per_byte

    def send(self, packet: Packet) -> None:
        timeline = self.timeline
        start = timeline.now if timeline.now > self._egress_free else self._egress_free
        self._egress_free = start + packet[3]
        target = packet[0]
        if target.divert:
            target.divert(start + self._path, packet)
        else:
            timeline.at(start + self._path, self.number, target.arrive, packet)

    def arrive(self, packet: Packet) -> None:
        """The first bit is here. A reply overtakes the data that waits in the switch."""
        if self.intercept and self.intercept(packet):
            return
        _, flow, body, cycles = packet
        now = self.timeline.now
        self._ingress_free = (now if now > self._ingress_free else self._ingress_free) + cycles
        end = self._ingress_free if type(body) is Data else now + cycles
        self.timeline.at(end + self.pipeline, self.number, self.deliver, flow, body)

    def receive_in_vain(self, packet: Packet) -> None:
        """A packet whose CRC is wrong takes its time on the link all the same."""
        self._ingress_free = max(self.timeline.now, self._ingress_free) + packet[3]
