"""What must not matter: the order of memory's answers, and when a reset or an abort comes."""

from msgengine.hw.abi.events import EVENT, Lane
from msgengine.hw.abi.posted import Kind
from msgengine.hw.abi.registers import EngineRegisters as Registers
from msgengine.hw.abi.registers import Stall
from msgengine.hw.abi.status import Status
from msgengine.hw.config import FULL, SMALL
from msgengine.sw.wqe import Subgraph
from msgengine.tb.benches.engine.core_rig import SEQUENCERS, CoreRig
from msgengine.tb.benches.engine.ordering import run_random_subgraphs
from msgengine.tb.benches.engine.rig import DATA, ENGINE, SMALL_ENGINE, Rig
from msgengine.tb.testkit import Run, case
from msgengine.tb.testkit.register_map import check_register_map
from msgengine.tb.testkit.reordering import reorder_ids
from msgengine.tb.testkit.resets import Resets
from msgengine.tb.testkit.top_ports import record_events


@case(ENGINE, cycles=10_000)
async def random_subgraphs_reordered(run: Run) -> None:
    """Random subgraphs, on memory that answers the contexts in any order, even within a burst."""
    rig = Rig(run, stall=0.5, latency=2)
    reorder_ids(rig.fetch, rig.atomics)
    await run_random_subgraphs(rig, 1, run.size(120, icarus=12))


@case(SMALL_ENGINE, cycles=15_000, each=SEQUENCERS, skip_icarus="the core starts several times")
async def reset_amid_subgraphs(run: Run, by_firmware: bool) -> None:
    """A reset of one cycle, in the middle of random subgraphs, leaves no trace."""
    resets = Resets(run, Registers)

    async def traffic(rig: CoreRig) -> None:
        if by_firmware:
            await rig.boot(by_firmware=True)
        await run_random_subgraphs(rig, 1000, 30, mean_cycles=4)

    for _ in range(2 if by_firmware else 5):
        rig = CoreRig(run, SMALL, stall=0.2, latency=4)
        await resets.interrupt(rig.registers, traffic(rig), rig.doorbell_cycles, after=6)


@case(SMALL_ENGINE, cycles=6_000)
async def aborts_amid_semaphores(run: Run) -> None:
    """Wherever an abort meets an add, the location counts just those that completed as OK."""
    rig, events = Rig(run, SMALL, stall=0.2, latency=3), record_events(run)
    adds, adds_and_waits = Subgraph(), Subgraph()
    for _ in range(2):
        adds.set(DATA, 1, add=True)
    adds_and_waits.raw(bytes(adds))
    adds_and_waits.wait(DATA + 8, "==", 1)
    for delay in range(16, 90, run.size(3, icarus=30)):
        stopped, rival = rig.launch(adds_and_waits, 0), rig.launch(adds, 1)
        await run.cycles(delay)
        rig.post(Kind.ABORT, 0)
        assert (await rig.finish(stopped))[0] is Status.ABORTED
        assert await rig.finish(rival) == (Status.OK, 0)
        added = sum(not EVENT["status"].get(event) for event in events[Lane.COMPLETION])
        assert rig.memory.read(DATA, 8) == added.to_bytes(8, "little")


@case(ENGINE, cycles=4_000)
async def register_map(run: Run) -> None:
    """Registers keep their fields. An access that makes no sense gets SLVERR, and does nothing."""
    sizes = {"context": FULL.contexts, "chip-wide QP": FULL.qps, "stall cause": len(Stall)}
    await check_register_map(run, Rig(run, stall=0.3).registers, Registers, sizes)
