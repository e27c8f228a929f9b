"""The sleep contract, on two copies of the engine."""

from msgengine.hw.abi.registers import EngineRegisters as Registers
from msgengine.hw.abi.registers import Stall
from msgengine.hw.abi.status import Status
from msgengine.hw.config import SMALL
from msgengine.sw.wqe import Subgraph
from msgengine.tb.benches.engine.core_rig import CoreRig, Own
from msgengine.tb.benches.engine.ordering import run_random_subgraphs
from msgengine.tb.benches.engine.rig import DATA
from msgengine.tb.build import block
from msgengine.tb.testkit import Run, case

TWINS = block("engine_control_twins", "msgengine.tb.benches.engine.twins:twins", SMALL)


@case(TWINS, cycles=20_000, skip_icarus="two engines, each with a core that starts")
async def sleeps(run: Run) -> None:
    """Leaving out every edge that the engine does not ask for changes no output or counter."""
    rig = CoreRig(run, SMALL, stall=0.1, latency=25)
    # The rig changes the strap after the reset, so both copies need a few edges to take it in.
    await rig.map_qps(1)
    asleep = 0

    def compare() -> None:
        nonlocal asleep
        assert not run.dut.differ.value, "leaving out edges changed an output"
        asleep += not run.dut.busy.value

    run.each_cycle(compare)
    await run_random_subgraphs(rig, 2, 25, mean_cycles=30)
    await rig.registers.write(Registers.POLL_LIMIT, value=5)
    met, unmet = Subgraph(), Subgraph()
    met.wait(DATA + 64, ">=", 1, subtract=True, no_watchdog=True)
    unmet.wait(DATA + 72, "==", 1)
    waiting = rig.launch(met, 0, watchdog=6)
    assert await rig.finish(rig.launch(unmet, 1, watchdog=9)) == (Status.WATCHDOG, 0)
    rig.memory.write(DATA + 64, b"\1")
    assert await rig.finish(waiting) == (Status.OK, 0)
    run.report("asleep_percent", 100 * asleep / run.cycle)
    assert asleep > run.cycle // 4

    await rig.boot(by_firmware=True)
    assert await rig.call(Own.MOVE, DATA, DATA + 64, 16, DATA + 128) is Status.OK
    await run.cycles(50)
    for register in Registers.BUSY_CYCLES, Registers.NMC_CYCLES, Registers.CORE_CYCLES:
        assert await rig.registers.value(register) > 0
    for cause in Stall:
        await rig.registers.value(Registers.STALL_CYCLES, cause)
