"""The rules of `hw.abi.link`."""

from collections.abc import Sequence

from msgengine.hw.abi.link import ANSWER, Answer, Command
from msgengine.hw.abi.posted import COMPLETION, Kind, Target
from msgengine.hw.abi.registers import DoorbellRegisters as Registers
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import Opcode
from msgengine.hw.config import FULL, SMALL
from msgengine.tb.benches.doorbell.rig import DOORBELL, SMALL_DOORBELL, Rig, address
from msgengine.tb.benches.doorbell.scoreboard import answer, completion
from msgengine.tb.testkit import Run, case

_OPCODES = {Opcode.SEND: 4, Opcode.WRITE: 2, Opcode.WRITE_IMM: 2, Opcode.RECV: 7, Opcode.COPY: 1}
_COMMANDS = {
    Command.OPEN: 3,
    Command.CLOSE: 1,
    Command.PULL_SEND: 1.5,  # scarce, so that QPs compete for it
    Command.RESUME: 8,
    Command.REWIND: 1,
    Command.PULL_RECV: 6,
    Command.COMPLETE_SEND: 6,
    Command.COMPLETE_RECV: 6,
    0: 0.2,
    15: 0.2,
}


def _random_write(rig: Rig, qp: int) -> None:
    rng = rig.run.random
    if rng.random() < 0.9:
        (opcode,) = rng.choices(list(_OPCODES), list(_OPCODES.values()))
        rig.request(qp, opcode, reserved=rng.getrandbits(512) if rng.random() < 0.1 else 0)
    else:
        kind, target = rng.choice(
            [(Kind.FLUSH, Target.NIC)] * 3
            + [(Kind.LAUNCH, Target.NIC), (Kind.FLUSH, Target.HOST), (Kind.REQUEST, Target.ENGINE)]
        )
        rig.posted.send(address(kind, qp, target), rng.getrandbits(512))


def _random_command(rig: Rig, qp: int) -> None:
    rng = rig.run.random
    rig.command(
        rng.choices(list(_COMMANDS), list(_COMMANDS.values()))[0],
        qp,
        status=Status.REMOTE_FAILED if rng.random() < 0.2 else Status.OK,
        has_imm=rng.getrandbits(1),
        length=rng.getrandbits(32),
        imm=rng.getrandbits(32),
    )


async def random_rounds(rig: Rig, numbers: Sequence[int], rounds: int) -> None:
    run, rng = rig.run, rig.run.random
    # QPs that do not exist, with the low bits of ones that do.
    absent = [number + rig.config.qps_per_nic for number in numbers] + [0x8000 + numbers[0]]
    await rig.open(*numbers[1:])
    for _ in range(rounds):
        # Few QPs at a time, so that operations on one QP follow each other closely.
        chosen = rng.sample(numbers, rng.randint(1, 3)) * 8 + [rng.choice(absent)]
        for _ in range(rng.randint(0, 8) - rig.posted.waiting):
            _random_write(rig, rng.choice(chosen))
        for _ in range(rng.randint(0, 18)):
            _random_command(rig, rng.choice(chosen))
        await rig.settle()
    while rig.scoreboard.occupancy:
        for number in numbers:
            rig.command(Command.CLOSE, number)
        await rig.settle()
    await rig.finish()
    if not run.shrunk:
        assert {ANSWER["answer"].get(user) for user, _ in rig.answers} == set(Answer)
        assert len({COMPLETION["status"].get(message) for _, message in rig.completions}) == 6
    run.report("completions", len(rig.completions))


@case(SMALL_DOORBELL, cycles=60_000, each={"smooth": 0.0, "stalled": 0.5})
async def random_small(run: Run, stall: float) -> None:
    """Random writes and commands, sense and nonsense, in a store that is often full."""
    numbers = range(SMALL.qps_per_nic)
    await random_rounds(Rig(run, SMALL, numbers, stall=stall), numbers, run.size(150, icarus=20))


@case(DOORBELL, cycles=60_000)
async def random_full(run: Run) -> None:
    """The same at full size, where queues grow long."""
    numbers = [0, 1, 512, 1023]
    rig = Rig(run, FULL, numbers, stall=0.15)
    await random_rounds(rig, numbers, run.size(100, icarus=15))
    assert await rig.registers.value(Registers.MEMORY_READS) == 0


