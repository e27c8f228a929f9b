"""Flow control: each field waits for what it names, and for nothing else."""

from msgengine.hw.abi.registers import EngineRegisters as Registers
from msgengine.hw.abi.registers import Stall
from msgengine.hw.abi.status import Status
from msgengine.hw.config import FULL, SMALL
from msgengine.sw.wqe import Subgraph
from msgengine.sw.wqe.builder import Flow
from msgengine.tb.benches.engine.rig import DATA, ENGINE, SMALL_ENGINE, Rig
from msgengine.tb.testkit import Run, case

# The flow control of WQE 5, the earlier WQEs that it must wait for, and the stall that shows.
WAITS: dict[str, tuple[Flow, list[int], Stall]] = {
    "wqe_sync": ({"wqe_sync": 3}, [2], Stall.WQE_SYNC),
    "rx_sync": ({"rx_sync": True}, [3, 0], Stall.RX_SYNC),
    "sync": ({"sync": True}, [4, 0, 2, 3, 1], Stall.SYNC),
    "combined": ({"wqe_sync": 4, "rx_sync": True}, [1, 0, 3], Stall.WQE_SYNC),
}


@case(ENGINE, cycles=1_000, each=WAITS)
async def waits_for(run: Run, wait: tuple[Flow, list[int], Stall]) -> None:
    """A WQE issues once the WQEs it names are complete, with all others still in flight."""
    await check_wait(Rig(run), wait)


async def check_wait(rig: Rig, wait: tuple[Flow, list[int], Stall]) -> None:
    flow, awaited, cause = wait
    rig.complete_after(None)
    await rig.map_qps(2)
    code = Subgraph()
    code.recv(0, DATA, 64, 1)
    code.send(1, DATA, 64, 1)
    code.copy(DATA, DATA + 64, 64)
    code.recv(1, DATA, 64, 1)
    code.write(0, DATA, 64, 1, DATA, 2)
    code.send(0, DATA, 64, 1, **flow)
    subgraph = rig.launch(code)
    await rig.settle()
    assert (await rig.registers.read(Registers.CONTEXT_STATUS))["stall"] == cause
    for index in awaited:
        assert subgraph.issued == 5
        rig.complete(rig.find(subgraph, index))
        await rig.settle()
    assert subgraph.issued == 6
    assert len(rig.held) == 6 - len(awaited)
    rig.complete_after(1)
    assert await rig.finish(subgraph) == (Status.OK, 0)


@case(ENGINE, cycles=1_000)
async def fence_holds_later_wqes(run: Run) -> None:
    """A fenced WQE does not wait for earlier ones, and later ones wait only for it."""
    rig = Rig(run)
    await rig.map_qps(1)
    code = Subgraph()
    code.send(0, DATA, 64, 1)
    code.recv(0, DATA, 64, 1, fence=True)
    code.nop(fence=True)
    code.copy(DATA, DATA + 64, 64)
    subgraph = rig.launch(code)
    await rig.settle()
    assert subgraph.issued == 2
    rig.complete(rig.find(subgraph, 1))
    await rig.settle()
    assert (subgraph.issued, [held.index for held in rig.held]) == (4, [0, 3])
    rig.complete_after(1)
    assert await rig.finish(subgraph) == (Status.OK, 0)


@case(ENGINE, cycles=2_000)
async def window_holds_64(run: Run) -> None:
    """64 WQEs are in flight at once, and the next waits for the oldest."""
    rig = Rig(run)
    await rig.map_qps(1)
    code = Subgraph()
    for _ in range(65):
        code.recv(0, DATA, 64, 1)
    # These point at WQEs 1 and 2, not at the WQEs that now have those slots.
    code.nop(wqe_sync=64)
    code.nop(wqe_sync=66)
    subgraph = rig.launch(code)
    await rig.settle()
    assert len(rig.held) == 64
    rig.complete(rig.find(subgraph, 63))
    await rig.settle()
    assert (await rig.registers.read(Registers.CONTEXT_STATUS))["stall"] == Stall.WINDOW
    assert await rig.registers.value(Registers.CONTEXT_PENDING) == (1 << 63) - 1
    for index in range(3):
        assert subgraph.issued == 64 + index
        rig.complete(rig.find(subgraph, index))
        await rig.settle()
    assert subgraph.issued == 67
    rig.complete_after(1)
    assert await rig.finish(subgraph) == (Status.OK, 0)


@case(ENGINE, cycles=4_000)
async def blocked_subgraphs_block_no_other(run: Run) -> None:
    """With the NMC full, the doorbells stalled and a WAIT unmet, the eighth context still runs."""
    rig = Rig(run)
    await rig.map_qps(1)
    copies, sends, wait, free = Subgraph(), Subgraph(), Subgraph(), Subgraph()
    for _ in range(60):
        copies.copy(DATA, DATA + 64, 64)
        sends.send(0, DATA, 64, 1)
        free.nop()
    wait.wait(DATA, "==", 1)
    free.set(DATA + 8, 7, sync=True)
    rig.outbox.stall = 1
    blocked = [rig.launch(code, n) for n, code in enumerate([*[copies] * 4, sends, sends, wait])]
    await run.cycles(600)
    assert len(rig.held) == FULL.nmc_commands
    last = rig.launch(free, 7)
    await run.until(lambda: rig.memory.read(DATA + 8, 1) == b"\7")
    assert all(subgraph.issued < 60 for subgraph in blocked)

    rig.outbox.stall = 0
    rig.memory.write(DATA, b"\1")
    rig.complete_after(1)
    for subgraph in (*blocked, last):
        assert await rig.finish(subgraph) == (Status.OK, 0)


