"""The float adder, which also finds minima and maxima."""

from typing import NamedTuple

from amaranth import Cat, Const, Module, Mux, Value

from msgengine.hw.abi.wqe import Operator
from msgengine.hw.nmc.floats import FloatFormat
from msgengine.hw.nmc.ieee import Unrounded, leading_zeros, round_result, unpack
from msgengine.hw.nmc.pipeline import either, stage, wire
from msgengine.hw.nmc.unit import Combiner

_EXTRA = 3
"""Guard, round and sticky bits."""


class _Operands(NamedTuple):
    op: Value
    a: Value
    b: Value


class _Ordered(NamedTuple):
    sign: Value
    subtract: Value
    nan: Value
    invalid: Value
    exponent: Value
    larger: Value
    smaller: Value
    distance: Value


class _Added(NamedTuple):
    sign: Value
    subtract: Value
    nan: Value
    invalid: Value
    exponent: Value
    total: Value
    subnormal_stop: Value


class FloatAdder(Combiner):
    """IEEE 754 addition, rounded to nearest even, with subnormals; and minimum and maximum.

    A sum starts by comparing its operands. The other operators use that comparison to choose one
    operand, and add zero to it.
    """

    def __init__(self, format: FloatFormat) -> None:
        self._format = format
        super().__init__(format.bits)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        operands = stage(m, "operand", _Operands(self.op, self.a, self.b))
        ordered = stage(m, "ordered", _order(m, self._format, operands))
        added = stage(m, "added", _add(m, ordered))
        normalised = stage(m, "normalised", _normalise(m, added))
        round_result(m, self._format, normalised, self.result, self.flags)
        return m


def _order(m: Module, format: FloatFormat, x: _Operands) -> _Ordered:
    """Put first the larger magnitude, so that a difference is never negative, or the winner."""
    a, b = unpack(m, format, x.a, "a"), unpack(m, format, x.b, "b")
    adding = wire(m, "adding", x.op == Operator.SUM)
    opposite = wire(m, "opposite", a.sign ^ b.sign)
    b_larger = wire(m, "b_larger", x.a[:-1] < x.b[:-1])
    b_greater = wire(m, "b_greater", a.sign ^ (b_larger & ~opposite))
    b_wins = b_greater & (x.op == Operator.MAX) | ~b_greater & (x.op == Operator.MIN)
    swap = wire(m, "swap", Mux(adding, b_larger, b_wins))
    gaps = ((y.exponent - z.exponent)[:-1] for y, z in ((b, a), (a, b)))
    gap = wire(m, "gap", either(a.exponent < b.exponent, *gaps))
    shift_bits = (format.precision + _EXTRA).bit_length()
    return _Ordered(
        sign=either(swap, b.sign, a.sign),
        subtract=adding & opposite,
        nan=a.nan | b.nan,
        invalid=adding & opposite & a.special & b.special,
        exponent=either(swap, b.exponent, a.exponent),
        larger=either(swap, b.significand, a.significand),
        smaller=Mux(adding, either(b_larger, a.significand, b.significand), 0),
        distance=Mux(gap[shift_bits:].any(), (1 << shift_bits) - 1, gap[:shift_bits]),
    )


def _add(m: Module, x: _Ordered) -> _Added:
    smaller = Cat(Const(0, _EXTRA), x.smaller)
    kept = (~Const(0, len(smaller)) << x.distance)[: len(smaller)]
    aligned = wire(m, "aligned", Cat(smaller >> x.distance | (smaller & ~kept).any(), 0))
    addend = either(x.subtract, ~aligned, aligned)
    total = (Cat(Const(0, _EXTRA), x.larger) + addend + x.subtract)[: len(aligned)]
    stop = Const(1 << len(total) - 1) >> x.exponent
    return _Added(x.sign, x.subtract, x.nan, x.invalid, x.exponent, total, stop)


def _normalise(m: Module, x: _Added) -> Unrounded:
    """Shift the leading one into the carry's place, or as far as the exponent allows."""
    shift = wire(m, "shift", leading_zeros(m, x.total | x.subnormal_stop))
    normal = wire(m, "normal", (x.total << shift)[: len(x.total)])
    rest, half, fraction = normal[:_EXTRA], normal[_EXTRA], normal[_EXTRA + 1 : -1]
    exponent = Mux(normal[-1], (x.exponent + 1 - shift)[: len(x.exponent)], 0)
    return Unrounded(
        sign=x.sign & ~(x.subtract & (x.total == 0)),
        special=x.exponent.all() | x.nan,
        nan=x.nan,
        invalid=x.invalid,
        too_large=x.exponent[1:].all() & x.total[-1],
        truncated=Cat(fraction, exponent),
        round_up=half & (fraction[0] | rest.any()),
    )
