"""The sending half of a QP."""

from collections import deque
from collections.abc import Callable

from msgengine.hw.abi.link import Command
from msgengine.hw.abi.status import Status
from msgengine.tb.models.transport.connection import Connection
from msgengine.tb.models.transport.retry import RetryTimer
from msgengine.tb.models.transport.wire import (
    Ack,
    Data,
    Missed,
    Nak,
    NotReady,
    Ready,
    Reply,
    Request,
)


class Sender:
    """Cuts requests into packets, and completes them as the peer acknowledges them.

    It resumes the doorbell's queue when a request starts to be sent. So it holds two at most, and
    the next is here in time if this one takes longer than the trip to the doorbell.

    It keeps no copy of what it has sent. To send again, it rewinds the doorbell's queue and goes
    on from the last place that the peer has confirmed. A new sender awaits a REWOUND too.
    """

    def __init__(self, connection: Connection, close: Callable[[], None]) -> None:
        self._connection = connection
        self._nic = connection.nic
        self._close = close
        self._most_bytes = connection.nic.port.topology.packet_payload_bytes
        self._unsent: deque[Request] = deque()  # each holds one PULL_SEND
        self._offset = 0  # within the first of those
        self._unacknowledged: deque[int] = deque()  # the lengths of requests wholly sent
        self._completed = 0
        self._confirmed = 0, 0  # messages and bytes; after going back, it may be ahead of us
        self._attempt = 0
        self._refusal: Status | None = None  # why the first unsent request cannot be read
        self._rewinding = True
        self._parked = False
        self._timer = RetryTimer(connection.nic.port, self._retry)

    def on_request(self, request: Request) -> None:
        command = self._connection.command
        if self._rewinding:
            command(Command.PULL_SEND)
            return
        if self._unsent:
            self._unsent.append(request)
            return
        command(Command.RESUME)
        if not self._unacknowledged:
            messages, self._offset = self._confirmed
            if self._completed < messages:
                self._completed += 1
                command(Command.COMPLETE_SEND, length=request["length"])
                command(Command.PULL_SEND)
                return
        self._unsent.append(request)
        self._nic.egress.join(self._start_packet)
        if self._nic.port.lossy:
            self._timer.start()

    def on_rewound(self) -> None:
        self._rewinding = False
        self._resume_if_free()

    def on_reply(self, reply: Reply) -> None:
        match reply:
            case Ack(messages, offset):
                self._confirm(messages, offset)
                if self._attempt:
                    self._catch_up()
                if self._refusal:
                    self._report_refusal()
            case Nak(messages, status):
                self._confirm(messages, 0)
                if self._completed < messages:
                    self._catch_up()
                elif self._unacknowledged or self._unsent:
                    self._fail(status)
            case Missed(messages, offset, attempt) if attempt == self._attempt:
                self._confirm(messages, offset)
                self._retry()
            case NotReady(messages, offset, attempt) if attempt == self._attempt:
                self._confirm(messages, offset)
                self._timer.note_progress()
                self._go_back()
                self._parked = True
            case Ready() if self._parked:
                self._parked = False
                self._resume_if_free()

    def expect_losses(self) -> None:
        if self._unsent or self._unacknowledged:
            self._timer.start()

    def stop(self) -> None:
        """Forget every request, which the doorbell unit is about to rewind or flush."""
        for _ in self._unsent:
            self._connection.command(Command.PULL_SEND)
        self._unsent.clear()
        self._unacknowledged.clear()
        self._refusal = None
        self._timer.running = False

    def _confirm(self, messages: int, offset: int) -> None:
        unacknowledged = self._unacknowledged
        while unacknowledged and self._completed < messages:
            self._completed += 1
            self._connection.command(Command.COMPLETE_SEND, length=unacknowledged.popleft())
        if (messages, offset) > self._confirmed:
            self._confirmed = messages, offset
            if not (unacknowledged or self._unsent):
                self._timer.running = False
            self._timer.note_progress()

    def _retry(self) -> None:
        if not (self._unacknowledged or self._unsent):
            return
        if self._timer.may_retry():
            self._go_back()
        else:
            self._fail(Status.RETRY_EXCEEDED)

    def _catch_up(self) -> None:
        """Stop sending again what has arrived after all."""
        place = self._completed + len(self._unacknowledged), self._offset
        if self._unsent and place < self._confirmed:
            self._go_back()

    def _go_back(self) -> None:
        self._connection.command(Command.REWIND)
        self.stop()
        self._rewinding = True
        self._attempt += 1

    def _resume_if_free(self) -> None:
        if not (self._rewinding or self._parked):
            self._connection.command(Command.RESUME)

    def _start_packet(self) -> float | None:
        if not self._unsent or self._refusal:
            return None
        request, offset, nic = self._unsent[0], self._offset, self._nic
        addr, length = request["local_addr"], request["length"]
        size = min(length - offset, self._most_bytes)
        if size and not nic.allows(request["lkey"], addr, length):
            self._refusal = Status.LOCAL_ACCESS
        elif nic.saboteur and size and nic.saboteur.fails_dma(write=False):
            self._refusal = Status.READ_ERROR
        if self._refusal:
            self._report_refusal()
            return None
        sequence = self._completed + len(self._unacknowledged)
        payload = size and nic.dma.read(addr + offset, size)
        data = Data(sequence, request, offset, size, payload, self._attempt)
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
        if self._refusal and not self._unacknowledged:
            self._fail(self._refusal)

    def _fail(self, status: Status) -> None:
        self._connection.command(Command.COMPLETE_SEND, status=status)
        self._close()
