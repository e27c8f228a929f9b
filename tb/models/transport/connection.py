"""What the two halves of a QP share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

from msgengine.hw.abi import link
from msgengine.sw.device import Region
from msgengine.tb.models.transport.dma import Dma
from msgengine.tb.models.transport.egress import Egress
from msgengine.tb.models.transport.wire import Data, Flow, Port, Reply, Request


class Saboteur(Protocol):
    """Faults inside a NIC."""

    def alter(self, request: Request) -> None:
        """May change a request that the doorbell unit has just handed over."""

    def fails_dma(self, *, write: bool) -> bool:
        """Whether memory answers this access with an error."""


@dataclass
class Resources:
    """The parts of a NIC that all its QPs use."""

    port: Port
    dma: Dma
    egress: Egress
    regions: Mapping[int, Region]
    to_doorbell: Callable[[int], None]
    placed_bytes: int = 0
    cross_rack_bytes: int = 0
    saboteur: Saboteur | None = None

    def allows(self, key: int, addr: int, length: int, *, remote: bool = False) -> bool:
        """Whether the region of `key` holds these bytes, and lets a peer write them if `remote`."""
        region = self.regions.get(key)
        return (
            region is not None
            and region.addr <= addr <= region.addr + region.length - length
            and (region.remote_write or not remote)
        )

    def drop(self, body: Data | Reply) -> None:
        if isinstance(body, Data) and body.size:
            self.dma.discard(body.payload)


class Connection:
    """One end of a connection, for one epoch."""

    def __init__(self, nic: Resources, qp: int, peer_port: Port, peer_qp: int, epoch: int) -> None:
        self.nic = nic
        self.qp = qp
        self.peer_port = peer_port
        self.outgoing = Flow(nic.port, qp, peer_qp, epoch)
        self.incoming = Flow(peer_port, peer_qp, qp, epoch)
        self.crosses_racks = nic.port.rack != peer_port.rack

    def command(self, command: link.Command, **fields: int) -> None:
        self.nic.to_doorbell(_word(command, self.qp, **fields))

    def command_after_writes(self, command: link.Command, **fields: int) -> None:
        self.nic.dma.writes.then(self.nic.to_doorbell, _word(command, self.qp, **fields))

    def reply(self, reply: Reply) -> None:
        """Replies keep their order, and leave once the data received so far is in memory."""
        packet = self.peer_port, self.outgoing, reply, self.nic.port.reply_cycles
        self.nic.dma.writes.then(self.nic.egress.reply, packet)


@lru_cache(maxsize=1 << 14)
def _word(command: link.Command, qp: int, **fields: int) -> int:
    """A run gives the same few commands again and again."""
    return link.COMMAND.pack(command=command, qp=qp, **fields)
