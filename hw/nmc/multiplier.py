"""The float multiplier."""

from collections.abc import Mapping
from typing import NamedTuple

from amaranth import Cat, Const, Module, Mux, Signal, Value

from msgengine.hw.abi.wqe import DataType
from msgengine.hw.nmc.floats import FloatFormat
from msgengine.hw.nmc.ieee import Unrounded, leading_zeros, round_result, unpack
from msgengine.hw.nmc.pipeline import delay, select, stage, wire
from msgengine.hw.nmc.unit import Multiplier


class _Product(NamedTuple):
    """`exponent` is the result's, if the top bit of the significands' product is set."""

    sign: Value
    special: Value
    nan: Value
    invalid: Value
    exponent: Value


class FloatMultiplier(Multiplier):
    """IEEE 754 multiplication, rounded to nearest even, with subnormals.

    `a` is a widened element, whose exponent lacks `deficits[dtype]`. `b` and the result are true
    values. The significand of `b` is taken in `digits` pieces, one an edge.
    """

    def __init__(self, format: FloatFormat, deficits: Mapping[DataType, int], digits: int) -> None:
        self._format = format
        self._deficits = deficits
        super().__init__(format.bits, interval=digits, latency=digits + 4)

    def elaborate(self, platform: object) -> Module:
        m, format = Module(), self._format
        with m.If(self.start):
            dtype = delay(m, self.dtype, 1, "dtype")
            a, b = (delay(m, port, 1, port.name) for port in (self.a, self.b))
        x, y = unpack(m, format, a, "a"), unpack(m, format, b, "b")
        bits = self._significands(m, x.significand, y.significand)
        product = _Product(
            sign=x.sign ^ y.sign,
            special=x.special | y.special,
            nan=x.nan | y.nan,
            invalid=x.special & (b[:-1] == 0) | y.special & (a[:-1] == 0),
            exponent=x.exponent + y.exponent + (select(dtype, self._deficits) - (format.bias - 1)),
        )
        product = stage(m, "counted", stage(m, "multiplied", product))
        zeros = delay(m, leading_zeros(m, bits), 1, "zeros")
        normalised = self._normalise(m, product, delay(m, bits, 1, "counted_bits"), zeros)
        round_result(m, format, stage(m, "normalised", normalised), self.result, self.flags)
        return m

    def _significands(self, m: Module, x: Value, y: Value) -> Value:
        """Their product, `interval` edges later, from the lowest digit of `y` up."""
        if self.interval == 1:
            return delay(m, x * y, 1, "bits")
        width = -(-len(y) // self.interval)
        digit = Signal(range(self.interval), reset_less=True)
        bits = Signal(len(x) + self.interval * width, reset_less=True)
        carried = Mux(digit == 0, 0, bits[-len(x) :])
        m.d.sync += [
            digit.eq(Mux(self.start, 0, digit + 1)),
            bits.eq(Cat(bits[width : -len(x)], x * y.word_select(digit, width) + carried)),
        ]
        return bits[: len(x) + len(y)]

    def _normalise(self, m: Module, x: _Product, bits: Value, zeros: Value) -> Unrounded:
        """Over two cycles, move the leading one to the top, or as near as the exponent allows."""
        format = self._format
        # With this much room above, a shift to the right is a shorter one to the left.
        room = format.precision + 1
        subnormal = wire(m, "subnormal", x.exponent <= zeros)
        limited = Mux(x.exponent > -room, x.exponent + (room - 1), 0)
        distance = Mux(subnormal, limited, zeros + room)[: (room + len(bits)).bit_length()]
        shift = delay(m, distance, 1, "shift")
        x = stage(m, "placed", x._replace(exponent=x.exponent - zeros))
        bits = delay(m, bits, 1, "placed_bits")

        normal = wire(m, "normal", (Cat(bits, Const(0, room)) << shift)[: len(bits) + room])
        rest, half, fraction = normal[:-room], normal[-room], normal[1 - room : -1]
        return Unrounded(
            sign=x.sign,
            special=x.special,
            nan=x.nan,
            invalid=x.invalid,
            too_large=normal[-1] & (x.exponent > 2 * format.bias),
            truncated=Cat(fraction, Mux(normal[-1], x.exponent[: format.exponent_bits], 0)),
            round_up=half & (fraction[0] | rest.any()),
        )
