"""Throughput and latency, on pipelined memory."""

from msgengine.hw.abi.wqe import DataType
from msgengine.hw.config import FULL
from msgengine.tb.benches.nmc.harness import KINDS, NMC, Bench
from msgengine.tb.testkit import Run, case

LATENCY = 600
_TOO_LONG = "covering the memory latency takes thousands of full beats"


@case(NMC, cycles=10_000, skip_icarus=_TOO_LONG)
async def long_reduction(run: Run) -> None:
    """At least 127 result bytes a cycle, with three different alignments and slow memory."""
    bench = Bench.with_latency(run, LATENCY)
    # Four times what an operand buffer holds, so that reading ahead cannot hide a slow refill.
    length = 4 * FULL.nmc_buffer_beats * bench.width + 10
    await bench.check([bench.place(DataType.BFLOAT16, length, [70, 2, 100])])
    beats = bench.ports["m_axi_s"].channels["w"].cycles
    rate = length / (beats[-1] - beats[0] + 1)
    run.report("bytes_per_cycle", rate)
    assert rate >= 127
    overhead = bench.done.cycles[0] - bench.commands.cycles[0] - len(beats) - 2 * LATENCY
    run.report("overhead_cycles", overhead)
    assert overhead < 30


@case(NMC, cycles=10_000, skip_icarus=_TOO_LONG)
async def small_commands(run: Run) -> None:
    """Aligned 1 KiB commands of mixed types leave no idle cycle, with slow memory."""
    bench = Bench.with_latency(run, LATENCY)
    count = 2 * FULL.nmc_commands + 16
    await bench.check([bench.place(run.random.choice(KINDS), 1024, [0] * 3) for _ in range(count)])
    rate = 1024 * (count - 1) / (bench.done.cycles[-1] - bench.done.cycles[0])
    run.report("bytes_per_cycle", rate)
    assert rate == bench.width


@case(NMC, cycles=1_000)
async def one_cycle_memory(run: Run) -> None:
    """The latency of a 4 KiB sum; and one command a cycle, each of one beat and another type."""
    bench = Bench.with_latency(run, 1)
    await bench.check([bench.place(DataType.FLOAT32, 4096, [0] * 3)])
    cycles = bench.done.cycles[0] - bench.commands.cycles[0]
    run.report("reduce_4k_cycles", cycles)
    assert cycles <= 50

    await bench.check([bench.place(kind, bench.width, [0] * 3) for kind in KINDS * 8])
    ends = bench.done.cycles[1:]
    assert ends == list(range(ends[0], ends[0] + len(ends)))
