"""What a REDUCE computes, in numpy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from msgengine.hw.abi.wqe import FLOAT_TYPES, DataType, Operator
from msgengine.sw.elements import NUMPY_TYPES, Array, accumulator_type

_Step = Callable[[Array, Array], Array]

_QUIET_NANS = {
    DataType.FLOAT64: 0x7FF8 << 48,
    DataType.FLOAT32: 0x7FC0_0000,
    DataType.BFLOAT16: 0x7FC0,
    DataType.FLOAT16: 0x7E00,
    DataType.FLOAT8_E4M3FN: 0x7F,
    DataType.FLOAT8_E5M2: 0x7E,
}


def _least(a: Array, b: Array) -> Array:
    return np.where(a == b, np.where(np.signbit(a), a, b), np.minimum(a, b))


def _greatest(a: Array, b: Array) -> Array:
    return np.where(a == b, np.where(np.signbit(a), b, a), np.maximum(a, b))


_STEPS: dict[Operator, _Step] = {
    Operator.SUM: np.add,
    Operator.SCALED_SUM: np.add,
    Operator.MIN: _least,
    Operator.MAX: _greatest,
    Operator.PROD: np.multiply,
    Operator.AND: np.bitwise_and,
    Operator.OR: np.bitwise_or,
    Operator.XOR: np.bitwise_xor,
}


@dataclass
class Outcome:
    data: bytes = b""
    overflow: bool = False
    invalid: bool = False


def reduce(sources: Sequence[bytes], dtype: DataType, op: Operator, scale: int) -> Outcome:
    """`scale` is the WQE's field."""
    element, wide = NUMPY_TYPES[dtype], accumulator_type(dtype)
    outcome = Outcome()

    def apply(step: _Step, a: Array, b: Array) -> Array:
        result = step(a, b)
        if dtype in FLOAT_TYPES and not np.isfinite(result).all():
            outcome.overflow |= bool((np.isinf(result) & np.isfinite(a) & np.isfinite(b)).any())
            outcome.invalid |= bool((np.isnan(result) & ~np.isnan(a) & ~np.isnan(b)).any())
        return result

    with np.errstate(all="ignore"):
        total, *rest = [np.frombuffer(source, element).astype(wide) for source in sources]
        if op is Operator.SCALED_SUM:
            factor = np.array(scale, f"u{wide.itemsize}").view(wide)
            total, *rest = [apply(np.multiply, array, factor) for array in (total, *rest)]
        for array in rest:
            total = apply(_STEPS[op], total, array)
        result = total.astype(element)
        if dtype in FLOAT_TYPES:
            outcome.overflow |= bool((np.isfinite(total) & ~np.isfinite(result)).any())
            result.view(f"u{element.itemsize}")[np.isnan(result)] = _QUIET_NANS[dtype]
    outcome.data = result.tobytes()
    return outcome
