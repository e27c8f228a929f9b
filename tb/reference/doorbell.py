"""A doorbell unit: the queues of one NIC, behind the link of `hw.abi.link`."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from msgengine.hw.abi.link import ANSWER, COMMAND, Answer, Command
from msgengine.hw.abi.posted import ADDRESS, COMPLETION, REQUEST, Kind
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import RDMA_OPCODES, Opcode
from msgengine.hw.config import FULL, Config


@dataclass
class _Queue:
    taken: deque[int] = field(default_factory=deque)
    waiting: deque[int] = field(default_factory=deque)

    def take(self) -> int:
        self.taken.append(self.waiting.popleft())
        return self.taken[-1]


@dataclass
class _Qp:
    sends: _Queue = field(default_factory=_Queue)
    recvs: _Queue = field(default_factory=_Queue)
    held: bool = False
    recv_wanted: bool = False


class Doorbell:
    """Takes posted writes and link commands, as integers, and reacts at once.

    It calls `answer(tuser, tdata)` for each link answer and `post(address, message)` for each
    completion. Neither may call back into the unit. The store has no limit, since the windows of
    all engines together cannot fill the real one.
    """

    def __init__(
        self,
        answer: Callable[[int, int], None],
        post: Callable[[int, int], None],
        config: Config = FULL,
    ) -> None:
        self._send_answer = answer
        self._post = post
        self._config = config
        self._open: dict[int, _Qp] = {}
        self._turns: dict[int, _Qp] = {}
        self._pulls = 0
        self.counters = dict.fromkeys(
            ("requests", "completions", "errors", "sent_bytes", "received_bytes", "no_recv"), 0
        )

    def write(self, address: int, message: int) -> None:
        """A posted REQUEST or FLUSH."""
        kind, number = ADDRESS["kind"].get(address), ADDRESS["queue"].get(address)
        if kind == Kind.FLUSH and number in self._open:
            self._answer(Answer.FLUSH_WANTED, number)
        elif kind == Kind.REQUEST:
            self._store(number, message)

    def command(self, word: int) -> None:
        """A link COMMAND."""
        fields = COMMAND.unpack(word)
        number = fields["qp"]
        if fields["command"] == Command.PULL_SEND:
            self._pulls += 1
        elif number in self._open:
            self._command_open(number, self._open[number], fields)
        elif number < self._config.qps_per_nic:
            self._command_closed(number, fields["command"])
        self._hand_over_sends()

    def refuse(self, request: int, status: Status) -> None:
        """A request that was lost on its way through a ring."""
        self.counters["requests"] += 1
        self._complete(request, status)

    def _store(self, number: int, request: int) -> None:
        self.counters["requests"] += 1
        qp = self._open.get(number)
        if REQUEST["opcode"].get(request) not in RDMA_OPCODES:
            self._complete(request, Status.BAD_OPCODE)
        elif number >= self._config.qps_per_nic:
            self._complete(request, Status.BAD_QP)
        elif qp is None:
            self._complete(request, Status.QP_CLOSED)
        elif REQUEST["opcode"].get(request) == Opcode.RECV:
            qp.recvs.waiting.append(request)
            if qp.recv_wanted:
                qp.recv_wanted = False
                self._answer(Answer.RECV_POSTED, number)
        else:
            qp.sends.waiting.append(request)
            self._line_up(number, qp)
            self._hand_over_sends()

    def _command_closed(self, number: int, command: int) -> None:
        match command:
            case Command.OPEN:
                self._open[number] = _Qp()
            case Command.CLOSE:
                self._answer(Answer.CLOSED, number)
            case Command.REWIND:
                self._answer(Answer.REWOUND, number)
            case Command.PULL_RECV:
                self._no_recv(number)

    def _command_open(self, number: int, qp: _Qp, fields: dict[str, int]) -> None:
        status = Status(fields["status"])
        match fields["command"]:
            case Command.CLOSE:
                self._close(number)
                return
            case Command.RESUME:
                qp.held = False
            case Command.REWIND:
                qp.held = True
                qp.sends = _Queue(waiting=qp.sends.taken + qp.sends.waiting)
                self._answer(Answer.REWOUND, number)
            case Command.PULL_RECV if qp.recvs.waiting:
                self._answer(Answer.RECV, number, qp.recvs.take())
            case Command.PULL_RECV:
                qp.recv_wanted = True
                self._no_recv(number)
            case Command.COMPLETE_SEND if qp.sends.taken:
                self._complete(qp.sends.taken.popleft(), status, fields["length"])
            case Command.COMPLETE_RECV if qp.recvs.taken:
                immediate = {"has_imm": fields["has_imm"], "imm": fields["imm"]}
                self._complete(qp.recvs.taken.popleft(), status, fields["length"], **immediate)
        self._line_up(number, qp)

    def _close(self, number: int) -> None:
        qp = self._open.pop(number)
        self._turns.pop(number, None)
        for queue in (qp.sends, qp.recvs):
            for request in (*queue.taken, *queue.waiting):
                self._complete(request, Status.FLUSHED)
        self._answer(Answer.CLOSED, number)

    def _line_up(self, number: int, qp: _Qp) -> None:
        if qp.sends.waiting and not qp.held:
            self._turns.setdefault(number, qp)
        else:
            self._turns.pop(number, None)

    def _hand_over_sends(self) -> None:
        while self._pulls and self._turns:
            number = next(iter(self._turns))
            qp = self._turns.pop(number)
            qp.held = True
            self._pulls -= 1
            self._answer(Answer.SEND, number, qp.sends.take())

    def _no_recv(self, number: int) -> None:
        self.counters["no_recv"] += 1
        self._answer(Answer.NO_RECV, number)

    def _answer(self, answer: Answer, number: int, request: int = 0) -> None:
        self._send_answer(ANSWER.pack(answer=answer, qp=number), request)

    def _complete(self, request: int, status: Status, length: int = 0, **immediate: int) -> None:
        opcode, tag = REQUEST["opcode"].get(request), REQUEST["tag"].get(request)
        length = length if status == Status.OK else 0
        self.counters["completions"] += 1
        self.counters["errors"] += status != Status.OK
        self.counters["received_bytes" if opcode == Opcode.RECV else "sent_bytes"] += length
        self._post(
            REQUEST["reply_to"].get(request),
            COMPLETION.pack(status=status, opcode=opcode, tag=tag, length=length, **immediate),
        )
