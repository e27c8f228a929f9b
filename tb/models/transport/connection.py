"""What the two halves of a QP share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from msgengine.hw.abi import link
from msgengine.sw.device import Endpoint
from msgengine.sw.topology import Topology
from msgengine.tb.models.transport.dma import Dma
from msgengine.tb.models.transport.egress import Egress
from msgengine.tb.models.transport.wire import Data, Packet, Port, Reply


@dataclass(frozen=True)
class Resources:
    """The parts of a NIC that all its QPs use."""

    topology: Topology
    port: Port
    dma: Dma
    egress: Egress
    to_doorbell: Callable[[int], None]


@dataclass(frozen=True)
class Connection:
    """One end of a connection, for one epoch."""

    nic: Resources
    end: Endpoint
    peer: Endpoint
    epoch: int

    def command(self, command: link.Command, **fields: int) -> None:
        self.nic.to_doorbell(link.COMMAND.pack(command=command, qp=self.end.qp, **fields))

    def command_after_writes(self, command: link.Command, **fields: int) -> None:
        self.nic.dma.after_writes(partial(self.command, command, **fields))

    def send(self, data: Data) -> None:
        self.nic.port.send(Packet(self.end, self.peer, self.epoch, data))

    def reply(self, reply: Reply) -> None:
        """Replies keep their order, and leave once the data received so far is in memory."""
        packet = Packet(self.end, self.peer, self.epoch, reply)
        self.nic.dma.after_writes(partial(self.nic.egress.reply, packet))
