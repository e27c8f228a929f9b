"""The sending half of a QP."""

from collections import deque
from collections.abc import Callable

from msgengine.hw.abi.link import Command
from msgengine.hw.abi.status import Status
from msgengine.tb.models.transport.connection import Connection
from msgengine.tb.models.transport.wire import Ack, Data, Nak, NotReady, Ready, Reply, Request


class Sender:
    """Cuts requests into packets, and completes them as the peer acknowledges them.

    It resumes the doorbell's queue when a request starts to be sent. So it holds two at most, and
    the next is here in time if this one takes longer than the trip to the doorbell.

    A new sender awaits a REWOUND, as if it had just been parked.
    """

    def __init__(self, connection: Connection, close: Callable[[], None]) -> None:
        self._connection = connection
        self._nic = connection.nic
        self._close = close
        self._most_bytes = connection.nic.port.topology.packet_payload_bytes
        self._unsent: deque[Request] = deque()  # each holds one PULL_SEND
        self._offset = 0  # within the first of those
        self._unacknowledged: deque[int] = deque()  # the lengths of requests wholly sent
        self._acknowledged = 0
        self._refused = False  # the first unsent request has a bad lkey
        self._rewinding = True
        self._parked = False

    def on_request(self, request: Request) -> None:
        if self._rewinding:
            self._connection.command(Command.PULL_SEND)
            return
        self._unsent.append(request)
        if len(self._unsent) == 1:
            self._connection.command(Command.RESUME)
            self._nic.egress.join(self._start_packet)

    def on_rewound(self) -> None:
        self._rewinding = False
        self._resume_if_free()

    def on_reply(self, reply: Reply) -> None:
        match reply:
            case Ack(messages):
                while self._unacknowledged and self._acknowledged < messages:
                    self._acknowledged += 1
                    length = self._unacknowledged.popleft()
                    self._connection.command(Command.COMPLETE_SEND, length=length)
                self._report_refusal()
            case Nak(status):
                if self._unacknowledged or self._unsent:
                    self._fail(status)
            case NotReady(offset):
                self._connection.command(Command.REWIND)
                self.stop()
                self._offset = offset
                self._rewinding = self._parked = True
            case Ready():
                self._parked = False
                self._resume_if_free()

    def stop(self) -> None:
        """Forget every request, which the doorbell unit is about to rewind or flush."""
        for _ in self._unsent:
            self._connection.command(Command.PULL_SEND)
        self._unsent.clear()
        self._unacknowledged.clear()
        self._refused = False

    def _resume_if_free(self) -> None:
        if not (self._rewinding or self._parked):
            self._connection.command(Command.RESUME)

    def _start_packet(self) -> float | None:
        if not self._unsent or self._refused:
            return None
        request, offset, nic = self._unsent[0], self._offset, self._nic
        addr, length = request["local_addr"], request["length"]
        size = min(length - offset, self._most_bytes)
        if size and not nic.allows(request["lkey"], addr, length):
            self._refused = True
            self._report_refusal()
            return None
        sequence = self._acknowledged + len(self._unacknowledged)
        data = Data(sequence, request, offset, size, size and nic.dma.read(addr + offset, size))
        connection, cycles = self._connection, nic.port.data_cycles(size)
        nic.dma.reads.then(nic.port.send, (connection.peer_port, connection.outgoing, data, cycles))
        self._offset += size
        if self._offset == length:
            self._next_request()
        return cycles

    def _next_request(self) -> None:
        self._unacknowledged.append(self._unsent.popleft()["length"])
        self._offset = 0
        self._connection.command(Command.PULL_SEND)
        if self._unsent:
            self._connection.command(Command.RESUME)

    def _report_refusal(self) -> None:
        """Completions are in order, so the error waits for the requests before it."""
        if self._refused and not self._unacknowledged:
            self._fail(Status.LOCAL_ACCESS)

    def _fail(self, status: Status) -> None:
        self._connection.command(Command.COMPLETE_SEND, status=status)
        self._close()
