"""The binary32 adder inside every float lane."""

from typing import NamedTuple

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.nmc.floats import BINARY32, WORD_BITS
from msgengine.hw.nmc.pipeline import wire

_EXPONENT = BINARY32.exponent_bits
_SIGNIFICAND = BINARY32.fraction_bits + 1
_EXTRA = 3
"""Guard, round and sticky bits."""
_TOTAL = 1 + _SIGNIFICAND + _EXTRA
_SHIFT = _TOTAL.bit_length()


class _Ordered(NamedTuple):
    sign: Value
    subtract: Value
    nan: Value
    exponent: Value
    larger: Value
    smaller: Value
    distance: Value


class _Added(NamedTuple):
    sign: Value
    subtract: Value
    nan: Value
    exponent: Value
    total: Value


class _Normalised(NamedTuple):
    sign: Value
    nan: Value
    infinite: Value
    truncated: Value
    round_up: Value


class Adder(wiring.Component):
    """IEEE 754 binary32 addition, rounded to nearest even, with subnormals.

    It takes a pair at every edge and never stalls. The sum is valid `LATENCY` edges later, after
    one increment. `sign` and `magnitude` mean nothing when `nan` is high.
    """

    LATENCY = 3

    a: Signal
    b: Signal
    sign: Signal
    magnitude: Signal
    nan: Signal

    def __init__(self) -> None:
        super().__init__(
            {
                "a": In(WORD_BITS),
                "b": In(WORD_BITS),
                "sign": Out(1),
                "magnitude": Out(WORD_BITS - 1),
                "nan": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        ordered = _register(m, "ordered", _order(m, self.a, self.b))
        added = _register(m, "added", _add(m, _Ordered(*ordered)))
        result = _Normalised(*_register(m, "normalised", _normalise(m, _Added(*added))))
        # A carry out of the fraction steps the exponent, as far as infinity.
        rounded = (result.truncated + result.round_up)[:-1]
        m.d.comb += [
            self.sign.eq(result.sign),
            self.nan.eq(result.nan),
            self.magnitude.eq(Mux(result.infinite, BINARY32.infinity, rounded)),
        ]
        return m


def _order(m: Module, a: Value, b: Value) -> _Ordered:
    """Put the larger magnitude first, so that a difference is never negative."""
    swap = wire(m, "swap", a[:-1] < b[:-1])
    larger = data.View(BINARY32.layout, wire(m, "larger", Mux(swap, b, a)))
    smaller = data.View(BINARY32.layout, wire(m, "smaller", Mux(swap, a, b)))
    larger_exponent, larger_significand = _unpack(m, "larger", larger)
    smaller_exponent, smaller_significand = _unpack(m, "smaller", smaller)
    subtract = wire(m, "subtract", a[-1] ^ b[-1])
    gap = wire(m, "gap", (larger_exponent - smaller_exponent)[:_EXPONENT])
    return _Ordered(
        sign=larger.sign,
        subtract=subtract,
        # NaNs have the largest magnitudes, so any NaN is now first.
        nan=larger.exponent.all() & (larger.fraction.any() | subtract & smaller.exponent.all()),
        exponent=larger_exponent,
        larger=larger_significand,
        smaller=smaller_significand,
        distance=Mux(gap[_SHIFT:].any(), (1 << _SHIFT) - 1, gap[:_SHIFT]),
    )


def _unpack(m: Module, name: str, number: data.View) -> tuple[Value, Value]:
    """Exponent and significand. A subnormal has the exponent of the smallest normal."""
    normal = wire(m, f"{name}_normal", number.exponent.any())
    return wire(m, f"{name}_exponent", number.exponent | ~normal), Cat(number.fraction, normal)


def _add(m: Module, x: _Ordered) -> _Added:
    # Bits that fall off the end belong to an operand too small to change the rounded sum.
    padded = Cat(Const(0, _SIGNIFICAND + _EXTRA - 1), x.smaller)
    shifted = wire(m, "shifted", padded >> x.distance)
    aligned = wire(m, "aligned", Cat(shifted[:_SIGNIFICAND].any(), shifted[_SIGNIFICAND:], 0))
    addend = Mux(x.subtract, ~aligned, aligned)
    total = (Cat(Const(0, _EXTRA), x.larger) + addend + x.subtract)[:_TOTAL]
    return _Added(x.sign, x.subtract, x.nan, x.exponent, total)


def _normalise(m: Module, x: _Added) -> _Normalised:
    """Shift the leading one into the carry's place, or as far as the exponent allows."""
    subnormal_stop = Const(1 << _TOTAL - 1) >> x.exponent
    shift = wire(m, "shift", _leading_zeros(m, x.total | subnormal_stop))
    normal = wire(m, "normal", (x.total << shift)[:_TOTAL])
    rest, half, fraction = normal[:_EXTRA], normal[_EXTRA], normal[_EXTRA + 1 : -1]
    exponent = Mux(normal[-1], (x.exponent + 1 - shift)[:_EXPONENT], 0)
    overflow = x.exponent[1:].all() & x.total[-1]
    return _Normalised(
        sign=x.sign & ~(x.subtract & (x.total == 0)),
        nan=x.nan,
        infinite=x.exponent.all() | overflow,
        truncated=Cat(fraction, exponent),
        round_up=half & (fraction[0] | rest.any()),
    )


def _leading_zeros(m: Module, value: Value) -> Value:
    """By halving: each step keeps the half that holds the leading one."""
    window = wire(m, "search", Cat(Const(0, (1 << _SHIFT) - len(value)), value))
    count: list[Value] = []
    while (half := len(window) // 2) > 1:
        count.insert(0, wire(m, f"skip_{half}", window[half:] == 0))
        window = wire(m, f"search_{half}", Mux(count[0], window[:half], window[half:]))
    return Cat(~window[1], *count)


def _register(m: Module, stage: str, values: NamedTuple) -> list[Signal]:
    """A register for each field: simulators are much slower on one wide struct."""
    registers = []
    for field, value in values._asdict().items():
        registers.append(Signal(len(value), name=f"{stage}_{field}", reset_less=True))
        m.d.sync += registers[-1].eq(value)
    return registers
