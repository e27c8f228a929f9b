"""Sequencing by firmware: the same order and the same errors as in hardware."""

from msgengine.hw.abi.core import CoreRegister
from msgengine.hw.abi.posted import Kind
from msgengine.hw.abi.registers import EngineRegisters as Registers
from msgengine.hw.abi.status import Status
from msgengine.hw.config import FULL, SMALL
from msgengine.sw.firmware import shipped_firmware
from msgengine.sw.wqe import Subgraph
from msgengine.tb.benches.engine.core_rig import FOREVER, CoreRig, Own
from msgengine.tb.benches.engine.errors import flush_and_run_again, in_flight
from msgengine.tb.benches.engine.ordering import WAITS, check_wait, run_random_subgraphs
from msgengine.tb.benches.engine.rig import DATA, ENGINE, SMALL_ENGINE
from msgengine.tb.testkit import Run, case

_SLOW = "firmware takes some 80 cycles a WQE"


@case(ENGINE, cycles=10_000, skip_icarus=_SLOW)
async def firmware_waits_for(run: Run) -> None:
    """A WQE issues once the WQEs it names are complete, with all others still in flight."""
    rig = await CoreRig(run).boot(by_firmware=True)
    for wait in WAITS.values():
        await check_wait(rig, wait)


@case(ENGINE, cycles=80_000, skip_icarus=_SLOW)
async def firmware_random_subgraphs(run: Run) -> None:
    """Random subgraphs in all 8 contexts keep their order, whatever the order of completions."""
    rig = await CoreRig(run, FULL, stall=0.2, latency=5).boot(by_firmware=True)
    await run_random_subgraphs(rig, 1, 40, mean_cycles=100)


@case(SMALL_ENGINE, cycles=60_000)
async def firmware_random_subgraphs_small(run: Run) -> None:
    """The same in the small configuration, where the window fills and wraps."""
    rig = await CoreRig(run, SMALL).boot(by_firmware=True)
    await run_random_subgraphs(rig, run.size(3, icarus=1), run.size(40, icarus=12), mean_cycles=80)


@case(ENGINE, cycles=12_000, skip_icarus=_SLOW)
async def firmware_errors(run: Run) -> None:
    """A bad WQE, a failed completion, an abort and the watchdog each give the hardware's record."""
    rig = await CoreRig(run).boot(by_firmware=True)
    await rig.map_qps(2)
    outcomes = {Status.BAD_QP: 4, Status.REMOTE_ACCESS: 3, Status.ABORTED: 1, Status.WATCHDOG: 1}
    for status, index in outcomes.items():
        code = in_flight()
        code.send(FULL.qps * (status is Status.BAD_QP), DATA, 64, 1, sync=True)
        subgraph = rig.launch(code, watchdog=20)
        await rig.settle()
        if status is Status.REMOTE_ACCESS:
            rig.complete(rig.find(subgraph, 3), status)
        elif status is Status.ABORTED:
            rig.post(Kind.ABORT, 0)
        elif status is Status.WATCHDOG:
            rig.complete(rig.find(subgraph, 2))
            await rig.settle()
            await rig.clock.skip(3 << 20)
        await flush_and_run_again(rig)
        assert (subgraph.outcome, subgraph.issued) == ((status, index), 4)


@case(ENGINE, cycles=12_000, skip_icarus=_SLOW)
async def firmware_nothing_holds_up_a_subgraph(run: Run) -> None:
    """It ends beside a routine that loops and a long run of NOPs, and is not the routine's time."""
    rig = await CoreRig(run).boot(by_firmware=True)
    nops, short = Subgraph(), Subgraph()
    for _ in range(100):
        nops.nop()
    for _ in range(3):
        short.set(DATA, 1, sync=True)
    looping = rig.start_call(Own.SPIN, FOREVER, cycle_limit=1_000)
    await run.cycles(800)
    long = rig.launch(nops, 1)
    await run.until(lambda: long.issued)
    single = rig.launch(Subgraph(), 2)
    assert await rig.finish(single) == (Status.OK, 0)
    assert not long.done
    assert await rig.finish(rig.launch(short, 3)) == await rig.finish(long) == (Status.OK, 0)
    assert not looping.done
    assert await rig.finish(looping) == (Status.ROUTINE_TIMEOUT, 1)


@case(SMALL_ENGINE, cycles=4_000, skip_icarus=_SLOW)
async def firmware_order_is_the_firmwares(run: Run) -> None:
    """The hardware does not enforce the flow-control fields behind the firmware's back."""
    rig = CoreRig(run, SMALL)
    # After the header: `sw x0, POST(x0)` and a jump back to it. POST is at -2048 + 4 n.
    offset = 0x800 + 4 * CoreRegister.POST
    program = (offset >> 5 << 25 | offset % 32 << 7 | 0x2023, 0xFFDFF06F)
    image = shipped_firmware().data[:16] + b"".join(word.to_bytes(4, "little") for word in program)
    rig.memory.write(DATA, image.ljust(64, b"\0"))
    await rig.map_qps(1)
    await rig.registers.write(Registers.SEQUENCER, firmware=1)
    await rig.registers.write(Registers.FIRMWARE, addr=DATA, lines=1)
    code = Subgraph()
    code.send(0, DATA, 64, 1, sync=True, wqe_sync=code.recv(0, DATA, 64, 1, fence=True))
    subgraph = rig.launch(code)
    subgraph.checks_order = False
    await run.until(lambda: len(rig.held) == 2)
    rig.forget(subgraph)
