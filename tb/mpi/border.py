"""Carries packets, and their payloads, between the NICs of different processes."""

import ctypes
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from msgengine.sw.topology import Topology
from msgengine.tb.models.transport.wire import Data, Flow, Packet, Port, Reply
from msgengine.tb.native.bridge import Kernel
from msgengine.tb.native.exchange import PARCEL


class _Crossing(NamedTuple):
    """A packet, with numbers in the place of ports."""

    arrival: float
    target: int
    source: int
    flow: tuple[int, ...]
    body: Data | Reply
    cycles: float


class Shipment(NamedTuple):
    packets: list[_Crossing]
    payloads: bytearray


class Border:
    """Holds what leaves this process until it is shipped. Call it only between quanta."""

    def __init__(
        self, kernel: Kernel, ports: Sequence[Port], shares: Sequence[range], own: range
    ) -> None:
        self._kernel = kernel
        self._ports = ports
        self._leaving: list[list[_Crossing]] = [[] for _ in shares]
        nics = ports[0].topology.nics
        for share, leaving in zip(shares, self._leaving, strict=True):
            if share != own:
                for port in ports[share.start * nics : share.stop * nics]:
                    port.divert = partial(_hold, leaving)

    def ship(self) -> list[Shipment]:
        """What has left for each process since the last call."""
        shipments = []
        for leaving in self._leaving:
            payloads = bytearray(sum(data.size for data in _with_payloads(leaving)))
            shipments.append(Shipment(leaving.copy(), payloads))
            leaving.clear()
            self._move("export_payloads", shipments[-1])
        return shipments

    def land(self, shipment: Shipment) -> None:
        for data in _with_payloads(shipment.packets):
            data.payload = next(self._kernel.tickets)
        self._move("import_payloads", shipment)
        for arrival, target, source, flow, body, cycles in shipment.packets:
            port = self._ports[target]
            packet = port, Flow(self._ports[source], *flow), body, cycles
            port.timeline.at(arrival, source, port.arrive, packet)

    def _move(self, function: str, shipment: Shipment) -> None:
        packets, payloads = shipment
        if parcels := [PARCEL.pack(data.payload, data.size) for data in _with_payloads(packets)]:
            start = ctypes.byref(ctypes.c_char.from_buffer(payloads))
            self._kernel.call(function, b"".join(parcels), len(parcels), start)


def lookahead(topology: Topology, shares: Sequence[range]) -> int:
    """The fewest cycles in which a packet gets from one process's ranks to another's."""
    splits_a_rack = any(share.start % topology.rack_size for share in shares)
    nics = range(topology.nics) if splits_a_rack else topology.scale_out
    return topology.cycles(min(map(topology.path_ns_of, nics)))


def _hold(leaving: list[_Crossing], arrival: float, packet: Packet) -> None:
    target, flow, body, cycles = packet
    leaving.append(_Crossing(arrival, target.number, flow.source.number, flow[1:], body, cycles))


def _with_payloads(packets: Sequence[_Crossing]) -> list[Data]:
    return [each.body for each in packets if isinstance(each.body, Data) and each.body.size]
