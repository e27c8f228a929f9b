"""Float reductions and their flags, from Berkeley SoftFloat."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import softfloatpy as sf

from msgengine.hw.abi.wqe import ELEMENT_BYTES, DataType, Operator
from msgengine.tb.benches.nmc.expected import CANONICAL_NAN, Array, Outcome


def _same(number: Any) -> Any:
    return number


_TYPES: dict[DataType, tuple[Any, ...]] = {
    DataType.FLOAT64: (sf.Float64, _same, _same),
    DataType.FLOAT32: (sf.Float32, _same, _same),
    DataType.BFLOAT16: (sf.BFloat16, sf.bf16_to_f32, sf.f32_to_bf16),
    DataType.FLOAT16: (sf.Float16, sf.f16_to_f32, sf.f32_to_f16),
}
"""The class of an element, and how it is widened and narrowed."""

SOFTFLOAT_TYPES = tuple(_TYPES)


def softfloat_reduction(rows: Array, dtype: DataType, op: Operator, scale: int) -> Outcome:
    """A sum, product or scaled sum of `rows`, which hold bits. Each step is one call."""
    element, widen, narrow = _TYPES[dtype]
    double, size = dtype is DataType.FLOAT64, ELEMENT_BYTES[dtype]
    wide: Any = sf.Float64 if double else sf.Float32
    add, multiply = (sf.f64_add, sf.f64_mul) if double else (sf.f32_add, sf.f32_mul)
    factor = _quiet(wide.from_bytes(scale.to_bytes(8 if double else 4)))

    def result(numbers: Sequence[Any]) -> bytes:
        if op is Operator.SCALED_SUM:
            numbers = [multiply(number, factor) for number in numbers]
        total = reduce(multiply if op is Operator.PROD else add, numbers)
        data: bytes = (
            CANONICAL_NAN[dtype].to_bytes(size) if total.is_nan() else narrow(total).to_bytes()
        )
        return data[::-1]

    columns = [
        [_quiet(widen(element.from_bytes(bits.to_bytes(size)))) for bits in column]
        for column in rows.T.tolist()
    ]
    sf.set_exception_flags(0)
    data = b"".join(map(result, columns))
    flags = (sf.ExceptionFlag.OVERFLOW, sf.ExceptionFlag.INVALID)
    return Outcome(data, *map(sf.test_exception_flags, flags))


def _quiet(number: Any) -> Any:
    """SoftFloat calls a signalling NaN invalid. To the NMC it is a NaN like any other."""
    return type(number).from_float(float("nan")) if number.is_nan() else number
