"""Every type and operator, bit for bit and with its flags."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from math import inf, nan
from random import Random

import numpy as np

from msgengine.hw.abi.wqe import ELEMENT_BYTES, FLOAT_TYPES, SOURCES, DataType, Operator
from msgengine.tb.benches.nmc import values
from msgengine.tb.benches.nmc.expected import (
    CANONICAL_NAN,
    Array,
    Outcome,
    bits_of,
    numpy_type,
    scale_field,
)
from msgengine.tb.benches.nmc.harness import NMC, SMALL_NMC, Bench, Command, operators
from msgengine.tb.benches.nmc.softfloat import SOFTFLOAT_TYPES, softfloat_reduction
from msgengine.tb.testkit import Run, case

Pair = tuple[int, ...]


def _ties(exponent: int, fraction: int, every: int) -> Iterator[Pair]:
    """Sums and differences on, just below and just above a tie, at each distance of exponents."""
    top, ones = (1 << exponent) - 2, (1 << fraction) - 1
    for distance in (*range(0, fraction - 1, every), *range(fraction - 1, fraction + 5)):
        half = 1 << distance >> 1
        smalls = {(half + nudge) & ones for nudge in (-1, 0, 1)}
        for e, large, small, sign in product((top, top - 1), (0, 1, ones), sorted(smalls), (0, 1)):
            yield e << fraction | large, (sign << exponent | e - distance) << fraction | small


def _random(exponent: int, fraction: int, rng: Random) -> Pair:
    """Exponents are mostly close, and fractions often so, for carries and cancellation."""
    top = (1 << exponent) - 1
    e = rng.choice([rng.randint(0, top), rng.randint(0, fraction + 2), top - rng.randint(1, 3)])
    other = e + rng.choice([0, 1, rng.randint(0, fraction + 4), rng.randint(0, top)])
    f = rng.getrandbits(fraction)
    fields = [(e, f), (other % (top + 1), f ^ rng.getrandbits(rng.randint(0, fraction)))]
    rng.shuffle(fields)
    a, b = ((rng.getrandbits(1) << exponent | e) << fraction | f for e, f in fields)
    return a, b


def _rows(dtype: DataType, pairs: list[Pair]) -> Array:
    return np.array(pairs, f"u{ELEMENT_BYTES[dtype]}").T


def _command(bench: Bench, dtype: DataType, op: Operator, rows: Array) -> Command:
    return bench.place(dtype, rows[0].nbytes, op=op, sources=len(rows))


@case(NMC, cycles=30_000)
async def softfloat(run: Run) -> None:
    """Special values, rounding ties, random pairs and many sources, against SoftFloat."""
    bench = Bench.with_latency(run, 1)
    for dtype in SOFTFLOAT_TYPES:
        await _check_softfloat(bench, dtype)


async def _check_softfloat(bench: Bench, dtype: DataType) -> None:
    run, rng, fields = bench.run, bench.run.random, values.field_bits(dtype)
    specials = list(product(values.edges(dtype), repeat=2))
    ties = list(_ties(*fields, every=1))
    randoms = [_random(*fields, rng) for _ in range(2_000)]
    tests = []
    for op, pairs in (Operator.SUM, specials + ties + randoms), (Operator.PROD, specials + randoms):
        tests.append((op, _rows(dtype, rng.sample(pairs, run.size(len(pairs), icarus=60)))))
    for op in [Operator.SUM, Operator.PROD, Operator.SCALED_SUM] * run.size(6, icarus=1):
        tests.append((op, values.operands(rng, dtype, run.size(rng.choice(SOURCES), icarus=3), 16)))
    for op, rows in tests:
        command = _command(bench, dtype, op, rows)
        bench.fill(command, rows)
        await bench.check([command], [softfloat_reduction(rows, dtype, op, command.scale)])


@case(NMC, cycles=150_000)
async def every_operator(run: Run) -> None:
    """Each type and operator on all pairs of edge values, and on random commands, against numpy."""
    bench = Bench.with_latency(run, 1)
    kinds = [(dtype, op) for dtype in DataType for op in operators(dtype)]
    for dtype, op in kinds if run.sim != "icarus" else run.random.sample(kinds, 12):
        pairs = list(product(values.edges(dtype), repeat=2))
        rows = _rows(dtype, run.random.sample(pairs, run.size(len(pairs), icarus=32)))
        edge = _command(bench, dtype, op, rows)
        others = [bench.random_command(4, [dtype], op) for _ in range(run.size(5, icarus=0))]
        await bench.check([edge, *others], [bench.fill(edge, rows), *map(bench.fill, others)])


@case(SMALL_NMC, cycles=60_000)
async def flags_of_one_element(run: Run) -> None:
    """One odd element, in any lane, part, source or tile, flags its own command and no other."""
    bench, rng = Bench.with_latency(run, 2, stall=0.1), run.random
    commands, outcomes = [], []
    for _ in range(run.size(300, icarus=12)):
        dtype = rng.choice(FLOAT_TYPES)
        command = bench.random_command(12, [dtype], rng.choice(operators(dtype)), rng.randint(2, 5))
        rows = bits_of(
            np.ones((command.sources, command.length // ELEMENT_BYTES[dtype]), numpy_type(dtype))
        )
        if command.length:
            odd = np.array([_largest(dtype), -_largest(dtype), inf, -inf, 0], numpy_type(dtype))
            rows[:, rng.randrange(rows.shape[1])] = rng.choices(bits_of(odd).tolist(), k=len(rows))
        commands.append(command)
        outcomes.append(bench.fill(command, rows))
    await bench.check(commands, outcomes)
    seen = {(outcome.overflow, outcome.invalid) for outcome in outcomes}
    assert len(seen) >= run.size(3, icarus=1)


def _largest(dtype: DataType) -> float:
    return float(values.float_info(dtype).max)


@case(SMALL_NMC, cycles=10_000)
async def hard_cases(run: Run) -> None:
    """Results that are known without a model, each from one command."""
    bench = Bench.with_latency(run, 1)

    async def gives(
        dtype: DataType, op: Operator, column: Sequence[float], result: float, **flags: bool
    ) -> None:
        rows, expected = (bits_of(np.array(x, numpy_type(dtype))) for x in (column, [result]))
        expected[:] = CANONICAL_NAN[dtype] if result != result else expected
        command = _command(bench, dtype, op, rows[:, None])
        if op is Operator.SCALED_SUM:
            command = replace(command, scale=scale_field(dtype, 1 / len(column)))
        bench.fill(command, rows[:, None])
        await bench.check([command], [Outcome(expected.tobytes(), **flags)])

    bf16, e4m3 = DataType.BFLOAT16, DataType.FLOAT8_E4M3FN
    await gives(bf16, Operator.SCALED_SUM, [_largest(bf16)] * 10, _largest(bf16))
    await gives(bf16, Operator.SUM, [_largest(bf16)] * 10, inf, overflow=True)
    await gives(bf16, Operator.SUM, [256] + [1] * 14, 270)  # rounding at each hop would give 256
    await gives(DataType.FLOAT32, Operator.SUM, [2.0**24, 1, 1, -(2.0**24)], 0)  # in source order
    await gives(DataType.FLOAT16, Operator.SUM, [65504, 65504, -65504], 65504)
    await gives(DataType.FLOAT16, Operator.SUM, [1, inf, -inf], nan, invalid=True)
    await gives(e4m3, Operator.SUM, [448, 16], 448)
    await gives(e4m3, Operator.SUM, [448, 18], nan, overflow=True)
    await gives(DataType.INT32, Operator.SUM, [2**31 - 1, 1], -(2**31))
    for dtype in run.size(FLOAT_TYPES, icarus=(bf16,)):
        for place in range(5):
            for op, winner, loser in (Operator.MIN, -0.0, 0.0), (Operator.MAX, 0.0, -0.0):
                for odd in winner, nan:
                    await gives(dtype, op, [loser] * place + [odd] + [loser] * (4 - place), odd)


@case(NMC, cycles=1_000_000, each=FLOAT_TYPES, long=True, skip_icarus="it takes thousands of beats")
async def many_pairs(run: Run, dtype: DataType) -> None:
    """Every operator on all pairs of 8-bit floats, or on 2^18 random pairs of wider ones."""
    bench, fields = Bench.with_latency(run, 1), values.field_bits(dtype)
    pairs: list[Pair] = list(product(range(256), repeat=2))
    if ELEMENT_BYTES[dtype] > 1:
        pairs = [_random(*fields, run.random) for _ in range(1 << 18)]
    for op in operators(dtype):
        for rows in np.split(_rows(dtype, pairs), 64, axis=1):
            command = _command(bench, dtype, op, rows)
            await bench.check([command], [bench.fill(command, rows)])
