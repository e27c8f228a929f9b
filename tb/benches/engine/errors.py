"""How a subgraph stops early, and that its context works afterwards."""

from cocotbext.axi import AxiResp

from msgengine.hw.abi import posted
from msgengine.hw.abi.format import LINE_BYTES
from msgengine.hw.abi.memory import SRAM
from msgengine.hw.abi.packet import FLAG_FIELDS
from msgengine.hw.abi.posted import Kind, Target
from msgengine.hw.abi.registers import ContextState, Stall
from msgengine.hw.abi.registers import EngineRegisters as Registers
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import Opcode
from msgengine.hw.config import FULL
from msgengine.sw.wqe import Subgraph
from msgengine.tb.benches.engine.rig import DATA, ENGINE, Rig
from msgengine.tb.testkit import Run, case


def in_flight() -> Subgraph:
    code = Subgraph()
    code.nop()
    code.recv(0, DATA, 64, 1)
    code.copy(DATA, DATA + 64, 64)
    code.send(1, DATA, 64, 1)
    return code


def _add_stores(code: Subgraph, count: int) -> None:
    for _ in range(count):
        code.set(DATA, 1)


async def flush_and_run_again(rig: Rig) -> None:
    """Complete what is held as a NIC would. The flushes must name the QPs of just those WQEs."""
    errors = await rig.registers.value(Registers.ERRORS)
    await rig.settle()
    remote = [held for held in rig.held if "qp" in held.wqe]
    assert rig.flushes == [rig.route_of(held.wqe["qp"]) for held in remote]
    subgraph = rig.held[0].subgraph
    for held in list(rig.held):
        rig.complete(held, Status.FLUSHED if held in remote else Status.OK)
    await rig.finish(subgraph)
    assert rig.memory.read(DATA, 8) == bytes(8)

    rig.complete_after(1)
    assert await rig.finish(rig.launch(in_flight())) == (Status.OK, 0)
    assert len(rig.flushes) == len(remote)
    assert await rig.registers.value(Registers.ERRORS) == errors + 1
    rig.complete_after(None)
    rig.flushes.clear()


_BAD = Status.BAD_QP, Status.QP_UNMAPPED, Status.FETCH_ERROR, Status.ADDR_RANGE


@case(ENGINE, cycles=2_000, each={status.name.lower(): status for status in _BAD})
async def bad_wqe(run: Run, status: Status) -> None:
    """A bad WQE and those after it do nothing, and the QPs of earlier ones are flushed."""
    rig = Rig(run, stall=0.2)
    await rig.map_qps(2)
    code = in_flight()
    qp = {Status.BAD_QP: FULL.qps, Status.QP_UNMAPPED: 2}.get(status, 0)
    if status is Status.ADDR_RANGE:
        code.set(SRAM.stop, 1, sync=True)
    else:
        code.send(qp, DATA, 64, 1, sync=True)
    _add_stores(code, run.size(150, icarus=10))
    if status is Status.FETCH_ERROR:
        bad = rig.code_addr(0) + 4 * LINE_BYTES
        rig.fetch.faulty.append(range(bad, bad + 1))
    subgraph = rig.launch(code)
    await flush_and_run_again(rig)
    assert (subgraph.outcome, subgraph.issued) == ((status, 4), 4)


@case(ENGINE, cycles=2_000)
async def failed_completion(run: Run) -> None:
    """A failed completion is blamed on its own WQE, also after the window has wrapped."""
    rig = Rig(run)
    await rig.map_qps(2)
    code = Subgraph()
    for _ in range(62):
        code.nop()
    code.raw(bytes(in_flight()))
    code.set(DATA, 1, sync=True)
    subgraph = rig.launch(code)
    await rig.settle()
    rig.complete(rig.find(subgraph, 63), Status.LOCAL_LENGTH)
    await flush_and_run_again(rig)
    assert subgraph.outcome == (Status.LOCAL_LENGTH, 63)


@case(ENGINE, cycles=1_000)
async def flags_are_sticky(run: Run) -> None:
    """The NMC's flags stop nothing. DONE has them all, and the first WQE to raise one."""
    rig = Rig(run)
    code = Subgraph()
    for _ in range(70):
        code.reduce(DATA, DATA, DATA + 64, 4, "float32")
    for raised, expected in (({65: "invalid", 67: "overflow"}, [65, 1, 1]), ({}, [0, 0, 0])):
        subgraph = rig.launch(code)
        for index in range(len(code)):
            await run.until(lambda: rig.held)
            flags = {raised[index]: 1} if index in raised else {}
            rig.complete(rig.held[0], Status.OK, **flags)
        assert await rig.finish(subgraph) == (Status.OK, 0)
        assert subgraph.done is not None
        assert [subgraph.done[field.name] for field in FLAG_FIELDS] == expected


@case(ENGINE, cycles=2_000)
async def abort(run: Run) -> None:
    """An abort stops its own context, even in a WAIT, and names the oldest WQE in flight."""
    rig = Rig(run)
    await rig.map_qps(2)
    code = in_flight()
    code.wait(DATA, "==", 1, no_watchdog=True)
    _add_stores(code, 2)
    subgraph = rig.launch(code)
    await run.until(lambda: subgraph.issued == 5)
    rig.post(Kind.ABORT, 1)
    await run.cycles(100)
    assert not rig.flushes
    rig.post(Kind.ABORT, 0)
    await run.until(lambda: len(rig.flushes) == 2)
    await flush_and_run_again(rig)
    assert subgraph.outcome == (Status.ABORTED, 1)


