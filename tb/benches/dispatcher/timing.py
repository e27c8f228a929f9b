"""Latency, sleep, and what the registers say about time."""

from msgengine.hw.abi.format import NEVER, VERSION
from msgengine.hw.abi.posted import Target
from msgengine.hw.abi.registers import MAGIC
from msgengine.hw.abi.registers import DispatcherRegisters as Registers
from msgengine.hw.abi.status import Status
from msgengine.hw.config import FULL, SMALL
from msgengine.tb.benches.dispatcher.packets import Packet, Subgraph
from msgengine.tb.benches.dispatcher.rig import DISPATCHER, SMALL_DISPATCHER, Rig
from msgengine.tb.testkit import Run, case
from msgengine.tb.testkit.top_ports import check_idle_outputs


@case(DISPATCHER, cycles=5_000)
async def latency(run: Run) -> None:
    """The figures of docs/blocks/dispatcher.md. No clock is needed while memory is awaited."""
    memory = run.size(570, icarus=40)
    rig = Rig(run, FULL, latency=memory)
    await rig.open(0, [0])
    busy: list[bool] = []
    run.each_cycle(lambda: busy.append(bool(run.dut.busy.value)))
    first, second = Packet([Subgraph(0, 0)]), Packet([Subgraph(0, 0)])
    rig.submit(0, first, second)
    await run.until(lambda: second.record)
    launched, done = first.subgraphs[0].launch_cycle, first.subgraphs[0].done_cycle
    next_launched = second.subgraphs[0].launch_cycle
    assert launched and done and next_launched
    figures = {
        "submit_to_launch_cycles": (launched - rig.submit_cycles[0], 2 * memory + 10),
        "done_to_retired_cycles": (first.retired_cycle - done, memory + 6),
        "done_to_next_launch_cycles": (next_launched - done, 2 * memory + 12),
    }
    for name, (measured, _) in figures.items():
        run.report(name, measured)
    assert all(measured == expected for measured, expected in figures.values()), figures
    assert sum(busy) < 50
    await rig.finish()


@case(SMALL_DISPATCHER, cycles=1_000)
async def counts_time_asleep(run: Run) -> None:
    """A running packet needs no clock, and its cycles are counted across the wrap of time."""
    rig, pause = Rig(run, SMALL), 1 << 33
    await rig.open(0, [0])
    waiting = Packet([Subgraph(0, 0, cycles=None)])
    rig.submit(0, waiting)
    await run.until(lambda: rig.engines.launches)
    skipped = await rig.skip(pause)
    assert skipped > pause - 10 and run.dut.active.value
    rig.engines.stop(waiting, 0, Status.OK)
    await rig.finish()

    # `active` is high from 2 cycles after the SUBMIT until the cycle before RETIRED is offered.
    active = waiting.retired_cycle + skipped - rig.submit_cycles[0] - 2
    assert await rig.registers.value(Registers.BUSY_CYCLES) == active
    assert (waiting.record["end_cycle"] - waiting.record["start_cycle"]) & NEVER > skipped


@case(DISPATCHER, cycles=200)
async def after_reset(run: Run) -> None:
    """With idle inputs no output is unknown, and the dispatcher is asleep and ready at once."""
    await check_idle_outputs(run)
    assert not run.dut.active.value
    registers = Rig(run, FULL).registers
    run.dut.engine_count.value = 5
    identity = {"magic": MAGIC, "version": VERSION, "block": Target.DISPATCHER}
    assert await registers.read(Registers.IDENTITY) == identity
    assert await registers.read(Registers.FEATURES) == {"streams": 4, "engines": 5}