@case(ENGINE, cycles=3_000)
async def full_unit_is_shared(run: Run) -> None:
    """At a full NMC each context gets its turn, whoever else issues, and no watchdog fires."""
    rig = Rig(run)
    many, one, nops = Subgraph(), Subgraph(), Subgraph()
    for _ in range(56):
        many.copy(DATA, DATA + 64, 64)
    for _ in range(200):
        nops.nop()
    one.copy(DATA, DATA + 64, 64)
    others = [rig.launch(many, context) for context in range(2, 6)]
    await rig.settle()
    late = rig.launch(one, 0, watchdog=6)
    await rig.settle()
    await rig.clock.skip(1000)
    others.append(rig.launch(nops, 1))
    await run.until(lambda: others[-1].issued)
    for _ in range(5):
        rig.complete(rig.held[0])
        await run.cycles(12)
    assert late.issued == 1
    rig.complete_after(1)
    for subgraph in (late, *others):
        assert await rig.finish(subgraph) == (Status.OK, 0)


def _random_subgraph(run: Run, size: int, location: int) -> tuple[Subgraph, int]:
    """A subgraph, and what it adds to `location`."""
    rng, code, total = run.random, Subgraph(), 0
    tightness = rng.choice([0.01, 0.05, 0.3])
    for index in range(size):
        flow: Flow = {
            "fence": rng.random() < tightness / 2,
            "rx_sync": rng.random() < tightness / 2,
            "sync": rng.random() < tightness / 2,
            "wqe_sync": rng.randint(0, min(index, 70)) if rng.random() < 3 * tightness else 0,
        }
        qp, length, key = rng.randrange(4), rng.getrandbits(20), rng.getrandbits(32)
        addr = rng.getrandbits(32) * 8
        match rng.randrange(12):
            case 0:
                code.nop(**flow)
            case 1 | 2:
                code.send(qp, addr, length, key, **flow)
            case 3 | 4 | 5:
                code.recv(qp, addr, length, key, **flow)
            case 6:
                code.write(qp, addr, length, key, rng.getrandbits(40), key ^ 1, **flow)
            case 7:
                code.write_imm(qp, addr, length, key, rng.getrandbits(40), 5, key ^ 2, **flow)
            case 8:
                dtype = rng.choice(FULL.data_types)
                sources = rng.randint(2, 16)
                code.reduce(
                    addr,
                    addr,
                    addr + (1 << 23),
                    length,
                    dtype,
                    sources=sources,
                    stride=1 << 23,
                    **flow,
                )
            case 9:
                code.copy(addr + 1, addr + (1 << 21), length, **flow)
            case 10:
                code.set(location, length, add=True, **flow)
                total += length
            case _:
                code.wait(location, ">=", total, **flow)
    return code, total


async def run_random_subgraphs(
    rig: Rig, rounds: int, longest: int, mean_cycles: float = 1.5
) -> None:
    run = rig.run
    await rig.map_qps()
    rig.complete_after(mean_cycles)
    contexts = range(rig.config.contexts)
    wqes = 0
    for _ in range(rounds):
        rig.memory.write(DATA, bytes(8 * len(contexts)))
        programs = [
            _random_subgraph(run, run.random.randint(0, longest), DATA + 8 * n) for n in contexts
        ]
        subgraphs = [rig.launch(code, n) for n, (code, _) in enumerate(programs)]
        for n, (code, total) in enumerate(programs):
            assert await rig.finish(subgraphs[n]) == (Status.OK, 0)
            assert rig.memory.read(DATA + 8 * n, 8) == total.to_bytes(8, "little")
            wqes += len(code)
    assert await rig.registers.value(Registers.WQES) == wqes
    assert await rig.registers.value(Registers.SUBGRAPHS) == rounds * len(contexts)
    assert not rig.flushes


@case(ENGINE, cycles=40_000, each={"smooth": 0.0, "stalled": 0.4})
async def random_subgraphs(run: Run, stall: float) -> None:
    """Random subgraphs in all 8 contexts keep their order, whatever the order of completions."""
    rig = Rig(run, stall=stall, latency=run.random.randint(1, 12))
    await run_random_subgraphs(rig, run.size(2, icarus=1), run.size(220, icarus=16))


@case(SMALL_ENGINE, cycles=40_000)
async def random_subgraphs_small(run: Run) -> None:
    """The same in the small configuration, where every queue fills and wraps."""
    rig = Rig(run, SMALL, stall=0.3, latency=3)
    await run_random_subgraphs(rig, run.size(8, icarus=2), run.size(80, icarus=25))
