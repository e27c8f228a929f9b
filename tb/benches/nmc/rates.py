"""Throughput and latency, on pipelined memory."""

from msgengine.hw.abi.wqe import ELEMENT_BYTES, FLOAT_TYPES, DataType, Operator
from msgengine.hw.config import FULL
from msgengine.tb.benches.nmc.harness import KINDS, NMC, Bench, element_bytes, operators
from msgengine.tb.testkit import Run, case

LATENCY = 600
_FULL_RATE = [kind for kind in KINDS if kind not in FLOAT_TYPES or element_bytes(kind) > 1]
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
    await bench.check([bench.place(run.random.choice(_FULL_RATE), 1024) for _ in range(count)])
    rate = 1024 * (count - 1) / (bench.done.cycles[-1] - bench.done.cycles[0])
    run.report("bytes_per_cycle", rate)
    assert rate == bench.width


@case(NMC, cycles=1_000)
async def one_cycle_memory(run: Run) -> None:
    """The latency of a 4 KiB sum; and one command a cycle, each of one beat and another type."""
    bench = Bench.with_latency(run, 1)
    await bench.check([bench.place(DataType.FLOAT32, 4096)])
    cycles = bench.done.cycles[0] - bench.commands.cycles[0]
    run.report("reduce_4k_cycles", cycles)
    assert cycles <= 55

    await bench.check([bench.place(kind, bench.width) for kind in _FULL_RATE * 4])
    ends = bench.done.cycles[1:]
    assert ends == list(range(ends[0], ends[0] + len(ends)))


@case(NMC, cycles=10_000, skip_icarus=_TOO_LONG)
async def many_sources(run: Run) -> None:
    """16 sources, each at its own alignment, keep both read ports busy under slow memory."""
    bench = Bench.with_latency(run, LATENCY)
    beats = FULL.nmc_buffer_beats // 2
    command = bench.place(DataType.BFLOAT16, beats * bench.width, [0, 2, 100], sources=16, gap=6)
    await bench.check([command])
    cycles = bench.done.cycles[0] - bench.commands.cycles[0] - 2 * LATENCY
    run.report("cycles_per_beat", cycles / beats)
    assert cycles / beats < 8.2


@case(NMC, cycles=15_000, each=[256, 4096], skip_icarus=_TOO_LONG)
async def small_many_sources(run: Run, length: int) -> None:
    """16 aligned sources: one command's latency, then a stream of them under slow memory."""
    bench = Bench.with_latency(run, LATENCY)
    beats = length // bench.width
    count = 1 + 3 * FULL.nmc_buffer_beats // (8 * beats)
    commands = [bench.place(DataType.BFLOAT16, length, sources=16) for _ in range(count)]
    await bench.check(commands[:1])
    alone = bench.done.cycles[0] - bench.commands.cycles[0] - 2 * LATENCY
    run.report("cycles_beyond_memory", alone)
    assert alone <= 7 * max(12, beats) + beats + 25

    await bench.check(commands[1:])
    cycles = bench.done.cycles[-1] - bench.commands.cycles[1] - 2 * LATENCY
    run.report("cycles_per_beat", cycles / (beats * (count - 1)))
    assert cycles <= 8 * beats * (count - 1) + alone


def _cycles_per_beat(dtype: DataType, op: Operator, sources: int) -> int:
    """The table in docs/numerics.md."""
    size, is_float = ELEMENT_BYTES[dtype], dtype in FLOAT_TYPES
    if op in (Operator.PROD, Operator.SCALED_SUM):
        return sources * ({1: 4, 2: 2, 4: 1, 8: 4}[size] if is_float else 8)
    return (sources + 1) // 2 * (2 if is_float and size == 1 else 1)


@case(NMC, cycles=60_000, skip_icarus="every pair of type and operator takes thousands of beats")
async def every_rate(run: Run) -> None:
    """Each type and operator runs at its documented rate, from 2 to 5 sources."""
    bench, beats = Bench.with_latency(run, 1), 16
    for dtype in FULL.data_types:
        for op in operators(dtype):
            length, sources = beats * bench.width, run.random.randint(2, 5)
            await bench.check([bench.place(dtype, length, op=op, sources=sources) for _ in "ab"])
            cycles = bench.done.cycles[-1] - bench.done.cycles[-2]
            assert cycles == beats * _cycles_per_beat(dtype, op, sources), (dtype, op, sources)
