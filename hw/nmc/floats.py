"""Float formats, and how each rides in a binary32 adder.

A narrow float is widened by wiring alone: its exponent field is zero-extended, not rebiased. That
scales every value by the same power of two and maps subnormals to subnormals, so the binary32 sum
is the scaled sum, and narrowing is one increment with no shifter. Rounding twice is harmless here,
since 24 bits are at least 2p + 2 for a format of precision p.
"""

from dataclasses import dataclass

from amaranth import Cat, Const, Module, Mux, Value
from amaranth.lib import data

from msgengine.hw.abi.wqe import DataType
from msgengine.hw.nmc.pipeline import wire

WORD_BITS = 32


@dataclass(frozen=True)
class FloatFormat:
    exponent_bits: int
    fraction_bits: int

    @property
    def bits(self) -> int:
        return 1 + self.exponent_bits + self.fraction_bits

    @property
    def layout(self) -> data.StructLayout:
        return data.StructLayout(
            {"fraction": self.fraction_bits, "exponent": self.exponent_bits, "sign": 1}
        )

    @property
    def infinity(self) -> int:
        return (1 << self.exponent_bits) - 1 << self.fraction_bits

    @property
    def nan(self) -> int:
        """The canonical NaN: positive and quiet, with no payload."""
        return self.infinity | 1 << self.fraction_bits - 1


BINARY32 = FloatFormat(8, 23)

FLOAT_FORMATS = {
    DataType.FLOAT32: BINARY32,
    DataType.BFLOAT16: FloatFormat(8, 7),
    DataType.FLOAT16: FloatFormat(5, 10),
}


def widen(format: FloatFormat, word: Value) -> Value:
    """The float in the top bits of `word`, as the adder takes it."""
    number = data.View(format.layout, word[-format.bits :])
    exponent: Value = number.exponent
    if format.exponent_bits < BINARY32.exponent_bits:
        exponent = Mux(exponent.all(), (1 << BINARY32.exponent_bits) - 1, exponent)
    padding = Const(0, BINARY32.fraction_bits - format.fraction_bits)
    fraction: Value = number.fraction
    return Cat(padding, fraction, exponent, word[-1])


def narrow(m: Module, format: FloatFormat, magnitude: Value, name: str) -> Value:
    """Round the adder's `magnitude` to nearest even in `format`. Overflow gives infinity."""
    dropped = BINARY32.fraction_bits - format.fraction_bits
    if not dropped:
        return magnitude
    kept, half, rest = magnitude[dropped:], magnitude[dropped - 1], magnitude[: dropped - 1]
    rounded = wire(m, name, (kept + (half & (kept[0] | rest.any())))[: format.bits - 1])
    if len(kept) == len(rounded):
        return rounded
    return Mux(kept >= format.infinity, Const(format.infinity, len(rounded)), rounded)
