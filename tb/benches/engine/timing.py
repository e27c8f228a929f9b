"""The engine's rates and latencies at its ports, and the counters that report them."""

from msgengine.hw.abi.format import NEVER
from msgengine.hw.abi.registers import EngineRegisters as Registers
from msgengine.hw.abi.registers import Stall
from msgengine.hw.abi.status import Status
from msgengine.sw.wqe import Subgraph
from msgengine.tb.benches.engine.rig import DATA, ENGINE, Rig
from msgengine.tb.testkit import Run, case


@case(ENGINE, cycles=3_000, each={"one_context": 1, "eight_contexts": 8})
async def issue_rate(run: Run, contexts: int) -> None:
    """Independent SENDs leave at one a cycle, and contexts share the rate evenly."""
    rig = Rig(run)
    await rig.map_qps(1)
    rig.complete_after(1)
    code = Subgraph()
    for _ in range(640 // contexts):
        code.send(0, DATA, 64, 1)
    subgraphs = [rig.launch(code, context) for context in range(contexts)]
    for subgraph in subgraphs:
        assert await rig.finish(subgraph) == (Status.OK, 0)
    cycles = rig.doorbell_cycles
    rate = len(cycles) / (cycles[-1] - cycles[0] + 1)
    run.report("wqes_per_cycle", rate)
    assert rate >= 0.95
    assert max(s.issues[0] for s in subgraphs) - cycles[0] <= contexts * rig.config.fetch_burst


@case(ENGINE, cycles=500)
async def latencies(run: Run) -> None:
    """Cycles from a launch to the first doorbell, from a completion to the next, and to DONE."""
    rig = Rig(run)
    await rig.map_qps(1)
    code = Subgraph()
    code.send(0, DATA, 64, 1, wqe_sync=code.recv(0, DATA, 64, 1))
    subgraph = rig.launch(code)
    for index in range(2):
        await rig.settle()
        rig.complete(rig.find(subgraph, index))
    await rig.finish(subgraph)
    measured = [left - came for came, left in zip(rig.inbox.cycles, rig.outbox.cycles, strict=True)]
    names = ("launch_to_doorbell_cycles", "dependent_issue_cycles", "completion_to_done_cycles")
    for name, cycles in zip(names, measured, strict=True):
        run.report(name, cycles)
    assert measured == [19, 7, 7]


@case(ENGINE, cycles=1_000)
async def counters(run: Run) -> None:
    """Counters give work and stall cycles exactly, across sleep and the wrap of time."""
    rig = Rig(run, start=NEVER - 1_500_000)
    await rig.map_qps(1)
    code = Subgraph()
    code.recv(0, DATA, 100, 1)
    code.reduce(DATA, DATA, DATA + 4096, 300, "bfloat16", rx_sync=True, fence=True)
    code.send(0, DATA, 5000, 1)
    subgraph = rig.launch(code)
    holds = {Stall.RX_SYNC: 1_000_000, Stall.FENCE: 2_000_000, Stall.TAIL: 3_000_000}
    for index, cycles in enumerate(holds.values()):
        await run.until(lambda: rig.held)
        await rig.settle()
        await rig.clock.skip(cycles)
        rig.complete(rig.find(subgraph, index))
    await rig.finish(subgraph)

    read = rig.registers.value
    stalls = {cause: await read(Registers.STALL_CYCLES, cause) for cause in Stall}
    for cause, cycles in holds.items():
        assert cycles < stalls[cause] < cycles + 25, cause
    assert stalls[Stall.NONE] == await read(Registers.WQES) == 3
    assert [stalls[cause] for cause in (Stall.WAIT, Stall.SYNC, Stall.WINDOW, Stall.UNIT)] == [
        0
    ] * 4
    assert 0 <= await read(Registers.BUSY_CYCLES) - sum(stalls.values()) <= 3
    assert 2_000_000 < await read(Registers.NMC_CYCLES) < 2_000_025
    assert await read(Registers.NMC_BYTES) == 600
    assert await read(Registers.SENT_BYTES) == 5000
    assert await read(Registers.RECEIVED_BYTES) == 100
    assert await read(Registers.ERRORS) == await read(Registers.DROPPED) == 0
