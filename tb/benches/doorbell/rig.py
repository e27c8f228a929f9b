"""Everything around a doorbell unit, and the checks that hold in every case."""

import random
from collections import Counter
from collections.abc import Sequence

from msgengine.hw.abi.events import EVENT, Lane
from msgengine.hw.abi.link import ANSWER, COMMAND, Answer, Command
from msgengine.hw.abi.posted import ADDRESS, COMPLETION, REQUEST, Kind, Target
from msgengine.hw.abi.registers import DoorbellRegisters as Registers
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import Opcode
from msgengine.hw.config import SMALL, Config
from msgengine.tb.benches.doorbell.scoreboard import Scoreboard, Transfer
from msgengine.tb.build import block
from msgengine.tb.designs import DESIGNS
from msgengine.tb.testkit import Run, Sink, Source
from msgengine.tb.testkit.register_port import RegisterPort
from msgengine.tb.testkit.top_clock import TopClock
from msgengine.tb.testkit.top_ports import PostedPorts, record_events
from msgengine.tb.testkit.twins import watch_twins

DOORBELL = DESIGNS["doorbell"]
SMALL_DOORBELL = block("doorbell_twins", "msgengine.tb.benches.doorbell.twins:twins", SMALL)

_REJECTED = (Status.BAD_OPCODE, Status.BAD_QP, Status.QP_CLOSED)


def address(kind: int, qp: int, target: int = Target.NIC) -> int:
    return ADDRESS.pack(kind=kind, target=target, unit=3, queue=qp)


def make_request(rng: random.Random, opcode: int, tag: int) -> int:
    """Every other field is random."""
    word = rng.getrandbits(REQUEST.bits) & ~REQUEST.reserved_mask
    return REQUEST["tag"].put(REQUEST["opcode"].put(word, opcode), tag)


