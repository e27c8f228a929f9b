"""One NIC: opens and closes QPs, and hands each answer and packet to the QP it is for."""

from msgengine.hw.abi import link, posted
from msgengine.hw.abi.link import Answer, Command
from msgengine.hw.abi.status import Status
from msgengine.tb.models.transport.connection import Connection, Resources
from msgengine.tb.models.transport.receiver import Receiver
from msgengine.tb.models.transport.sender import Sender
from msgengine.tb.models.transport.wire import (
    PIPELINE_REQUESTS,
    Data,
    Flow,
    Nak,
    Port,
    Reply,
    Request,
)

_FIELDS = [  # those that a NIC reads; every message is unpacked, so the rest would cost time
    (name, posted.REQUEST[name].lsb, posted.REQUEST[name].max)
    for name in ("opcode", "length", "local_addr", "lkey", "remote_addr", "rkey", "imm")
]


class _QueuePair:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.sender = Sender(connection, self.close)
        self.receiver = Receiver(connection, self.close)
        self.open = True
        self.flushed = False  # the doorbell unit has answered CLOSED
        connection.command(Command.OPEN)
        connection.command(Command.REWIND)  # OPEN has no answer; this one's shows that it is done

    def close(self) -> None:
        """Start no more DMA, and flush once the writes under way have landed."""
        if self.open:
            self.open = False
            self.sender.stop()
            self.receiver.stop()
            self.connection.command_after_writes(Command.CLOSE)

    def on_answer(self, answer: Answer, request: int) -> None:
        match answer:
            case Answer.SEND:
                self.sender.on_request(self._unpack(request))
            case Answer.REWOUND:
                self.sender.on_rewound()
            case Answer.RECV:
                self.receiver.on_recv(self._unpack(request))
            case Answer.NO_RECV:
                self.receiver.on_no_recv()
            case Answer.RECV_POSTED:
                self.receiver.on_recv_posted()
            case Answer.FLUSH_WANTED:
                self.close()

    def _unpack(self, word: int) -> Request:
        request = {name: word >> lsb & mask for name, lsb, mask in _FIELDS}
        if saboteur := self.connection.nic.saboteur:
            saboteur.alter(request)
        return request


class Nic:
    def __init__(self, resources: Resources) -> None:
        self.resources = resources
        self.dead = False
        """A dead NIC opens no QP."""
        self._qps: dict[int, _QueuePair] = {}
        self._after_flush: dict[int, Connection] = {}
        self._unconfirmed: set[int] = set()
        resources.port.deliver = self._on_packet

    @property
    def opening(self) -> bool:
        return bool(self._after_flush or self._unconfirmed)

    def connect(self, qp: int, peer: Port, peer_qp: int, epoch: int) -> None:
        if self.dead:
            return
        connection = Connection(self.resources, qp, peer, peer_qp, epoch)
        if not self._qps:
            for _ in range(PIPELINE_REQUESTS):
                connection.command(Command.PULL_SEND)
        old = self._qps.get(qp)
        if old is None or old.flushed:
            self._open(connection)
        else:
            self._after_flush[qp] = connection
            old.close()

    def is_free(self, qp: int) -> bool:
        """Whether that QP has never been connected."""
        return qp not in self._qps

    def close(self, qp: int) -> None:
        self._after_flush.pop(qp, None)
        if qp in self._qps:
            self._qps[qp].close()

    def die(self) -> None:
        """Flush every QP, as a NIC does after a fatal error."""
        self.dead = True
        for qp in self._qps:
            self.close(qp)

    def expect_losses(self) -> None:
        self.resources.port.lossy = True
        for qp in self._qps.values():
            qp.sender.expect_losses()
            qp.receiver.expect_losses()

    def on_answer(self, word: int, request: int) -> None:
        answer, number = Answer(link.ANSWER["answer"].get(word)), link.ANSWER["qp"].get(word)
        qp = self._qps[number]
        if answer in (Answer.REWOUND, Answer.CLOSED):
            self._unconfirmed.discard(number)
        if qp.open:
            qp.on_answer(answer, request)
        elif answer == Answer.SEND:
            qp.connection.command(Command.PULL_SEND)
        elif answer == Answer.CLOSED:
            qp.flushed = True
            if connection := self._after_flush.pop(number, None):
                self._open(connection)

    def _open(self, connection: Connection) -> None:
        self._qps[connection.qp] = _QueuePair(connection)
        self._unconfirmed.add(connection.qp)

    def _on_packet(self, flow: Flow, body: Data | Reply) -> None:
        qp = self._qps.get(flow.target_qp)
        if qp and qp.connection.incoming != flow:
            self.resources.drop(body)
        elif qp and qp.open:
            if isinstance(body, Data):
                qp.receiver.on_data(body)
            else:
                qp.sender.on_reply(body)
        elif isinstance(body, Data):
            self.resources.drop(body)
            closed = Connection(
                self.resources, flow.target_qp, flow.source, flow.source_qp, flow.epoch
            )
            closed.reply(qp.receiver.nak if qp else Nak(0, Status.REMOTE_FAILED))
