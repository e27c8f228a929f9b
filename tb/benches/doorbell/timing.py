"""Latency, rate, and what the registers say about time."""

from msgengine.hw.abi.format import NEVER, VERSION
from msgengine.hw.abi.link import Command
from msgengine.hw.abi.posted import Target
from msgengine.hw.abi.registers import MAGIC
from msgengine.hw.abi.registers import DoorbellRegisters as Registers
from msgengine.hw.abi.wqe import Opcode
from msgengine.hw.config import FULL, SMALL
from msgengine.tb.benches.doorbell.rig import DOORBELL, SMALL_DOORBELL, Rig
from msgengine.tb.testkit import Run, case
from msgengine.tb.testkit.top_ports import check_idle_outputs


@case(DOORBELL, cycles=1_000)
async def latency_and_rate(run: Run) -> None:
    """The figures of docs/blocks/doorbell.md, with every operation on the same QP."""
    rig, count = Rig(run, FULL, [5]), 20
    commands, answers, completions = rig.link_in.cycles, rig.link_out.cycles, rig.completion_cycles
    rig.command(Command.PULL_SEND)
    await rig.open(5)
    rig.request(5, Opcode.SEND)
    await rig.settle()
    assert answers[0] - rig.write_cycles[0] == 7
    run.report("request_to_send_cycles", answers[0] - rig.write_cycles[0])

    for _ in range(2 * count):
        rig.request(5, Opcode.RECV)
    await rig.settle()
    for command, outputs in (Command.PULL_RECV, answers), (Command.COMPLETE_RECV, completions):
        for _ in range(count):
            rig.command(command, 5)
        await rig.settle()
        assert outputs[-count:] == [commands[-count] + 4 + n for n in range(count)]

    rig.command(Command.CLOSE, 5)
    await rig.settle()
    assert completions[count:] == [commands[-1] + 4 + n for n in range(1 + count)]
    await rig.finish()


@case(SMALL_DOORBELL, cycles=1_000)
async def counts_time_asleep(run: Run) -> None:
    """A full store needs no clock, and its cycles are counted across the wrap of time."""
    rig, pause = Rig(run, SMALL, [0], start=NEVER - 1_000), 1 << 33
    before = rig.clock.now - run.cycle
    await rig.open(0)
    for _ in range(SMALL.doorbell_entries):
        rig.request(0, Opcode.RECV)
    await rig.settle()
    await rig.clock.skip(pause)
    skipped = (rig.clock.now - run.cycle - before) & NEVER
    assert skipped > pause - 10
    rig.command(Command.CLOSE, 0)
    await rig.finish()

    # An entry is in use from the cycle after its write until 2 cycles before its completion leaves.
    written, freed = rig.write_cycles, [cycle + skipped - 2 for cycle in rig.completion_cycles]
    assert await rig.registers.value(Registers.BUSY_CYCLES) == freed[-1] - written[0]
    assert await rig.registers.value(Registers.FULL_CYCLES) == freed[0] - written[-1]
    assert await rig.registers.value(Registers.PEAK_OCCUPANCY) == SMALL.doorbell_entries


@case(DOORBELL, cycles=200)
async def after_reset(run: Run) -> None:
    """With idle inputs no output is unknown, and the unit is asleep and ready at once."""
    await check_idle_outputs(run)
    registers = Rig(run, FULL, []).registers
    identity = {"magic": MAGIC, "version": VERSION, "block": Target.NIC}
    assert await registers.read(Registers.IDENTITY) == identity
    assert await registers.read(Registers.FEATURES) == {"entries": 24_576, "qps": 1_024}
