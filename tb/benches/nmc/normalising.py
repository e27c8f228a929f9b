"""Results whose leading one is in each possible place."""

from collections.abc import Sequence

import numpy as np

from msgengine.hw.abi.wqe import ELEMENT_BYTES, FLOAT_TYPES, Operator
from msgengine.tb.benches.nmc import values
from msgengine.tb.benches.nmc.harness import NMC, Bench
from msgengine.tb.testkit import Run, case


@case(NMC, cycles=6_000, skip_icarus="softfloat samples the same logic")
async def every_leading_one(run: Run) -> None:
    """Differences that cancel down to each bit, and products of subnormals of each length."""
    bench, rng = Bench.with_latency(run, 1), run.random
    for dtype in FLOAT_TYPES:
        exponent, fraction = values.field_bits(dtype)
        sign, one = 1 << exponent + fraction, (1 << exponent - 1) - 1 << fraction
        # Eight of each, so that every kind of lane gets one.
        small = [1 << bit | rng.getrandbits(bit) for bit in range(fraction) for _ in range(8)]
        tests: list[tuple[Operator, Sequence[tuple[int, ...]]]] = [
            (Operator.SUM, [(one | each, sign | one) for each in small]),
            # The third of four sources meets the sum so far in a lane's other adder.
            (Operator.SUM, [(one | each, 0, sign | one, 0) for each in small]),
            (Operator.PROD, [(each, by) for by in (2 * one, 1, small[-1]) for each in small]),
        ]
        for op, columns in tests:
            rows = np.array(columns, f"u{ELEMENT_BYTES[dtype]}").T
            command = bench.place(dtype, rows[0].nbytes, op=op, sources=len(rows))
            await bench.check([command], [bench.fill(command, rows)])
