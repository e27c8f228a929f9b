"""Integer units, on 64 bits that hold one element or several. Carries stop at elements' tops."""

from collections.abc import Callable
from typing import NamedTuple

from amaranth import Cat, Const, Module, Mux, Signal, Value

from msgengine.hw.abi.wqe import ELEMENT_BYTES, DataType, Operator
from msgengine.hw.nmc.operation import PASS, sized
from msgengine.hw.nmc.pipeline import delay, select, stage, wire
from msgengine.hw.nmc.unit import COMBINER_LATENCY, Combiner, Multiplier

INTEGER_BITS = 64

_Types = tuple[DataType, ...]
_SIGNED = DataType.INT8, DataType.INT32, DataType.INT64


class _Added(NamedTuple):
    op: Value
    dtype: Value
    a: Value
    b: Value
    total: Value


class IntegerCombiner(Combiner):
    """Sum, minimum and maximum on one adder, and the bitwise operators. It raises no flag."""

    def __init__(self, types: _Types) -> None:
        self._types = types
        super().__init__(INTEGER_BITS)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        if not self._types:
            m.d.comb += self.result.eq(delay(m, self.a, COMBINER_LATENCY, "a"))
            return m
        op, dtype, a, b = (
            delay(m, port, 1, port.name) for port in (self.op, self.dtype, self.a, self.b)
        )
        total = _add(m, "total", a, Mux(op == Operator.SUM, b, ~b), _tops(dtype, self._types))
        op, dtype, a, b, total = stage(m, "added", _Added(op, dtype, a, b, total))
        # Where the top bits agree, that of a + ~b is high if the rest of a is no greater.
        a_top_wins = Mux(dtype.matches(*_SIGNED), b, a)
        greater = wire(m, "greater", (a ^ b) & a_top_wins | ~(a ^ b) & ~total)
        a_greater = wire(m, "a_greater", _each(greater, dtype, self._types, _spread_top))
        take_a = wire(m, "take_a", Mux(op == Operator.MAX, a_greater, ~a_greater))
        results = {
            PASS: a,
            Operator.SUM: total,
            Operator.AND: a & b,
            Operator.OR: a | b,
            Operator.XOR: a ^ b,
            Operator.MAX: a & take_a | b & ~take_a,
        }
        m.d.comb += self.result.eq(delay(m, select(op, results), COMBINER_LATENCY - 2, "result"))
        return m


class IntegerMultiplier(Multiplier):
    """Wrapping products, from one 8-bit multiplier for each byte of `a`.

    Each edge moves the total up a byte and adds `a` times the next lower byte of `b`. An element
    of under 8 bytes goes round several times, and all but the last round falls off its top.
    """

    def __init__(self, types: _Types) -> None:
        self._types = types
        digits = INTEGER_BITS // 8
        super().__init__(INTEGER_BITS, interval=digits, latency=digits + 4)

    def elaborate(self, platform: object) -> Module:
        m, types = Module(), self._types
        with m.If(self.start):
            dtype, a = (delay(m, port, 1, port.name) for port in (self.dtype, self.a))
        b = Signal(INTEGER_BITS, name="b_rotated", reset_less=True)
        m.d.sync += b.eq(
            Mux(self.start, self.b, _each(b, dtype, types, lambda x: x.rotate_left(8)))
        )
        digits = _each(b, dtype, types, lambda x: x[-8:].replicate(len(x) // 8))

        digits, a = delay(m, digits, 1, "digits"), delay(m, a, 1, "multiplicand")
        products = [
            wire(m, f"byte_product_{n}", a.word_select(n, 8) * digits.word_select(n, 8))
            for n in range(INTEGER_BITS // 8)
        ]

        low = delay(m, Cat(product[:8] for product in products), 1, "low")
        high = delay(m, Cat(product[8:] for product in products), 1, "high")
        dtype = delay(m, dtype, 2, "row_dtype")
        row = _add(m, "row", low, _each(high, dtype, types, _byte_up), _tops(dtype, types))

        row, dtype = delay(m, row, 1, "row"), delay(m, dtype, 1, "total_dtype")
        total = Signal(INTEGER_BITS, reset_less=True)
        moved = _each(total, dtype, types, _byte_up)
        m.d.sync += total.eq(_add(m, "total", row, moved, _tops(dtype, types)))
        m.d.comb += self.result.eq(total)
        return m


def ones(dtype: Value, types: _Types) -> Value:
    """1 in every element."""
    return _each(Const(0, INTEGER_BITS), dtype, types, lambda x: Const(1, len(x)))


def _tops(dtype: Value, types: _Types) -> Value:
    return _each(Const(0, INTEGER_BITS), dtype, types, lambda x: Const(1 << len(x) - 1))


def _spread_top(element: Value) -> Value:
    return Mux(element[-1], Const((1 << len(element)) - 1), 0)


def _byte_up(element: Value) -> Value:
    return (element << 8)[: len(element)]


def _add(m: Module, name: str, a: Value, b: Value, tops: Value) -> Value:
    b, tops = wire(m, f"{name}_addend", b), wire(m, f"{name}_tops", tops)
    return ((a & ~tops) + (b & ~tops))[:INTEGER_BITS] ^ (a ^ b) & tops


def _each(word: Value, dtype: Value, types: _Types, change: Callable[[Value], Value]) -> Value:
    """`word`, with `change` made to each of its elements."""
    chosen: Value | None = None
    for size in sorted({ELEMENT_BYTES[each] for each in types}):
        elements = (word[low : low + 8 * size] for low in range(0, len(word), 8 * size))
        changed = Cat(map(change, elements))
        is_size = dtype.matches(*sized(types, size))
        chosen = changed if chosen is None else Mux(is_size, changed, chosen)
    return word if chosen is None else chosen
