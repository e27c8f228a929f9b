"""What a reduction must give, from numpy and ml_dtypes alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from msgengine.hw.abi.wqe import DataType, Operator

Array = NDArray[Any]

CANONICAL_NAN = {
    DataType.FLOAT64: 0x7FF8_0000_0000_0000,
    DataType.FLOAT32: 0x7FC0_0000,
    DataType.BFLOAT16: 0x7FC0,
    DataType.FLOAT16: 0x7E00,
    DataType.FLOAT8_E4M3FN: 0x7F,
    DataType.FLOAT8_E5M2: 0x7E,
}

_UFUNCS: dict[Operator, np.ufunc] = {
    Operator.SUM: np.add,
    Operator.SCALED_SUM: np.add,
    Operator.PROD: np.multiply,
    Operator.MIN: np.minimum,
    Operator.MAX: np.maximum,
    Operator.AND: np.bitwise_and,
    Operator.OR: np.bitwise_or,
    Operator.XOR: np.bitwise_xor,
}


@dataclass(frozen=True)
class Outcome:
    data: bytes
    overflow: bool = False
    invalid: bool = False


def numpy_type(dtype: DataType) -> np.dtype[Any]:
    name = dtype.name.lower()
    return np.dtype(getattr(ml_dtypes, name, name))


def accumulator(dtype: DataType) -> np.dtype[Any]:
    """The type that a float is combined in, and that of its scale."""
    return np.dtype(np.float64 if dtype is DataType.FLOAT64 else np.float32)


def bits_of(array: Array) -> Array:
    return array.view(f"u{array.itemsize}")


def scale_field(dtype: DataType, scale: float) -> int:
    return int(bits_of(np.array(scale, accumulator(dtype))))


def reduction(sources: Sequence[bytes], dtype: DataType, op: Operator, scale: int) -> Outcome:
    element = numpy_type(dtype)
    rows = np.stack([np.frombuffer(source, element) for source in sources])
    if dtype not in CANONICAL_NAN:
        return Outcome(_UFUNCS[op].reduce(rows, dtype=element).tobytes())
    with np.errstate(all="ignore"):
        total, steps = _combine(rows.astype(accumulator(dtype)), op, scale)
        result = total.astype(element)
        overflow = (np.isfinite(total) & ~np.isfinite(result)).any()
        overflow |= any((np.isfinite(a) & np.isfinite(b) & np.isinf(c)).any() for a, b, c in steps)
        invalid = any((~np.isnan(a) & ~np.isnan(b) & np.isnan(c)).any() for a, b, c in steps)
        bits_of(result)[np.isnan(result)] = CANONICAL_NAN[dtype]
    return Outcome(result.tobytes(), bool(overflow), invalid)


def _combine(rows: Array, op: Operator, scale: int) -> tuple[Array, list[tuple[Array, ...]]]:
    """The total of a float's rows, and the operands and result of every step."""
    steps: list[tuple[Array, ...]] = []
    if op is Operator.SCALED_SUM:
        factor = np.array(scale, f"u{rows.itemsize}").view(rows.dtype)
        steps.append((rows, factor, rows * factor))
        rows = steps[0][2]
    totals = _UFUNCS[op].accumulate(rows)
    steps.append((totals[:-1], rows[1:], totals[1:]))
    total = totals[-1]
    if op in (Operator.MIN, Operator.MAX):  # numpy does not order the zeros
        negative = np.signbit(rows).any(0) if op is Operator.MIN else np.signbit(rows).all(0)
        total = np.where(total == 0, np.copysign(total, 0.5 - negative), total).astype(rows.dtype)
    return total, steps
