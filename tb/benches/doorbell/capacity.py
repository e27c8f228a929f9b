"""A store that is filled exactly, and then offered one more."""

from collections import defaultdict, deque

from msgengine.hw.abi.link import ANSWER, COMMAND, Answer, Command
from msgengine.hw.abi.posted import REQUEST, Kind
from msgengine.hw.abi.wqe import RDMA_OPCODES, Opcode
from msgengine.hw.config import FULL, SMALL, Config
from msgengine.tb.benches.doorbell.rig import DOORBELL, SMALL_DOORBELL, Rig, address, make_request
from msgengine.tb.benches.doorbell.scoreboard import answer, completion
from msgengine.tb.testkit import Run, Sink, Source, case


class _Transport:
    """Takes every request, in order per queue, and completes it."""

    def __init__(self, run: Run) -> None:
        self.queues: defaultdict[tuple[int, bool], deque[int]] = defaultdict(deque)
        self.completed = 0
        self._owed: deque[tuple[int, int]] = deque()
        self._sends = 0
        self.commands = Source(run, "s_axis_link")
        self.answers = Sink(run, "m_axis_link", stall=1, on_beat=self._on_answer)
        Sink(run, "m_axis", on_beat=self._on_completion)

    def command(self, command: Command, qp: int = 0) -> None:
        self.commands.send(data=COMMAND.pack(command=command, qp=qp))

    def drain(self) -> None:
        self.answers.stall = 0
        for (qp, receive), queue in self.queues.items():
            if not receive:
                self._sends += len(queue)
            else:
                self.command(Command.PULL_RECV, qp)
        for _ in range(min(self._sends, 16)):
            self._pull_send()

    def _pull_send(self) -> None:
        if self._sends:
            self._sends -= 1
            self.command(Command.PULL_SEND)

    def _on_answer(self, beat: dict[str, int]) -> None:
        code, qp = ANSWER["answer"].get(beat["user"]), ANSWER["qp"].get(beat["user"])
        assert code in (Answer.SEND, Answer.RECV), Answer(code)
        queue = self.queues[qp, code == Answer.RECV]
        assert beat["data"] == queue.popleft(), f"QP {qp} is out of order"
        self._owed.append(completion(beat["data"]))
        self.command(Command.COMPLETE_SEND if code == Answer.SEND else Command.COMPLETE_RECV, qp)
        if code == Answer.SEND:
            self.command(Command.RESUME, qp)
            self._pull_send()
        elif queue:
            self.command(Command.PULL_RECV, qp)

    def _on_completion(self, beat: dict[str, int]) -> None:
        assert (beat["dest"], beat["data"]) == self._owed.popleft()
        self.completed += 1


async def _fill_and_drain(run: Run, config: Config) -> None:
    rng, entries, qps = run.random, config.doorbell_entries, config.qps_per_nic
    transport, writes = _Transport(run), Source(run, "s_axis")
    for qp in range(qps):
        transport.command(Command.OPEN, qp)
    await transport.commands.drain()

    for tag in range(entries + 1):
        qp = tag if tag < qps else rng.randrange(qps)
        opcode = rng.choice([*RDMA_OPCODES, Opcode.RECV, Opcode.RECV])
        request = make_request(rng, opcode if tag < entries else Opcode.SEND, tag)
        transport.queues[qp, REQUEST["opcode"].get(request) == Opcode.RECV].append(request)
        writes.send(dest=address(Kind.REQUEST, qp), data=request)
    await run.cycles(entries + 100)
    assert len(writes.cycles) == entries
    assert writes.cycles[-1] - writes.cycles[0] == entries - 1, "not one request a cycle"
    assert run.dut.s_axis_tvalid.value and not run.dut.s_axis_tready.value
    run.report("accepted", len(writes.cycles))

    transport.drain()
    await run.until(lambda: transport.completed == entries + 1)
    await run.cycles(10)
    assert not any(transport.queues.values()) and not run.dut.busy.value


@case(DOORBELL, cycles=150_000, skip_icarus="100,000 cycles; fills_small is the same case")
async def fills_full(run: Run) -> None:
    """With the link stalled, 24,576 requests fit and the next waits. All drain in order per QP."""
    await _fill_and_drain(run, FULL)


@case(SMALL_DOORBELL, cycles=1_000)
async def fills_small(run: Run) -> None:
    """The same with 8 entries."""
    await _fill_and_drain(run, SMALL)


@case(SMALL_DOORBELL, cycles=2_000)
async def flushes_when_full(run: Run) -> None:
    """A full store still takes a FLUSH, and is as large as ever after several laps."""
    rig = Rig(run, SMALL, [1])
    for _ in range(3):
        await rig.open(1)
        for _ in range(SMALL.doorbell_entries):
            rig.request(1, Opcode.RECV)
        rig.posted.send(address(Kind.FLUSH, 1))
        rig.request(1, Opcode.RECV)
        assert await rig.settle() == ([answer(Answer.FLUSH_WANTED, 1)], [])
        assert rig.posted.waiting == 1
        rig.command(Command.CLOSE, 1)
        _, completions = await rig.settle()
        assert len(completions) == SMALL.doorbell_entries + 1
    await rig.finish()


@case(SMALL_DOORBELL, cycles=1_000)
async def fills_behind_stalled_answers(run: Run) -> None:
    """Owed sends, and a RECV_POSTED for every QP, do not keep requests out when the link stalls."""
    numbers = range(SMALL.qps_per_nic)
    rig = Rig(run, SMALL, numbers)
    await rig.open(*numbers)
    for number in numbers:
        rig.command(Command.PULL_RECV, number)
        rig.command(Command.PULL_SEND)
    await rig.settle()
    rig.link_out.stall = 1
    for opcode in Opcode.SEND, Opcode.RECV:
        for number in numbers:
            rig.request(number, opcode)
        await run.cycles(20)
    assert not rig.posted.waiting
    for _ in range(2 * SMALL.doorbell_entries):
        rig.posted.send(address(Kind.FLUSH, 0))
    await run.cycles(40)
    assert rig.posted.waiting, "the answers' queue was to be filled"
    rig.link_out.stall = 0
    await rig.finish()
