"""The float lanes against Berkeley SoftFloat, and the integer lanes against Python's integers."""

from collections.abc import Callable, Iterator
from itertools import product
from random import Random

import numpy as np
import softfloatpy as sf

from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import ELEMENT_BYTES, DataType
from msgengine.tb.benches.nmc.harness import CANONICAL_NAN, NMC, Bench
from msgengine.tb.testkit import Run, case

Pair = tuple[int, int]

_FIELD_BITS = {DataType.FLOAT32: (8, 23), DataType.BFLOAT16: (8, 7), DataType.FLOAT16: (5, 10)}
"""Exponent and fraction."""


def _float32(a: bytes, b: bytes) -> bytes:
    return sf.f32_add(sf.Float32.from_bytes(a), sf.Float32.from_bytes(b)).to_bytes()


def _float16(a: bytes, b: bytes) -> bytes:
    return sf.f16_add(sf.Float16.from_bytes(a), sf.Float16.from_bytes(b)).to_bytes()


def _bfloat16(a: bytes, b: bytes) -> bytes:
    """SoftFloat has no BF16 sum. A BF16 is the top of an FP32, which is summed and rounded."""
    total = sf.Float32.from_bytes(_float32(a + bytes(2), b + bytes(2)))
    return sf.f32_to_bf16(total).to_bytes()


_ADDERS: dict[DataType, Callable[[bytes, bytes], bytes]] = {
    DataType.FLOAT32: _float32,
    DataType.BFLOAT16: _bfloat16,
    DataType.FLOAT16: _float16,
}


def softfloat_sum(dtype: DataType, a: int, b: int) -> int:
    size, (exponent, fraction) = ELEMENT_BYTES[dtype], _FIELD_BITS[dtype]
    total = int.from_bytes(_ADDERS[dtype](a.to_bytes(size), b.to_bytes(size)))
    is_nan = total % (1 << exponent + fraction) > (1 << exponent) - 1 << fraction
    return CANONICAL_NAN[dtype] if is_nan else total


def _specials(exponent: int, fraction: int) -> Iterator[Pair]:
    """All pairs of zeros, subnormals, least and greatest normals, infinities and NaNs."""
    top, ones = (1 << exponent) - 1, (1 << fraction) - 1
    fields = product((0, 1), (0, 1, top - 1, top), (0, 1, 1 << fraction - 1, ones))
    values = [(sign << exponent | e) << fraction | f for sign, e, f in fields]
    return ((a, b) for a in values for b in values)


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


async def _check_sums(
    bench: Bench, dtype: DataType, pairs: list[Pair], reference: Callable[[DataType, int, int], int]
) -> None:
    size = ELEMENT_BYTES[dtype]
    command = bench.place(dtype, size * len(pairs), [0, 0, 0])
    operands = np.array(pairs, f"<u{size}")
    bench.memory.write(command.src_a, operands[:, 0].tobytes())
    bench.memory.write(command.src_b, operands[:, 1].tobytes())
    bench.send(command)
    assert await bench.finish() is Status.OK
    sums = np.frombuffer(bench.result(command), f"<u{size}").tolist()
    for (a, b), found in zip(pairs, sums, strict=True):
        expected = reference(dtype, a, b)
        assert found == expected, f"{dtype.name} {a:#x} + {b:#x} is {found:#x}, not {expected:#x}"


@case(NMC, cycles=10_000)
async def softfloat(run: Run) -> None:
    """Subnormals, infinities, NaNs, signed zeros, rounding ties and random pairs, bit for bit."""
    bench = Bench.with_latency(run, 1)
    for dtype, fields in _FIELD_BITS.items():
        ties = list(_ties(*fields, every=run.size(1, icarus=8)))
        pairs = [*_specials(*fields), *ties, *run.size([(b, a) for a, b in ties], icarus=[])]
        pairs += [_random(*fields, run.random) for _ in range(run.size(15_000, icarus=300))]
        await _check_sums(bench, dtype, pairs, softfloat_sum)
        run.report(f"{dtype.name.lower()}_pairs", len(pairs))


@case(NMC, cycles=1_000)
async def integers_wrap(run: Run) -> None:
    """INT32 sums wrap, and no carry reaches the next element."""
    values = [0, 1, 0xFFFF, 0x7F80_0001, 0x7FFF_FFFF, 0x8000_0000, 0xFFFF_FFFF]
    pairs = [(a, b) for a in values for b in values]
    bench = Bench.with_latency(run, 1)
    await _check_sums(bench, DataType.INT32, pairs, lambda _, a, b: (a + b) % (1 << 32))
