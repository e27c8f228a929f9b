"""A lane: all the arithmetic for one element of a beat, or for 64 bits of integers."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from amaranth import Cat, ClockDomain, ClockSignal, DomainRenamer, Module, Mux, Signal, Value
from amaranth.hdl import ValueLike
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi.wqe import DataType
from msgengine.hw.nmc import floats
from msgengine.hw.nmc.adder import FloatAdder
from msgengine.hw.nmc.floats import FLOAT_FORMATS, FloatFormat
from msgengine.hw.nmc.integers import INTEGER_BITS, IntegerCombiner, IntegerMultiplier, ones
from msgengine.hw.nmc.multiplier import FloatMultiplier
from msgengine.hw.nmc.operation import CONTROL, FLAGS, PASS, Route
from msgengine.hw.nmc.pipeline import delay, select, wire
from msgengine.hw.nmc.unit import COMBINER_LATENCY, Combiner, Multiplier

TOTAL_LATENCY = COMBINER_LATENCY + 1
RESULT_LATENCY = TOTAL_LATENCY + 2


class Way(NamedTuple):
    """A route's cycles before the tail, and the idle cycles that it needs between two steps."""

    lead: int
    rest: int = 0


class Lane(wiring.Component, ABC):
    """Three units, each on its own clock, that never stall. Every step ends in the tail.

    - DIRECT: `total` is a op b.
    - HEAD: it is (partial op a) op b.
    - PRODUCT: it is partial * a, or partial + a * scale.

    `entering` goes with the operands. `joining` is the same step as it reaches the tail, after its
    way's `lead`, and `leaving` as it ends there. A cycle later, `TOTAL_LATENCY` after joining, it
    shows `total` and `flags`. `result` is the total in the element type, `RESULT_LATENCY` cycles
    after joining, with earlier parts of its word below it. `overflow` is that of this rounding.
    A step of one of `small_types` needs `small_clk` for the two edges after it is leaving.
    """

    head_clk: Signal
    product_clk: Signal
    small_clk: Signal
    entering: data.View
    joining: data.View
    leaving: data.View
    live: Signal
    a: Signal
    b: Signal
    partial: Signal
    scale: Signal
    total: Signal
    flags: data.View
    result: Signal
    overflow: Signal

    def __init__(
        self, types: tuple[DataType, ...], bits: int, wide_bits: int, multiplier: Multiplier | None
    ) -> None:
        self.types = types
        self.small_types: tuple[DataType, ...] = ()
        self.multiplier = multiplier
        self.ways = {Route.DIRECT: Way(0)}
        if types:
            self.ways[Route.HEAD] = Way(COMBINER_LATENCY)
        if multiplier:
            self.ways[Route.PRODUCT] = Way(multiplier.latency, multiplier.interval - 1)
        super().__init__(
            {
                **dict.fromkeys(("head_clk", "product_clk", "small_clk", "live"), In(1)),
                **dict.fromkeys(("entering", "joining", "leaving"), In(CONTROL)),
                **dict.fromkeys(("a", "b"), In(bits)),
                **dict.fromkeys(("partial", "scale"), In(wide_bits)),
                "total": Out(wide_bits),
                "flags": Out(FLAGS),
                "result": Out(bits),
                "overflow": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        for name in "head", "product", "small":
            m.domains += ClockDomain(name, reset_less=True, local=True)
            m.d.comb += ClockSignal(name).eq(getattr(self, f"{name}_clk"))
        a, b = self._operands(m)
        arrivals: dict[Route, tuple[ValueLike, ...]] = {Route.DIRECT: (a, b, 0)}
        if Route.HEAD in self.ways:
            arrivals[Route.HEAD] = self._head(m, a, b)
        if self.multiplier:
            arrivals[Route.PRODUCT] = self._product(m, self.multiplier, a)
        x, y, earlier_flags = (
            select(self.joining.route, dict(zip(arrivals, choices, strict=True)))
            for choices in zip(*arrivals.values(), strict=True)
        )
        m.submodules.tail = tail = self._combiner()
        _feed(m, tail, self.joining.dtype, self.joining.tail_op, x, y)
        flags = delay(m, earlier_flags, COMBINER_LATENCY, "flags") | tail.flags.as_value()
        m.d.comb += [
            self.total.eq(delay(m, tail.result, 1, "total")),
            self.flags.eq(delay(m, flags, 1, "total_flags")),
        ]
        self._finish(m, tail.result)
        return m

    def _head(self, m: Module, a: Value, b: Value) -> tuple[ValueLike, ...]:
        head = self._combiner()
        m.submodules.head = DomainRenamer("head")(head)
        _feed(m, head, self.entering.dtype, self.entering.head_op, a, self.partial)
        return head.result, delay(m, b, COMBINER_LATENCY, "b", "head"), head.flags

    def _product(self, m: Module, multiplier: Multiplier, a: Value) -> tuple[ValueLike, ...]:
        step = self.entering
        m.submodules.multiplier = DomainRenamer("product")(multiplier)
        so_far = Mux(step.head_op == PASS, self._one(), self.partial)
        m.d.comb += [
            multiplier.start.eq(step.valid & (step.route == Route.PRODUCT)),
            multiplier.dtype.eq(step.dtype),
            multiplier.a.eq(a),
            multiplier.b.eq(Mux(step.scaled, self.scale, so_far)),
        ]
        return multiplier.result, self._addend(m, multiplier.latency), multiplier.flags

    @abstractmethod
    def _combiner(self) -> Combiner: ...

    @abstractmethod
    def _operands(self, m: Module) -> tuple[Value, Value]:
        """`a` and `b` as the units take them."""

    @abstractmethod
    def _one(self) -> ValueLike: ...

    @abstractmethod
    def _addend(self, m: Module, edges: int) -> ValueLike:
        """What the tail may add to a product that took `edges` edges."""

    @abstractmethod
    def _finish(self, m: Module, next_total: Value) -> None:
        """Drive `result` and `overflow`."""


def _feed(m: Module, unit: Combiner, dtype: Value, op: Value, a: Value, b: Value) -> None:
    m.d.comb += [unit.dtype.eq(dtype), unit.op.eq(op), unit.a.eq(a)]
    m.d.comb += unit.b.eq(Mux(op == PASS, 0, b))


class IntegerLane(Lane):
    """With no types, it only passes the bytes of a copy."""

    def __init__(self, types: tuple[DataType, ...]) -> None:
        multiplier = IntegerMultiplier(types) if types else None
        super().__init__(types, INTEGER_BITS, INTEGER_BITS, multiplier)

    def _combiner(self) -> Combiner:
        return IntegerCombiner(self.types)

    def _operands(self, m: Module) -> tuple[Value, Value]:
        return self.a, self.b

    def _one(self) -> ValueLike:
        return ones(self.entering.dtype, self.types)

    def _addend(self, m: Module, edges: int) -> ValueLike:
        return 0

    def _finish(self, m: Module, next_total: Value) -> None:
        m.d.comb += self.result.eq(delay(m, self.total, RESULT_LATENCY - TOTAL_LATENCY, "result"))


class FloatLane(Lane):
    """Takes `bits` of each operand and accumulates in `wide`. With no `digits` it cannot multiply.

    An element that is not `live` is made a NaN, which raises no flag whatever it meets.
    """

    def __init__(
        self, types: tuple[DataType, ...], bits: int, wide: FloatFormat, digits: int | None
    ) -> None:
        self._wide = wide
        self._formats = {dtype: each for dtype, each in FLOAT_FORMATS.items() if dtype in types}
        self._deficits = {dtype: floats.deficit(self._formats[dtype], wide) for dtype in types}
        multiplier = FloatMultiplier(wide, self._deficits, digits) if digits else None
        super().__init__(types, bits, wide.bits, multiplier)
        self.small_types = tuple(dtype for dtype in types if self._deficits[dtype])

    def _combiner(self) -> Combiner:
        return FloatAdder(self._wide)

    def _operands(self, m: Module) -> tuple[Value, Value]:
        a = self._widen(m, "a", Mux(self.live, self.a, (1 << len(self.a)) - 1))
        return a, self._widen(m, "b", self.b)

    def _widen(self, m: Module, name: str, word: Value) -> Value:
        if any(format.bits < len(word) for format in self._formats.values()):
            word = (word << (self.entering.skip << 3))[: len(word)]
        word = wire(m, f"{name}_element", word)
        wide = {
            dtype: floats.widen(each, self._wide, word) for dtype, each in self._formats.items()
        }
        return wire(m, f"{name}_wide", select(self.entering.dtype, wide))

    def _one(self) -> ValueLike:
        return self._wide.one

    def _addend(self, m: Module, edges: int) -> ValueLike:
        return delay(m, self.partial, edges, "partial", "product")

    def _finish(self, m: Module, next_total: Value) -> None:
        totals = dict.fromkeys(self.types, delay(m, self.total, 1, "unrounded"))
        if self.small_types:
            totals |= dict.fromkeys(self.small_types, self._small_total(m, next_total))
        dtype = delay(m, self.leaving.dtype, 2, "leaving_dtype")
        result = Signal.like(self.result, name="rounded", reset_less=True)
        words, overflows = {}, {}
        for code, format in self._formats.items():
            element, overflows[code] = floats.narrow(m, format, self._wide, totals[code])
            words[code] = Cat(result[format.bits :], element)
        valid = delay(m, self.leaving.valid, 2, "leaving_valid")
        m.d.sync += result.eq(Mux(valid, select(dtype, words), result))
        overflow = delay(m, select(dtype, overflows), 1, "overflow")
        m.d.comb += [self.result.eq(result), self.overflow.eq(overflow)]

    def _small_total(self, m: Module, next_total: Value) -> Value:
        """The total, ready to be narrowed, in registers that stand still for FP32 and BF16."""
        total = delay(m, next_total, 1, "small_total", "small")
        if self.multiplier:
            step = self.leaving
            amount = Mux(step.route == Route.PRODUCT, select(step.dtype, self._deficits), 0)
            total = floats.rebias(m, total, delay(m, amount, 1, "deficit", "small"))
        return delay(m, total, 1, "small_unrounded", "small")
