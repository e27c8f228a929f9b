"""The reference interpreter's arithmetic against what the NMC's bench expects of the RTL."""

from random import Random

import pytest

from msgengine.hw.abi.wqe import SOURCES, DataType, Operator
from msgengine.tb.benches.nmc import values
from msgengine.tb.benches.nmc.expected import reduction
from msgengine.tb.benches.nmc.harness import operators
from msgengine.tb.benches.nmc.softfloat import SOFTFLOAT_TYPES, softfloat_reduction
from msgengine.tb.reference.arithmetic import reduce

SEED = 1


@pytest.mark.parametrize("dtype", DataType, ids=lambda dtype: dtype.name)
def test_results_and_flags_agree(dtype):
    print("seed", SEED)
    rng, flags = Random(SEED), set()
    for op in operators(dtype):
        for _ in range(200):
            rows = values.operands(rng, dtype, rng.choice([2, *SOURCES]), rng.choice([0, 1, 1, 9]))
            scale = values.scale(rng, dtype) if op is Operator.SCALED_SUM else 0
            sources = [row.tobytes() for row in rows]
            found = vars(reduce(sources, dtype, op, scale))
            assert found == vars(reduction(sources, dtype, op, scale)), (op, rows, scale)
            if dtype in SOFTFLOAT_TYPES and op not in (Operator.MIN, Operator.MAX):
                assert found == vars(softfloat_reduction(rows, dtype, op, scale)), (op, rows, scale)
            flags |= {name for name in ("overflow", "invalid") if found[name]}
    assert flags == ({"overflow", "invalid"} if "FLOAT" in dtype.name else set())