@case(ENGINE, cycles=2_000)
async def watchdog(run: Run) -> None:
    """The watchdog spares NMC work and slow progress, then fires and keeps the stuck state."""
    period = 1 << 30
    rig = Rig(run, start=run.random.getrandbits(48))
    await rig.map_qps(2)
    code = in_flight()
    code.set(DATA, 1, wqe_sync=1)
    subgraph = rig.launch(code, watchdog=30)
    await rig.settle()
    await rig.clock.skip(5 * period)
    rig.complete(rig.find(subgraph, 2))
    await rig.settle()
    await rig.clock.skip(period - 50)
    rig.complete(rig.find(subgraph, 1))
    await rig.settle()
    await rig.clock.skip(period - 50)
    assert not rig.flushes
    await rig.clock.skip(period + 200)
    await rig.settle()
    stuck = {"stall": Stall.WQE_SYNC, "status": Status.WATCHDOG, "issued": 4}
    assert await rig.registers.read(Registers.CONTEXT_STATUS) == {
        "state": ContextState.DRAINING,
        **stuck,
    }
    assert rig.flushes == [rig.route_of(1)]
    rig.complete(rig.find(subgraph, 3), Status.FLUSHED)
    assert await rig.finish(subgraph) == (Status.WATCHDOG, 3)
    assert await rig.registers.read(Registers.CONTEXT_STATUS) == {
        "state": ContextState.IDLE,
        **stuck,
    }
    assert await rig.registers.value(Registers.CONTEXT_PENDING) == 1 << 3
    assert await rig.registers.value(Registers.CONTEXT_BASE) == rig.code_addr(0)


@case(ENGINE, cycles=40_000)
async def aborts_at_random(run: Run) -> None:
    """Whenever an abort lands, the subgraph reports once, after its flushes, and leaves nothing."""
    rig = Rig(run, stall=0.3, latency=5)
    await rig.map_qps(2)
    rig.complete_after(3)
    outcomes = set()
    for attempt in range(run.size(24, icarus=3)):
        code = Subgraph()
        for _ in range(run.random.choice([1, 4, 30])):
            code.raw(bytes(in_flight()))
        subgraph = rig.launch(code)
        await run.cycles(run.random.randrange(80) if attempt else 0)
        if attempt != 1:
            rig.post(Kind.ABORT, 0)
        outcomes.add((await rig.finish(subgraph))[0])
        flushes = len(rig.flushes)
        await rig.settle()
        assert len(rig.flushes) == flushes
    assert outcomes == {Status.OK, Status.ABORTED}


@case(ENGINE, cycles=1_500)
async def rerouting(run: Run) -> None:
    """The same bytes follow a rewritten table to any NIC. A row that leads nowhere is unmapped."""
    rig = Rig(run)
    rig.complete_after(1)
    code = Subgraph()
    code.send(FULL.qps - 1, DATA, 64, 1)
    await rig.registers.write(Registers.ROUTE_COUNT, value=FULL.qps)
    for nic in run.size([*range(FULL.nics)], icarus=[FULL.nics - 1]):
        await rig.route(FULL.qps - 1, nic, run.random.randrange(FULL.qps_per_nic))
        assert await rig.finish(rig.launch(code)) == (Status.OK, 0)
    for nic, qp, valid in ((0, 0, 0), (FULL.nics, 0, 1), (0, FULL.qps_per_nic, 1)):
        await rig.route(FULL.qps - 1, nic, qp, valid)
        assert await rig.finish(rig.launch(code)) == (Status.QP_UNMAPPED, 0)


@case(ENGINE, cycles=1_000)
async def nonsense_is_dropped(run: Run) -> None:
    """Stray completions and a launch of a busy context are counted, and disturb nothing."""
    rig = Rig(run)
    await rig.map_qps(2)
    subgraph = rig.launch(in_flight())
    await rig.settle()
    failed = {"status": Status.FLUSHED, "opcode": Opcode.RECV}
    rig.post(Kind.COMPLETION, 0, posted.COMPLETION.pack(tag=0, **failed))
    rig.post(Kind.COMPLETION, 0, posted.COMPLETION.pack(tag=FULL.window + 1, **failed))
    rig.post(Kind.COMPLETION, FULL.contexts, posted.COMPLETION.pack(tag=1, **failed))
    rig.post(Kind.COMPLETION, 0, posted.COMPLETION.pack(tag=2, **failed))  # the COPY's slot
    rig.post(Kind.LAUNCH, 0, posted.LAUNCH.pack(wqes=1))
    rig.post(Kind.SUBMIT, 0)
    await rig.settle()
    assert await rig.registers.value(Registers.DROPPED) == 6
    rig.complete_after(1)
    assert await rig.finish(subgraph) == (Status.OK, 0)


@case(ENGINE, cycles=500)
async def register_port(run: Run) -> None:
    """The engine says what it is. An access that makes no sense gets SLVERR and changes nothing."""
    port = Rig(run, stall=0.3).registers
    identity = {"magic": 0x4547534D, "version": 1, "block": Target.ENGINE}
    assert await port.read(Registers.IDENTITY) == identity
    features = {"data_types": 0x1FFE, "operators": 0x1FE, "contexts": 8, "window": 64}
    assert await port.read(Registers.FEATURES) == features
    refused = [
        await port.manager.read(0xFF8, 8),
        await port.manager.read(Registers.ROUTE.address(), 8),
        await port.manager.read(Registers.CONTEXT_STATUS.address(FULL.contexts), 8),
        await port.manager.write(Registers.WQES.address(), b"\1" * 8),
        await port.manager.write(Registers.ROUTE.address(FULL.qps), bytes(8)),
        await port.manager.write(Registers.POLL_LIMIT.address(), bytes(4)),
    ]
    assert [answer.resp for answer in refused] == [AxiResp.SLVERR] * len(refused)
    assert await port.value(Registers.POLL_LIMIT) == 12
    assert await port.value(Registers.WQES) == 0
