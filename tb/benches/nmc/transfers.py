"""Lengths, alignments and addresses, on cocotbext-axi's RAMs with random stalls."""

from dataclasses import replace
from itertools import product

from msgengine.hw.abi.memory import HBM, SRAM
from msgengine.hw.abi.wqe import SOURCES, DataType, Operator
from msgengine.hw.config import SMALL
from msgengine.tb.benches.nmc.harness import COPY, KINDS, NMC, SMALL_NMC, Bench, Command
from msgengine.tb.build import block
from msgengine.tb.testkit import Run, case

_LEAST = replace(
    SMALL, nmc_bytes=8, nmc_commands=1, nmc_buffer_beats=2, data_types=(DataType.FLOAT16,)
)
_LEAST_NMC = block("nmc_least", "msgengine.hw.nmc.top:Nmc", _LEAST)


@case(NMC, cycles=100_000)
async def mixed(run: Run) -> None:
    """Random types, lengths and alignments back to back, in place and across pages."""
    bench = Bench.with_rams(run, stall=0.2)
    await bench.check([bench.random_command(4) for _ in range(run.size(150, icarus=20))])
    await bench.check([bench.random_command(80) for _ in range(run.size(12, icarus=2))])


@case(NMC, cycles=10_000)
async def every_shift(run: Run) -> None:
    """Each aligner at each distance between source and result that it can meet."""
    bench = Bench.with_rams(run, stall=0)
    width, commands = bench.width, []
    for shift in range(0, width, run.size(1, icarus=13)):
        dtype, size = (COPY, 1) if shift % 2 else (DataType.BFLOAT16, 2)
        dst = run.random.randrange(0, width, size)
        commands.append(bench.place(dtype, 2 * width, [dst, dst + shift, dst + width - shift]))
    await bench.check(commands)


@case(NMC, cycles=10_000)
async def high_addresses(run: Run) -> None:
    """Each address in turn across 2^31 and 2^32, and against the ends of HBM and SRAM."""
    bench = Bench.with_rams(run, stall=0.2)
    length = run.size(1204, icarus=204)
    starts = [0, (1 << 31) - 100, (1 << 32) - 100, HBM.stop - length, SRAM.stop - length]
    for turn, dtype in enumerate([COPY, *DataType][: len(starts)]):
        dst, src_a, src_b = (starts[(turn + n) % len(starts)] for n in range(3))
        await bench.check([Command(dtype, length, dst, src_a, src_b)])


@case(SMALL_NMC, cycles=30_000)
async def every_edge(run: Run) -> None:
    """Small NMC: every result offset, source offset and length, from none to over a beat."""
    bench = Bench.with_rams(run, stall=0)
    offsets = range(0, bench.width, 2)
    sweep = list(product(offsets, offsets, range(0, bench.width + 5, 2)))
    await bench.check(
        [
            bench.place(DataType.FLOAT16, length, [dst, src, run.random.choice(offsets)])
            for dst, src, length in run.random.sample(sweep, run.size(len(sweep), icarus=60))
        ]
    )


@case(SMALL_NMC, cycles=200_000)
async def full_queues(run: Run) -> None:
    """Small NMC: random commands under heavy stalls, so that every queue fills and wraps."""
    bench = Bench.with_rams(run, stall=0.5)
    await bench.check([bench.random_command(40) for _ in range(run.size(100, icarus=20))])


@case(NMC, cycles=30_000)
async def every_source_count(run: Run) -> None:
    """2 to 16 sources at unlike alignments, in place on each in turn, and over several tiles."""
    bench, commands = Bench.with_latency(run, 3, stall=0.1), []
    for sources in run.size(SOURCES, icarus=(3, 16)):
        for target in run.size(range(sources), icarus=[sources - 1]):
            command = bench.random_command(3, KINDS[1:], Operator.SUM, sources)
            commands.append(replace(command, dst=command.addresses[target]))
    for extra in run.size((-4, 0, 4, 64 * bench.width), icarus=()):
        length = 64 * bench.width + extra
        commands.append(bench.place(DataType.FLOAT32, length, [0, 4, 8], sources=5, gap=12))
    await bench.check(commands)


@case(_LEAST_NMC, cycles=30_000)
async def least_sizes(run: Run) -> None:
    """An NMC with every size at its least, and FP16 alone, still sums and copies."""
    bench = Bench.with_rams(run, stall=0.2)
    await bench.check([bench.random_command(12, (COPY, *_LEAST.data_types)) for _ in range(30)])
