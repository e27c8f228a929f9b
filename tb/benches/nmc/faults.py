"""Error responses, a full command queue, and ports that stop."""

import cocotb

from msgengine.hw.abi.memory import HBM
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import DataType, Operator
from msgengine.hw.config import FULL
from msgengine.hw.nmc.command import LENGTH_BITS
from msgengine.tb.benches.nmc.harness import (
    COPY,
    NMC,
    PORTS,
    SMALL_NMC,
    Bench,
    Command,
    assert_same,
)
from msgengine.tb.models.memory import Memory
from msgengine.tb.testkit import AxiMonitor, Run, Sink, case


def _break_beat(bench: Bench, port: str, address: int, length: int) -> int:
    """Make one of the beats at `address` fail. Returns how many bytes come before it."""
    beats = range(address - address % bench.width, address + length, bench.width)
    beat = bench.run.random.choice([beats[0], beats[-1], bench.run.random.choice(beats)])
    bench.ports[port].faulty.append(range(beat, beat + bench.width))
    return max(0, beat - address)


def _sources_of(port: str, command: Command) -> list[int]:
    """The sources that a port reads."""
    if command.op in (Operator.PROD, Operator.SCALED_SUM):
        return command.addresses if port == "m_axi_a" else []
    return command.addresses[PORTS.index(port) :: 2]


@case(SMALL_NMC, cycles=60_000)
async def error_responses(run: Run) -> None:
    """A failed beat gives its command's status, spares its neighbours, and is never written."""
    bench = Bench.with_latency(run, 5, stall=0.2)
    plans = []
    for _ in range(run.size(200, icarus=40)):
        command = bench.random_command(20, gap=2 * bench.width)
        expected, status, good = bench.fill(command).data, Status.OK, command.length
        broken = run.random.sample(PORTS, run.random.choice([0, 1, 1, 2])) if good else []
        if "m_axi_s" in broken:
            _break_beat(bench, "m_axi_s", command.dst, command.length)
            status = Status.WRITE_ERROR
        for port in sorted({*broken} - {"m_axi_s"}):
            if sources := _sources_of(port, command):
                source = run.random.choice(sources)
                good = min(good, _break_beat(bench, port, source, command.length))
                status = Status.READ_ERROR
        plans.append((command, status, broken, expected, bench.result(command), good))
        bench.send(command)

    for command, status, broken, expected, before, good in plans:
        assert (await bench.finish(command))[0] is status, command
        # Writing stops at the start of the first result beat that needs a failed byte.
        kept = good if good == command.length else max(0, good - (command.dst + good) % bench.width)
        if "m_axi_s" not in broken:
            assert_same(bench.result(command), expected[:kept] + before[kept:], command)
        assert bench.result(command)[kept:] == before[kept:], command


@case(NMC, cycles=10_000)
async def full_command_queue(run: Run) -> None:
    """Exactly `nmc_commands` go in, one a cycle, whichever of memory and `done` is holding them."""
    bench = Bench.with_latency(run, 1)
    capacity = FULL.nmc_commands
    for held in bench.ports["m_axi_a"].channels["ar"], bench.done:
        held.stall = 1
        await run.cycles(2)
        taken = len(bench.commands.cycles)
        commands = [bench.place(COPY, n % 3, [n, 1, 0]) for n in range(1, capacity + 2)]
        checking = cocotb.start_soon(bench.check(commands))
        await run.cycles(capacity + 50)
        cycles = bench.commands.cycles[taken:]
        assert cycles == list(range(cycles[0], cycles[0] + capacity))
        held.stall = 0
        await checking


@case(SMALL_NMC, cycles=10_000)
async def blocks_no_port(run: Run) -> None:
    """While B's data is withheld, `rready` stays high and no write burst is left unfinished."""
    bench = Bench.with_latency(run, 3)
    b_data = bench.ports["m_axi_b"].channels["r"]
    writes = AxiMonitor(run, "m_axi_s")

    def always_ready() -> None:
        assert run.dut.m_axi_a_rready.value and run.dut.m_axi_b_rready.value

    run.each_cycle(always_ready)
    command = bench.place(DataType.INT32, 60 * bench.width, [20, 8, 12], sources=5)
    checking = cocotb.start_soon(bench.check([command]))
    while not checking.done():
        await run.cycles(run.random.randint(1, 9))
        b_data.stall = 1
        await run.cycles(40)
        assert writes.idle, "a write burst is waiting for a read"
        b_data.stall = 0
    await checking


@case(NMC, cycles=3_000)
async def huge_then_reset(run: Run) -> None:
    """Lengths over 2^31 to 2^34 read exactly one buffer ahead; a reset then leaves no trace."""
    bench, requests = Bench(run, Memory(), stall=0), Sink(run, "m_axi_a_ar")
    for power in range(31, LENGTH_BITS):
        bench.commands.send(copy=1, dst=HBM.stop // 2, length=(1 << power) + 1)
        await run.cycles(60)
        beats = [burst["len"] + 1 for burst in await requests.collect(len(requests.queue))]
        assert sum(beats) == FULL.nmc_buffer_beats
        run.dut.rst.value = 1
        await run.cycles(1)
        run.dut.rst.value = 0
    bench.attach(latency=1, stall=0)
    await bench.check([bench.random_command(3) for _ in range(8)])
    requests.queue.clear()
