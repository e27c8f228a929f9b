"""SET and WAIT."""

import operator

from msgengine.hw.abi.memory import SRAM
from msgengine.hw.abi.registers import EngineRegisters as Registers
from msgengine.hw.abi.status import Status
from msgengine.sw.wqe import Subgraph
from msgengine.tb.benches.engine.rig import DATA, ENGINE, Rig
from msgengine.tb.testkit import Run, case

_TOP = (1 << 64) - 1
_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def _store(rig: Rig, addr: int, value: int) -> None:
    rig.memory.write(addr, value.to_bytes(8, "little"))


def _load(rig: Rig, addr: int) -> int:
    return int.from_bytes(rig.memory.read(addr, 8), "little")


@case(ENGINE, cycles=12_000)
async def comparisons(run: Run) -> None:
    """Each comparison is unsigned and 64 bits wide. A WAIT that is not met ends in the watchdog."""
    rig = Rig(run)
    pairs = [(5, 5), (4, 5), (1 << 63, 1), (1 << 32, 0), (0, _TOP), (_TOP, _TOP), (7, 7 | 1 << 62)]
    for stored, value in pairs[: run.size(len(pairs), icarus=3)]:
        _store(rig, SRAM.stop - 8, stored)
        subgraphs = {}
        for context, (name, holds) in enumerate(_COMPARISONS.items()):
            code = Subgraph()
            code.wait(SRAM.stop - 8, name, value)
            subgraphs[name] = (rig.launch(code, context, watchdog=6), holds(stored, value))
        for name, (subgraph, met) in subgraphs.items():
            expected = Status.OK if met else Status.WATCHDOG
            assert await rig.finish(subgraph) == (expected, 0), f"{stored} {name} {value}"
        assert _load(rig, SRAM.stop - 8) == stored


@case(ENGINE, cycles=1_000)
async def arithmetic_wraps(run: Run) -> None:
    """A store, an add and a subtract change their 8 bytes and no others."""
    rig = Rig(run, stall=0.3)
    rig.memory.write(DATA, b"\xaa" * 40)
    code = Subgraph()
    code.set(DATA + 8, _TOP - 1)
    code.set(DATA + 8, 5, add=True)
    code.set(DATA + 24, 2)
    code.wait(DATA + 24, "<", 3, subtract=True)
    assert await rig.finish(rig.launch(code)) == (Status.OK, 0)
    untouched = int("aa" * 8, 16)
    found = [_load(rig, DATA + 8 * n) for n in range(5)]
    assert found == [untouched, 3, untouched, _TOP, untouched]


@case(ENGINE, cycles=30_000)
async def counting_semaphore(run: Run) -> None:
    """Four producers and four consumers on one location lose no count."""
    rig = Rig(run, stall=0.2, latency=6)
    await rig.registers.write(Registers.POLL_LIMIT, value=4)
    rounds = run.size(12, icarus=2)
    producer, consumer = Subgraph(), Subgraph()
    for _ in range(rounds):
        producer.set(DATA, 3, add=True)
        consumer.wait(DATA, ">=", 2, subtract=True)
    for subgraph in [rig.launch(consumer if n % 2 else producer, n) for n in range(8)]:
        assert await rig.finish(subgraph) == (Status.OK, 0)
    assert _load(rig, DATA) == 4 * rounds
    attempts = len(rig.atomics.channels["aw"].cycles)
    assert attempts > 8 * rounds, "no exclusive write ever failed, so nothing was shown"


@case(ENGINE, cycles=4_000)
async def wait_backs_off(run: Run) -> None:
    """A trigger's WAIT outlasts the watchdog, asleep, and polls no faster than its limit."""
    rig = Rig(run)
    code = Subgraph()
    code.wait(DATA, "==", 1, no_watchdog=True)
    subgraph = rig.launch(code, watchdog=7)
    polls = rig.atomics.channels["ar"].cycles
    await run.until(lambda: polls)
    await rig.clock.skip(50_000)
    before = len(polls)
    await rig.clock.skip(40 * 4096)
    assert len(polls) - before in (39, 40, 41)
    assert not subgraph.done
    _store(rig, DATA, 1)
    await rig.clock.skip(4096)
    assert await rig.finish(subgraph) == (Status.OK, 0)


@case(ENGINE, cycles=8_000)
async def waiters_wake_together(run: Run) -> None:
    """WAITs that have backed off and then collide on one semaphore do not back off again."""
    rig = Rig(run)
    code = Subgraph()
    code.wait(DATA, ">=", 1, subtract=True)
    subgraphs = [rig.launch(code, context) for context in range(4)]
    await run.until(lambda: subgraphs[-1].issued)
    await rig.clock.skip(40_000)
    _store(rig, DATA, len(subgraphs))
    await rig.clock.skip(4096 + 200)
    assert all(subgraph.done for subgraph in subgraphs)
    assert _load(rig, DATA) == 0


@case(ENGINE, cycles=1_000)
async def memory_errors(run: Run) -> None:
    """A bus error, or memory without exclusive access, stops the subgraph and writes nothing."""
    rig = Rig(run)
    rig.atomics.faulty.append(range(DATA, DATA + 8))
    rig.atomics.exclusive = False
    store, wait, add = Subgraph(), Subgraph(), Subgraph()
    store.set(DATA, 1)
    wait.wait(DATA, "==", 0)
    add.set(DATA + 8, 1, add=True)
    assert await rig.finish(rig.launch(store)) == (Status.WRITE_ERROR, 0)
    assert await rig.finish(rig.launch(wait)) == (Status.READ_ERROR, 0)
    assert await rig.finish(rig.launch(add)) == (Status.ATOMIC_UNSUPPORTED, 0)
    assert rig.memory.read(DATA, 16) == bytes(16)
