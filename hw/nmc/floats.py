"""Float formats, and how the narrow ones ride in binary32.

A narrow float is widened by wiring alone: its exponent field is zero-extended, not rebiased. That
divides every value by 2^`deficit` and maps subnormals to subnormals. Sums, minima and maxima keep
that factor and round just as the true values would, so narrowing them needs no shifter either.
The multiplier restores the factor, so what went through it is given it again by `rebias`.
"""

from dataclasses import dataclass

from amaranth import Cat, Const, Module, Mux, Value
from amaranth.lib import data

from msgengine.hw.abi.wqe import DataType
from msgengine.hw.nmc.pipeline import wire


@dataclass(frozen=True)
class FloatFormat:
    """Without an infinity, the only NaN is all ones and the rest of its exponent is finite."""

    exponent_bits: int
    fraction_bits: int
    has_infinity: bool = True

    @property
    def bits(self) -> int:
        return 1 + self.exponent_bits + self.fraction_bits

    @property
    def precision(self) -> int:
        return 1 + self.fraction_bits

    @property
    def bias(self) -> int:
        return (1 << self.exponent_bits - 1) - 1

    @property
    def one(self) -> int:
        return self.bias << self.fraction_bits

    @property
    def largest(self) -> int:
        """The greatest finite magnitude. The next is infinity, if there is one."""
        special = 1 << self.fraction_bits if self.has_infinity else 1
        return (1 << self.bits - 1) - special - 1

    @property
    def nan(self) -> int:
        """The canonical NaN: positive and quiet, with no payload."""
        return self.largest + 1 | 1 << self.fraction_bits - 1

    def view(self, value: Value) -> data.View:
        fields = {"fraction": self.fraction_bits, "exponent": self.exponent_bits, "sign": 1}
        return data.View(data.StructLayout(fields), value)


BINARY64 = FloatFormat(11, 52)
BINARY32 = FloatFormat(8, 23)
BINARY16 = FloatFormat(5, 10)

FLOAT_FORMATS = {
    DataType.FLOAT64: BINARY64,
    DataType.FLOAT32: BINARY32,
    DataType.BFLOAT16: FloatFormat(8, 7),
    DataType.FLOAT16: BINARY16,
    DataType.FLOAT8_E5M2: FloatFormat(5, 2),
    DataType.FLOAT8_E4M3FN: FloatFormat(4, 3, has_infinity=False),
}


def deficit(format: FloatFormat, wide: FloatFormat) -> int:
    """How far `widen` leaves the exponent below its true value."""
    return wide.bias - format.bias


def widen(format: FloatFormat, wide: FloatFormat, word: Value) -> Value:
    """The float in the top bits of `word`, in the fields of `wide`."""
    element = word[-format.bits :]
    number = format.view(element)
    exponent: Value = number.exponent
    if deficit(format, wide):
        special = exponent.all() if format.has_infinity else element[:-1].all()
        exponent = Mux(special, (1 << wide.exponent_bits) - 1, exponent)
    fraction: Value = number.fraction
    return Cat(Const(0, wide.fraction_bits - format.fraction_bits), fraction, exponent, word[-1])


def rebias(m: Module, value: Value, amount: Value) -> Value:
    """A binary32 over 2^`amount`, exact enough to be rounded to binary16 or anything narrower."""
    number = BINARY32.view(value)
    dropped = BINARY32.fraction_bits - BINARY16.precision
    significand = Cat(number.fraction[dropped:], number.exponent.any())
    exponent = wire(m, "rebiased_exponent", number.exponent - amount)
    subnormal = wire(m, "rebiased_subnormal", exponent <= 0)
    distance = Mux(exponent < 1 - len(significand), len(significand), (1 - exponent)[:4])
    padded = Cat(Const(0, len(significand)), significand)
    shifted = wire(m, "rebiased_significand", padded >> Mux(subnormal, distance, 0))
    sticky = number.fraction[:dropped].any() | shifted[: len(significand)].any()
    lowered = Cat(
        Const(0, dropped - 1),
        sticky,
        shifted[len(significand) : -1],
        Mux(subnormal, 0, exponent[: BINARY32.exponent_bits]),
        number.sign,
    )
    return Mux((amount == 0) | number.exponent.all(), value, lowered)


def narrow(m: Module, format: FloatFormat, wide: FloatFormat, value: Value) -> tuple[Value, Value]:
    """Undo `widen`, rounding to nearest even. Returns the element, and whether that overflowed."""
    if format == wide:
        return value, Const(0)
    name = f"e{format.exponent_bits}m{format.fraction_bits}"
    number, dropped = wide.view(value), wide.fraction_bits - format.fraction_bits
    kept, half, rest = value[dropped:-1], value[dropped - 1], value[: dropped - 1]
    rounded = wire(m, f"{name}_rounded", kept + (half & (kept[0] | rest.any())))
    too_large = wire(m, f"{name}_too_large", rounded > format.largest)
    special = number.exponent.all()
    nan = special & number.fraction.any() if format.has_infinity else too_large
    magnitude = Mux(too_large, format.largest + 1, rounded[: format.bits - 1])
    return Mux(nan, format.nan, Cat(magnitude, number.sign)), too_large & ~special
