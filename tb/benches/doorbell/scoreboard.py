"""Judges a doorbell unit by its ports alone.

Posted writes keep their order and so do link commands, but `hw.abi.link` lets the two interleave
freely, with sends handed over in between. So the scoreboard searches for the interleavings that
explain exactly the answers and completions that were seen, and keeps every state they end in.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgengine.hw.abi.link import ANSWER, COMMAND, Answer, Command
from msgengine.hw.abi.posted import ADDRESS, COMPLETION, REQUEST, Kind, Target
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import RDMA_OPCODES, Opcode

Transfer = tuple[int, int]
"""An address or a link answer, and the data that goes with it."""


class Qp(NamedTuple):
    open: bool = False
    held: bool = False
    recv_wanted: bool = False
    sends: tuple[int, ...] = ()
    sends_taken: int = 0
    recvs: tuple[int, ...] = ()
    recvs_taken: int = 0


class State(NamedTuple):
    qps: tuple[Qp, ...]
    owed: int = 0
    dropped: int = 0


class Step(NamedTuple):
    """What one input does to one QP."""

    qp: Qp
    answers: tuple[Transfer, ...] = ()
    completions: tuple[Transfer, ...] = ()
    owed: int = 0
    dropped: int = 0


def answer(code: Answer, number: int, request: int = 0) -> Transfer:
    return ANSWER.pack(answer=code, qp=number), request


def completion(request: int, status: int = Status.OK, **result: int) -> Transfer:
    fields = REQUEST.unpack(request)
    message = COMPLETION.pack(status=status, opcode=fields["opcode"], tag=fields["tag"], **result)
    return fields["reply_to"], message


def _write(qp: Qp, exists: bool, address: dict[str, int], message: int) -> Step:
    number, kind = address["queue"], address["kind"] if address["target"] == Target.NIC else None
    if kind == Kind.FLUSH and exists:
        return Step(qp, (answer(Answer.FLUSH_WANTED, number),) * qp.open)
    if kind != Kind.REQUEST:
        return Step(qp, dropped=1)
    opcode = REQUEST["opcode"].get(message)
    for fine, status in (
        (opcode in RDMA_OPCODES, Status.BAD_OPCODE),
        (exists, Status.BAD_QP),
        (qp.open, Status.QP_CLOSED),
    ):
        if not fine:
            return Step(qp, completions=(completion(message, status),))
    request = message & ~REQUEST.reserved_mask
    if opcode != Opcode.RECV:
        return Step(qp._replace(sends=(*qp.sends, request)))
    after = qp._replace(recvs=(*qp.recvs, request), recv_wanted=False)
    return Step(after, (answer(Answer.RECV_POSTED, number),) * qp.recv_wanted)


def _command(qp: Qp, exists: bool, fields: dict[str, int], owed: int) -> Step:
    number, status = fields["qp"], fields["status"]
    length = fields["length"] if status == Status.OK else 0
    match fields["command"]:
        case Command.OPEN if exists and not qp.open:
            return Step(Qp(open=True))
        case Command.CLOSE:
            flushed = tuple(completion(each, Status.FLUSHED) for each in qp.sends + qp.recvs)
            return Step(Qp(), (answer(Answer.CLOSED, number),), flushed)
        case Command.PULL_SEND if owed < 255:
            return Step(qp, owed=1)
        case Command.RESUME if qp.held:
            return Step(qp._replace(held=False))
        case Command.REWIND:
            return Step(qp._replace(held=qp.open, sends_taken=0), (answer(Answer.REWOUND, number),))
        case Command.PULL_RECV if qp.recvs[qp.recvs_taken :]:
            taken = answer(Answer.RECV, number, qp.recvs[qp.recvs_taken])
            return Step(qp._replace(recvs_taken=qp.recvs_taken + 1), (taken,))
        case Command.PULL_RECV:
            return Step(qp._replace(recv_wanted=qp.open), (answer(Answer.NO_RECV, number),))
        case Command.COMPLETE_SEND if qp.sends_taken:
            after = qp._replace(sends=qp.sends[1:], sends_taken=qp.sends_taken - 1)
            return Step(after, (), (completion(qp.sends[0], status, length=length),))
        case Command.COMPLETE_RECV if qp.recvs_taken:
            after = qp._replace(recvs=qp.recvs[1:], recvs_taken=qp.recvs_taken - 1)
            result = {"length": length, "has_imm": fields["has_imm"], "imm": fields["imm"]}
            return Step(after, (), (completion(qp.recvs[0], status, **result),))
    return Step(qp, dropped=1)


class Scoreboard:
    """`numbers` are the QPs in use that exist. Any other must not exist."""

    def __init__(self, numbers: Sequence[int]) -> None:
        self._places = {number: place for place, number in enumerate(numbers)}
        self.states = {State(tuple(Qp() for _ in numbers))}

    @property
    def occupancy(self) -> int:
        (entries,) = {sum(len(qp.sends + qp.recvs) for qp in state.qps) for state in self.states}
        return entries

    def check(
        self,
        writes: Sequence[Transfer],
        commands: Sequence[int],
        answers: Sequence[Transfer],
        completions: Sequence[Transfer],
    ) -> None:
        """Take all transfers between two moments at which the unit had nothing to do."""
        posted = [(ADDRESS.unpack(address), message) for address, message in writes]
        linked = [COMMAND.unpack(command) for command in commands]
        goal = (len(writes), len(commands), len(answers), len(completions))
        stack = [((0, 0, 0, 0), state) for state in self.states]
        seen = set(stack)
        self.states = set()
        while stack:
            progress, state = stack.pop()
            written, commanded, answered, completed = progress
            moves = [(0, 0, *send) for send in self._sends(state)]
            if progress == goal and not moves:
                self.states.add(state)
            for address, message in posted[written : written + 1]:
                number = address["queue"]
                moves.append((1, 0, number, _write(*self._qp(state, number), address, message)))
            for fields in linked[commanded : commanded + 1]:
                number = fields["qp"]
                moves.append((0, 1, number, _command(*self._qp(state, number), fields, state.owed)))
            for write, command, number, step in moves:
                ends = answered + len(step.answers), completed + len(step.completions)
                due = tuple(answers[answered : ends[0]]), tuple(completions[completed : ends[1]])
                if due == (step.answers, step.completions):
                    after = self._apply(state, number, step)
                    node = (written + write, commanded + command, *ends), after
                    if node not in seen:
                        seen.add(node)
                        stack.append(node)
        furthest = max((progress for progress, _ in seen), key=sum)
        assert self.states, (
            f"no legal order explains more than {furthest} of {goal} "
            "(writes, commands, answers, completions), or a send is overdue"
        )

    def _qp(self, state: State, number: int) -> tuple[Qp, bool]:
        exists = number in self._places
        return state.qps[self._places[number]] if exists else Qp(), exists

    def _sends(self, state: State) -> Iterator[tuple[int, Step]]:
        for number, qp in zip(self._places, state.qps, strict=True):
            if state.owed and not qp.held and qp.sends[qp.sends_taken :]:
                taken = answer(Answer.SEND, number, qp.sends[qp.sends_taken])
                after = qp._replace(held=True, sends_taken=qp.sends_taken + 1)
                yield number, Step(after, (taken,), owed=-1)

    def _apply(self, state: State, number: int, step: Step) -> State:
        qps = list(state.qps)
        if number in self._places:
            qps[self._places[number]] = step.qp
        return State(tuple(qps), state.owed + step.owed, state.dropped + step.dropped)