class Rig:
    """Logs every transfer for the scoreboard, which follows the QPs in `numbers`."""

    QUIET_CYCLES = 3

    def __init__(
        self, run: Run, config: Config, numbers: Sequence[int], *, stall: float = 0, start: int = 0
    ) -> None:
        self.run, self.config = run, config
        self.scoreboard = Scoreboard(numbers)
        self.writes: list[Transfer] = []
        self.commands: list[int] = []
        self.answers: list[Transfer] = []
        self.completions: list[Transfer] = []
        self.written_tags: list[int] = []
        self.write_cycles: list[int] = []
        self.completion_cycles: list[int] = []
        self._checked = (0, 0, 0, 0)
        self._requests: list[tuple[int, int]] = []  # QP and opcode, by tag
        self._events = record_events(run)

        self.clock = TopClock(run, start)
        self.registers = RegisterPort(run, stall=stall)
        self.posted = PostedPorts(
            run, on_in=self._on_write, on_out=self._on_completion, stall=stall
        )
        self.link_in = Source(run, "s_axis_link", stall=stall)
        self.link_out = Sink(run, "m_axis_link", stall=stall, on_beat=self._on_answer)
        watch_twins(run)

    def request(self, qp: int, opcode: int, *, reserved: int = 0) -> int:
        request = make_request(self.run.random, opcode, len(self._requests))
        self._requests.append((qp, opcode))
        self.ring_doorbell(qp, request | reserved & REQUEST.reserved_mask)
        return request

    def ring_doorbell(self, qp: int, request: int) -> None:
        self.posted.send(address(Kind.REQUEST, qp), request)

    def command(self, command: int, qp: int = 0, **fields: int) -> None:
        self.commands.append(COMMAND.pack(command=command, qp=qp, **fields))
        self.link_in.send(data=self.commands[-1])

    async def open(self, *numbers: int) -> None:
        for number in numbers:
            self.command(Command.OPEN, number)
        await self.settle()

    def is_sending(self) -> bool:
        refused = self.run.dut.s_axis_tvalid.value and not self.run.dut.s_axis_tready.value
        return bool(self.link_in.queue or (self.posted.waiting and not refused))

    def is_moving(self) -> bool:
        return bool(self.run.dut.busy.value) or self.is_sending()

    async def settle(self) -> tuple[list[Transfer], list[Transfer]]:
        """Wait until nothing moves. Check and return the new answers and completions."""
        quiet = 0
        while quiet < self.QUIET_CYCLES:
            await self.run.cycles(1)
            quiet = 0 if self.is_moving() else quiet + 1
        logs = self.writes, self.commands, self.answers, self.completions
        writes, commands, answers, completions = self._checked
        self._checked = len(logs[0]), len(logs[1]), len(logs[2]), len(logs[3])
        new = self.answers[answers:], self.completions[completions:]
        self.scoreboard.check(self.writes[writes:], self.commands[commands:], *new)
        occupancy, entries = self.scoreboard.occupancy, self.config.doorbell_entries
        assert occupancy <= entries, "more requests were taken than the store has entries"
        assert occupancy == entries or not self.posted.waiting, "a write waits, with entries free"
        return new

    async def finish(self) -> None:
        """Check the events and counters against the transfers that were seen."""
        await self.settle()
        assert not self.posted.waiting
        self._check_events()
        ended = [COMPLETION.unpack(message) for _, message in self.completions]
        lengths: Counter[bool] = Counter()
        for fields in ended:
            lengths[fields["opcode"] == Opcode.RECV] += fields["length"]
        for register, value in {
            Registers.OCCUPANCY: self.scoreboard.occupancy,
            Registers.REQUESTS: len(self._requests),
            Registers.COMPLETIONS: len(ended),
            Registers.ERRORS: sum(fields["status"] != Status.OK for fields in ended),
            Registers.SENT_BYTES: lengths[False],
            Registers.RECEIVED_BYTES: lengths[True],
            Registers.NO_RECV: len(self.answered(Answer.NO_RECV)),
        }.items():
            assert await self.registers.value(register) == value, register.name
        dropped = await self.registers.value(Registers.DROPPED)
        assert dropped in {state.dropped for state in self.scoreboard.states}

    def answered(self, *codes: Answer) -> list[tuple[int, int]]:
        """The QP and request of each such answer so far."""
        chosen = [each for each in self.answers if ANSWER["answer"].get(each[0]) in codes]
        return [(ANSWER["qp"].get(user), request) for user, request in chosen]

    def _check_events(self) -> None:
        def event(tag: int, status: int = Status.OK) -> int:
            qp, opcode = self._requests[tag]
            return EVENT.pack(valid=1, queue=qp, opcode=opcode, index=tag, status=status)

        ended = [COMPLETION.unpack(message) for _, message in self.completions]
        rejected = {fields["tag"] for fields in ended if fields["status"] in _REJECTED}
        taken = self.answered(Answer.SEND, Answer.RECV)
        assert self._events == {
            Lane.LAUNCH: [event(tag) for tag in self.written_tags if tag not in rejected],
            Lane.ISSUE: [event(REQUEST["tag"].get(request)) for _, request in taken],
            Lane.COMPLETION: [event(fields["tag"], fields["status"]) for fields in ended],
            Lane.DONE: [EVENT.pack(valid=1, queue=qp) for qp, _ in self.answered(Answer.CLOSED)],
        }

    def _on_write(self, dest: int, message: int) -> None:
        self.writes.append((dest, message))
        self.write_cycles.append(self.run.cycle)
        if ADDRESS["kind"].get(dest) == Kind.REQUEST and ADDRESS["target"].get(dest) == Target.NIC:
            self.written_tags.append(REQUEST["tag"].get(message))

    def _on_completion(self, address: int, message: int) -> None:
        self.completions.append((address, message))
        self.completion_cycles.append(self.run.cycle)

    def _on_answer(self, beat: dict[str, int]) -> None:
        self.answers.append((beat["user"], beat["data"]))
