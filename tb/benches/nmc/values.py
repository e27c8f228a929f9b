"""Operands and scales that reach the corners of the arithmetic."""

from random import Random
from typing import Any

import ml_dtypes
import numpy as np

from msgengine.hw.abi.wqe import ELEMENT_BYTES, FLOAT_TYPES, DataType
from msgengine.tb.benches.nmc.expected import (
    Array,
    accumulator,
    bits_of,
    numpy_type,
    scale_field,
)


def float_info(dtype: DataType) -> Any:
    return ml_dtypes.finfo(numpy_type(dtype))  # type: ignore[no-untyped-call]


def field_bits(dtype: DataType) -> tuple[int, int]:
    """Of a float's exponent and fraction."""
    info = float_info(dtype)
    return info.nexp, info.nmant


def edges(dtype: DataType) -> list[int]:
    """As bits: zeros, subnormals, ones, least and greatest values, infinities and NaNs."""
    if dtype not in FLOAT_TYPES:
        top = 1 << 8 * ELEMENT_BYTES[dtype]
        middle = 1 << 4 * ELEMENT_BYTES[dtype]
        return [0, 1, 2, middle - 1, middle, top // 2 - 1, top // 2, top // 2 + 1, top - 2, top - 1]
    exponent, fraction = field_bits(dtype)
    top, ones = (1 << exponent) - 1, (1 << fraction) - 1
    return [
        (sign << exponent | e) << fraction | f
        for sign in (0, 1)
        for e in (0, 1, top // 2, top - 1, top)
        for f in (0, 1, 1 << fraction - 1, ones)
    ]


def operands(rng: Random, dtype: DataType, sources: int, count: int) -> Array:
    """A row of elements for each source, of one of several kinds.

    Random bits alone would turn most many-source floats into NaNs, and raise every flag.
    """
    generator, shape = np.random.default_rng(rng.getrandbits(64)), (sources, count)
    size = ELEMENT_BYTES[dtype]
    noise = np.frombuffer(generator.bytes(sources * count * size), f"u{size}").reshape(shape)
    body = noise
    if dtype in FLOAT_TYPES and rng.random() < 0.8:
        info = float_info(dtype)
        centre = rng.choice([1, 1, 1, float(info.smallest_normal), float(info.max) / 8])
        magnitudes = centre * 2 ** generator.uniform(-2, 2, shape)
        body = bits_of((magnitudes * generator.choice([-1, 1], shape)).astype(numpy_type(dtype)))
    elif rng.random() < 0.5:
        body = noise | 1 if rng.random() < 0.5 else noise[0] ^ noise >> rng.randrange(8 * size)
    corners = generator.choice(np.array(edges(dtype), noise.dtype), shape)
    share = rng.choice([0, 0, 2 / max(1, sources * count), 0.3])
    return np.where(generator.random(shape) < share, corners, body)


def scale(rng: Random, dtype: DataType) -> int:
    """The field of an average, of any other moderate factor, or of an edge value."""
    wide = DataType[accumulator(dtype).name.upper()]
    moderate = rng.choice([1 / rng.randint(2, 16), rng.uniform(-2, 2), 2 ** rng.uniform(-30, 8)])
    return scale_field(dtype, moderate) if rng.random() < 0.85 else rng.choice(edges(wide))