@case(SMALL_DOORBELL, cycles=500)
async def refuses_bad_requests(run: Run) -> None:
    """Each fault has its status, and good work runs afterwards."""
    rig = Rig(run, SMALL, [0, 1])
    await rig.open(0, SMALL.qps_per_nic)  # The second does not exist, and counts as dropped.
    expected = [
        completion(rig.request(0, Opcode.REDUCE), Status.BAD_OPCODE),
        completion(rig.request(SMALL.qps_per_nic, 0), Status.BAD_OPCODE),
        completion(rig.request(SMALL.qps_per_nic, Opcode.SEND), Status.BAD_QP),
        completion(rig.request(1, Opcode.RECV), Status.QP_CLOSED),
    ]
    good = rig.request(0, Opcode.WRITE_IMM)
    rig.command(Command.PULL_SEND)
    assert await rig.settle() == ([answer(Answer.SEND, 0, good)], expected)
    await rig.finish()


@case(SMALL_DOORBELL, cycles=500)
async def reopens_empty(run: Run) -> None:
    """A flush completes taken and waiting requests in order, and nothing stale outlives it."""
    rig = Rig(run, SMALL, [2])
    await rig.open(2)
    old = [rig.request(2, opcode) for opcode in [Opcode.SEND] * 3 + [Opcode.RECV] * 3]
    await rig.settle()
    for command in Command.PULL_SEND, Command.PULL_RECV:
        rig.command(command, 2)
    await rig.settle()
    rig.posted.send(address(Kind.FLUSH, 2))
    assert await rig.settle() == ([answer(Answer.FLUSH_WANTED, 2)], [])

    for command in Command.RESUME, Command.CLOSE, Command.OPEN, Command.PULL_SEND:
        rig.command(command, 2)
    for command in Command.COMPLETE_SEND, Command.COMPLETE_RECV, Command.PULL_RECV:
        rig.command(command, 2)
    assert await rig.settle() == (
        [answer(Answer.CLOSED, 2), answer(Answer.NO_RECV, 2)],
        [completion(request, Status.FLUSHED) for request in old],
    )
    new = rig.request(2, Opcode.WRITE)
    assert await rig.settle() == ([answer(Answer.SEND, 2, new)], [])
    await rig.finish()


@case(SMALL_DOORBELL, cycles=2_000)
async def closes_behind_stalled_completions(run: Run) -> None:
    """A CLOSE that has to wait for room, from its first cycle or a later one, flushes its QP."""
    rig = Rig(run, SMALL, [0, 1])
    for refusals in range(6):
        await rig.open(1)
        old = [rig.request(1, Opcode.RECV) for _ in range(3)]
        await rig.settle()
        rig.posted.sink.pause = True
        for _ in range(refusals):
            rig.request(0, Opcode.RECV)
        await run.cycles(15)
        rig.command(Command.CLOSE, 1)
        await run.cycles(15)
        rig.posted.sink.pause = False
        _, completions = await rig.settle()
        assert {completion(request, Status.FLUSHED) for request in old} <= set(completions)
    await rig.finish()


@case(DOORBELL, cycles=2_000)
async def qps_take_turns(run: Run) -> None:
    """Busy QPs send in strict rotation, and one that is held keeps nobody waiting."""
    parked, numbers = 7, [900, 3, 64, 65]
    rig = Rig(run, FULL, [parked, *numbers])
    await rig.open(parked, *numbers)
    for number in parked, *numbers:
        for _ in range(4):
            rig.request(number, Opcode.SEND)
    await rig.settle()
    for _ in range(1 + 4 * len(numbers)):
        rig.command(Command.PULL_SEND)
        await rig.settle()
        if (sender := rig.answered(Answer.SEND)[-1][0]) != parked:
            rig.command(Command.RESUME, sender)
    assert [qp for qp, _ in rig.answered(Answer.SEND)] == [parked, *numbers * 4]
    await rig.finish()


@case(SMALL_DOORBELL, cycles=1_000)
async def owes_at_most_255(run: Run) -> None:
    """A PULL_SEND too many is dropped, and does not wrap the count to zero."""
    rig = Rig(run, SMALL, [0])
    for _ in range(256):
        rig.command(Command.PULL_SEND)
    await rig.open(0)
    request = rig.request(0, Opcode.SEND)
    assert await rig.settle() == ([answer(Answer.SEND, 0, request)], [])
    assert await rig.registers.value(Registers.DROPPED) == 1
