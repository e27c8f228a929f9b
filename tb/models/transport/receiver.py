"""The receiving half of a QP."""

from collections import deque
from collections.abc import Callable

from msgengine.hw.abi.link import Command
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import Opcode
from msgengine.tb.models.transport.connection import Connection
from msgengine.tb.models.transport.retry import RetryTimer
from msgengine.tb.models.transport.wire import Ack, Data, Missed, Nak, NotReady, Ready, Request

_SEND = int(Opcode.SEND)


class Receiver:
    """Places packets in order, and drops any but the one that it expects.

    A duplicate is acknowledged again, and a gap is reported once for each attempt of the sender.
    Packets wait here only while the doorbell unit is being asked for a RECV.

    A parked sender has no timer, so this end repeats `Ready` until the message comes.
    """

    def __init__(self, connection: Connection, close: Callable[[], None]) -> None:
        self._connection = connection
        self._nic = connection.nic
        self._close = close
        self._packets_per_ack = connection.nic.port.topology.packets_per_ack
        self._waiting: deque[Data] = deque()
        self._sequence = self._offset = 0  # of the packet expected
        self._since_ack = 0
        self._pulling = False
        self._buffer: Request | None = None  # the RECV of the SEND under way
        self._placed: Request | None = None  # a WRITE_IMM that lacks only its RECV
        self._peer_parked = self._invited = False
        self._pulled_for = self._turned_back = -1  # attempts of the sender
        self._failure = Status.REMOTE_FAILED
        self._timer = RetryTimer(connection.nic.port, self._on_timeout)
        self._giving_up = False

    @property
    def nak(self) -> Nak:
        """The answer to any packet, once the QP is closed."""
        return Nak(self._sequence, self._failure)

    def on_data(self, data: Data) -> None:
        self._waiting.append(data)
        self._work()

    def on_recv(self, recv: Request) -> None:
        self._pulling = False
        if self._giving_up:
            self._fail(Status.REMOTE_FAILED, Status.RETRY_EXCEEDED)
        elif write := self._placed:
            self._placed = None
            self._connection.command_after_writes(
                Command.COMPLETE_RECV, length=write["length"], has_imm=1, imm=write["imm"]
            )
            self._end_message()
        else:
            self._buffer = recv
        self._work()

    def on_no_recv(self) -> None:
        self._pulling = False
        self._placed = None
        self._drop_waiting()
        self._peer_parked = True
        self._turned_back = self._pulled_for
        # What a WRITE_IMM has placed is not sent again: a WAIT may have consumed it by then.
        self._connection.reply(NotReady(self._sequence, self._offset, self._pulled_for))

    def on_recv_posted(self) -> None:
        if self._peer_parked:
            self._peer_parked = False
            self._invite()

    def expect_losses(self) -> None:
        if self._invited:
            self._timer.start()

    def stop(self) -> None:
        """Leave no peer waiting. A parked one sends again, and so finds this end closed."""
        self.on_recv_posted()
        self._invited = self._timer.running = False
        if self._waiting or self._placed:
            self._connection.reply(self.nak)
        self._drop_waiting()

    def _invite(self) -> None:
        self._invited = True
        self._connection.reply(Ready())
        self._timer.start()

    def _on_timeout(self) -> None:
        if self._timer.may_retry():
            self._invite()
        else:
            self._giving_up = True
            self._pull(self._pulled_for)

    def _drop_waiting(self) -> None:
        while self._waiting:
            self._nic.drop(self._waiting.popleft())

    def _work(self) -> None:
        waiting = self._waiting
        while waiting and not self._pulling:
            data = waiting[0]
            if data.offset != self._offset or data.sequence != self._sequence:
                self._reject(waiting.popleft())
            elif data.request["opcode"] != _SEND:
                self._take_write(waiting.popleft())
            elif self._buffer:
                self._take_send(waiting.popleft(), self._buffer)
            else:
                self._pull(data.attempt)

    def _reject(self, data: Data) -> None:
        self._nic.drop(data)
        if (data.sequence, data.offset) < (self._sequence, self._offset):
            self._acknowledge()
        elif data.attempt > self._turned_back:
            self._turned_back = data.attempt
            self._connection.reply(Missed(self._sequence, self._offset, data.attempt))

    def _pull(self, attempt: int) -> None:
        self._pulling = True
        self._pulled_for = attempt
        if self._invited:
            self._invited = self._timer.running = False
            self._timer.note_progress()
        self._connection.command(Command.PULL_RECV)

    def _take_send(self, data: Data, recv: Request) -> None:
        addr, room, length = recv["local_addr"], recv["length"], data.request["length"]
        nic = self._nic
        if length > room:
            self._refuse(data, Status.REMOTE_LENGTH, Status.LOCAL_LENGTH)
        elif length and not nic.allows(recv["lkey"], addr, room):
            self._refuse(data, Status.REMOTE_FAILED, Status.LOCAL_ACCESS)
        elif nic.saboteur and data.size and nic.saboteur.fails_dma(write=True):
            self._refuse(data, Status.REMOTE_FAILED, Status.WRITE_ERROR)
        elif self._place(addr, data, length):
            self._buffer = None
            self._connection.command_after_writes(Command.COMPLETE_RECV, length=length)
            self._end_message()

    def _take_write(self, data: Data) -> None:
        write, nic = data.request, self._nic
        addr, length = write["remote_addr"], write["length"]
        if data.size and not nic.allows(write["rkey"], addr, length, remote=True):
            self._refuse(data, Status.REMOTE_ACCESS)
        elif nic.saboteur and data.size and nic.saboteur.fails_dma(write=True):
            self._refuse(data, Status.REMOTE_MEMORY)
        elif self._place(addr, data, length):
            if write["opcode"] == Opcode.WRITE_IMM:
                self._placed = write
                self._pull(data.attempt)
            else:
                self._end_message()

    def _place(self, addr: int, data: Data, length: int) -> bool:
        """Write a packet of a message of `length` bytes at `addr`. True if it is the last."""
        if size := data.size:
            nic = self._nic
            nic.dma.write(addr + data.offset, size, data.payload)
            nic.placed_bytes += size
            if self._connection.crosses_racks:
                nic.cross_rack_bytes += size
            self._offset += size
        self._since_ack += 1
        last = self._offset == length
        if self._since_ack >= self._packets_per_ack and not last:
            self._acknowledge()
        return last

    def _end_message(self) -> None:
        self._sequence += 1
        self._offset = 0
        self._acknowledge()

    def _acknowledge(self) -> None:
        self._since_ack = 0
        self._connection.reply(Ack(self._sequence, self._offset))

    def _refuse(self, data: Data, for_peer: Status, for_recv: Status | None = None) -> None:
        self._nic.drop(data)
        self._fail(for_peer, for_recv)

    def _fail(self, for_peer: Status, for_recv: Status | None) -> None:
        if for_recv is not None:
            self._connection.command_after_writes(Command.COMPLETE_RECV, status=for_recv)
        self._failure = for_peer
        self._connection.reply(self.nak)
        self._close()
