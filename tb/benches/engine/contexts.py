"""What each context has of its own: registers, a watchdog, a ring and a semaphore slot."""

from msgengine.hw.abi.posted import Kind
from msgengine.hw.abi.registers import ContextState, Stall
from msgengine.hw.abi.registers import EngineRegisters as Registers
from msgengine.hw.abi.status import Status
from msgengine.hw.config import FULL
from msgengine.sw.wqe import Subgraph
from msgengine.tb.benches.engine.classic import ClassicRig
from msgengine.tb.benches.engine.rig import DATA, ENGINE, Rig
from msgengine.tb.testkit import Run, case

_CONTEXTS = range(FULL.contexts)


@case(ENGINE, cycles=3_000)
async def contexts_stick_apart(run: Run) -> None:
    """Each shows its own place in its registers, and its watchdog has its own period."""
    rig = ClassicRig(run, FULL, latency=2)
    await rig.map_qps(FULL.contexts)
    subgraphs = []
    for context in _CONTEXTS:
        code = Subgraph()
        for _ in range(context):
            code.nop()
        code.recv(context, DATA, 64, 1)
        code.nop(sync=True)
        subgraphs.append(rig.launch(code, context, watchdog=14 + 2 * context))
    await rig.settle()
    for context in _CONTEXTS:
        stuck = {"state": ContextState.RUNNING, "stall": Stall.SYNC, "status": Status.OK}
        found = await rig.registers.read(Registers.CONTEXT_STATUS, context)
        assert found == {**stuck, "issued": context + 1}
        assert await rig.registers.value(Registers.CONTEXT_PENDING, context) == 1 << context
        assert await rig.registers.value(Registers.CONTEXT_BASE, context) == rig.code_addr(context)
    for context, subgraph in enumerate(subgraphs):
        await rig.clock.skip((5 << 13 + 2 * context) - rig.clock.now)  # two and a half periods
        await rig.settle()
        assert rig.flushes == [rig.route_of(qp) for qp in range(context + 1)]
        rig.complete(rig.find(subgraph, context), Status.FLUSHED)
        assert await rig.finish(subgraph) == (Status.WATCHDOG, context)


@case(ENGINE, cycles=1_000)
async def contexts_abort_before_a_read(run: Run) -> None:
    """WAITs that are aborted while memory takes no address end once it does."""
    rig, code = Rig(run), Subgraph()
    code.wait(DATA, "==", 1)
    addresses = rig.atomics.channels["ar"]
    addresses.stall = 1
    subgraphs = [rig.launch(code, context) for context in _CONTEXTS]
    await run.until(lambda: all(subgraph.issued for subgraph in subgraphs))
    for context in _CONTEXTS:
        rig.post(Kind.ABORT, context)
    await run.cycles(40)
    addresses.stall = 0
    for subgraph in subgraphs:
        assert await rig.finish(subgraph) == (Status.ABORTED, 0)
