"""What the float adder and multiplier share: unpacking, finding the leading one, and rounding."""

from typing import NamedTuple

from amaranth import Cat, Const, Module, Mux, Value
from amaranth.lib import data
from amaranth.utils import ceil_log2

from msgengine.hw.nmc.floats import FloatFormat
from msgengine.hw.nmc.pipeline import either, select, wire

_GROUP = 8
_NIBBLE = 4
_NIBBLE_ZEROS = Cat(Const(min(_NIBBLE - n.bit_length(), 3), 2) for n in range(1 << _NIBBLE))


class Unpacked(NamedTuple):
    """A subnormal has the exponent of the least normal. `special` is an infinity or a NaN."""

    sign: Value
    exponent: Value
    significand: Value
    special: Value
    nan: Value


class Unrounded(NamedTuple):
    """`special` says that an operand was not finite, and `nan` that one was a NaN."""

    sign: Value
    special: Value
    nan: Value
    invalid: Value
    too_large: Value
    truncated: Value
    round_up: Value


def unpack(m: Module, format: FloatFormat, value: Value, name: str) -> Unpacked:
    number = format.view(value)
    normal = wire(m, f"{name}_normal", number.exponent.any())
    special = wire(m, f"{name}_special", number.exponent.all())
    return Unpacked(
        sign=number.sign,
        exponent=wire(m, f"{name}_exponent", number.exponent | ~normal),
        significand=wire(m, f"{name}_significand", Cat(number.fraction, normal)),
        special=special,
        nan=special & number.fraction.any(),
    )


def leading_zeros(m: Module, value: Value) -> Value:
    """The first group of 8 bits that holds a one, then its place there. Zero gives any count."""
    padded = wire(m, "search", Cat(Const(0, -len(value) % _GROUP), value))
    groups = [padded[top - _GROUP : top] for top in range(len(padded), 0, -_GROUP)]
    coarse = wire(m, "empty_groups", _first([group.any() for group in groups]))
    leading = wire(m, "leading_group", select(coarse, dict(enumerate(groups))))
    half_empty = wire(m, "half_empty", leading[_NIBBLE:] == 0)
    nibble = either(half_empty, leading[:_NIBBLE], leading[_NIBBLE:])
    return Cat(_NIBBLE_ZEROS.word_select(nibble, 2), half_empty, coarse)


def _first(bits: list[Value]) -> Value:
    """The index of the first bit that is high."""
    width = ceil_log2(len(bits))
    index: Value = Const(len(bits) - 1, width)
    for position in reversed(range(len(bits) - 1)):
        index = Mux(bits[position], Const(position, width), index)
    return index


def round_result(
    m: Module, format: FloatFormat, x: Unrounded, result: Value, flags: data.View
) -> None:
    """Drive `result` and `flags`. A carry out of the fraction steps the exponent, to infinity."""
    infinity = Const(format.largest + 1, format.bits - 1)
    magnitude = Mux(x.special | x.too_large, infinity, (x.truncated + x.round_up)[:-1])
    rounds_over = x.round_up & (x.truncated == format.largest)
    m.d.comb += [
        result.eq(Mux(x.nan | x.invalid, format.nan, Cat(magnitude, x.sign))),
        flags.overflow.eq(~x.special & (x.too_large | rounds_over)),
        flags.invalid.eq(x.invalid & ~x.nan),
    ]
