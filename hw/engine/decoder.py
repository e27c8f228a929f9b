"""Checks each WQE against the rules of `hw.abi.rules`."""

from collections.abc import Iterable
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi.format import VERSION, Field
from msgengine.hw.abi.memory import ADDRESS_BITS, MEMORIES
from msgengine.hw.abi.rules import RULES, Check, Rule
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import HEADER, OPERAND_TYPES, SOURCES, WQES, DataType, Operator
from msgengine.hw.config import Config
from msgengine.hw.engine.layouts import Layouts, element_bytes_log2, extent_bytes
from msgengine.hw.engine.stride_check import StrideCheck
from msgengine.hw.lib.arbiter import lowest, select
from msgengine.hw.lib.layout import has_reserved_bits
from msgengine.hw.lib.queues import pulses

_NEED_ENDS = (Check.IN_MEMORY, Check.NO_PARTIAL_OVERLAP, Check.NONE_PARTLY_OVERLAPS)
_NEED_STRIDES = (Check.SEPARATES_SOURCES, Check.ALL_IN_MEMORY, Check.NONE_PARTLY_OVERLAPS)

_BROKEN = data.StructLayout({rule.status.name.lower(): 1 for rule in RULES})


class Decoder(wiring.Component):
    """One WQE a cycle, never stalled. `status` is the first rule broken, or OK.

    The logic is generated from the rule list. The first stage checks single fields and adds the
    extent to each address; the second compares those ends. Opcodes keep their addresses in the
    same three words, so three adders serve them all. The last stage adds what `StrideCheck` found.
    """

    LATENCY = StrideCheck.LATENCY + 1

    i: stream.Interface
    o: stream.Interface
    busy: Signal

    def __init__(self, config: Config) -> None:
        self._config = config
        layouts = Layouts(config)
        self._stage = data.StructLayout({**layouts.fetched.members, "empty": 1, "broken": _BROKEN})
        super().__init__(
            {"i": In(pulses(layouts.fetched)), "o": Out(pulses(layouts.decoded)), "busy": Out(1)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        wqe = Signal.like(self.i.payload.wqe, name="wqe")
        element_log2 = element_bytes_log2(m, wqe)
        extent = extent_bytes(m, wqe, element_log2)
        m.submodules.strides = strides = StrideCheck()
        valid = Signal(self.LATENCY)
        m.d.sync += valid.eq(Cat(self.i.valid, valid))
        m.d.comb += [
            wqe.eq(self.i.payload.wqe),
            strides.valid.eq(self.i.valid),
            strides.wqe.eq(wqe),
            strides.extent.eq(extent),
            self.o.valid.eq(valid[-1]),
            self.busy.eq(valid.any()),
        ]

        stages: list[Any] = [
            Signal(self._stage, name=f"stage{n + 1}", reset_less=True)
            for n in range(StrideCheck.LATENCY)
        ]
        with m.If(self.i.valid):
            ends = self._check_fields(m, wqe, element_log2, extent, stages[0])
        for n, stage in enumerate(stages[1:]):
            with m.If(valid[n]):
                m.d.sync += stage.eq(stages[n])
        with m.If(valid[0]):
            for rule in _rules(_NEED_ENDS):
                holds = stages[0].empty | _extent_holds(rule, stages[0].wqe, ends)
                m.d.sync += _bit(stages[1].broken, rule).eq(_applies(rule, stages[0].wqe) & ~holds)
        self._give_verdict(m, stages[-1], valid[-2], strides)
        return m

    def _check_fields(
        self, m: Module, wqe: data.View, element_log2: Value, extent: Value, stage: Any
    ) -> dict[int, Signal]:
        """Fill the first stage. Returns where the extent of each address ends, by its place."""
        m.d.sync += [
            stage[name].eq(self.i.payload[name]) for name in self.i.payload.shape().members
        ]
        m.d.sync += [stage.empty.eq(~extent.any()), stage.broken.eq(0)]
        for rule in RULES:
            if rule.check not in _NEED_ENDS + _NEED_STRIDES:
                holds = self._field_holds(rule, wqe, element_log2)
                m.d.sync += _bit(stage.broken, rule).eq(_applies(rule, wqe) & ~holds)
        ends = {}
        for lsb in sorted({_field(rule).lsb for rule in _rules(_NEED_ENDS)}):
            ends[lsb] = Signal(ADDRESS_BITS + 1, name=f"end_of_word{lsb // 64}", reset_less=True)
            m.d.sync += ends[lsb].eq(wqe.as_value()[lsb : lsb + ADDRESS_BITS] + extent)
        return ends

    def _give_verdict(self, m: Module, last: Any, valid: Value, strides: StrideCheck) -> None:
        broken: Any = Signal(_BROKEN)
        m.d.comb += broken.eq(last.broken)
        holds = {
            Check.SEPARATES_SOURCES: strides.separate,
            Check.ALL_IN_MEMORY: last.empty | _in_memory(last.wqe.src_b, strides.end),
            Check.NONE_PARTLY_OVERLAPS: ~strides.overlaps,
        }
        for rule in _rules(_NEED_STRIDES):
            with m.If(_applies(rule, last.wqe) & ~holds[rule.check]):
                m.d.comb += _bit(broken, rule).eq(1)

        first_broken = Signal(len(RULES))
        m.d.comb += first_broken.eq(lowest(broken.as_value()))
        status = select(first_broken, (Const(rule.status) for rule in RULES))
        decoded = Signal.like(self.o.payload, name="decoded", reset_less=True)
        with m.If(valid):
            m.d.sync += [
                decoded.context.eq(last.context),
                decoded.index.eq(last.index),
                decoded.status.eq(Mux(last.failed, Status.FETCH_ERROR, status)),
                decoded.wqe.eq(last.wqe),
            ]
        m.d.comb += self.o.payload.eq(decoded)

    def _field_holds(self, rule: Rule, wqe: data.View, element_log2: Value) -> Value:
        if rule.check is Check.NOT_BLANK:
            return Value.cast(wqe).any()
        if rule.check is Check.RESERVED_ZERO:
            return ~_any(
                (wqe.opcode == opcode) & has_reserved_bits(format, wqe)
                for opcode, format in WQES.items()
            )
        field = _field(rule)
        value: Value = wqe[field.name]
        match rule.check:
            case Check.NOT_ZERO:
                return value.any()
            case Check.IS_VERSION:
                return value == VERSION
            case Check.IS_CODE if field.codes:
                return value.matches(*field.codes)
            case Check.IS_BUILT_TYPE:
                return value.matches(*self._config.data_types)
            case Check.IN_SUBGRAPH:
                return value <= Value.cast(self.i.payload.index)
            case Check.IS_QP:
                return value < self._config.qps
            case Check.ALIGNED:
                return ~_any(value[bit] & (element_log2 > bit) for bit in range(3))
            case Check.SUITS_TYPE:
                return _any(
                    (value == op) & wqe.dtype.matches(*types) for op, types in OPERAND_TYPES.items()
                )
            case Check.IS_SOURCE_COUNT:
                return (value >= SOURCES[0]) & (value <= SOURCES[-1])
            case Check.IS_SCALE:
                fits = (wqe.dtype == DataType.FLOAT64) | ~value[32:].any()
                return Mux(wqe.op == Operator.SCALED_SUM, fits, ~value.any())
        raise NotImplementedError(rule)


def _rules(checks: tuple[Check, ...]) -> list[Rule]:
    return [rule for rule in RULES if rule.check in checks]


def _field(rule: Rule) -> Field:
    assert rule.field is not None
    return (WQES[rule.opcodes[0]] if rule.opcodes else HEADER)[rule.field]


def _bit(broken: data.View, rule: Rule) -> Value:
    return Value.cast(broken[rule.status.name.lower()])


def _any(conditions: Iterable[Value]) -> Value:
    return Cat(conditions).any()


def _applies(rule: Rule, wqe: data.View) -> Value:
    return wqe.opcode.matches(*rule.opcodes) if rule.opcodes else Const(1)


def _in_memory(first: Value, end: Value) -> Value:
    return _any(
        (end <= memory.stop) & (first >= memory.start if memory.start else 1) for memory in MEMORIES
    )


def _extent_holds(rule: Rule, wqe: data.View, ends: dict[int, Signal]) -> Value:
    field = _field(rule)
    first: Value = wqe[field.name]
    end = ends[field.lsb]
    if rule.check is Check.IN_MEMORY:
        return _in_memory(first, end)
    dst: Value = wqe.dst
    dst_end = ends[wqe.shape()["dst"].offset]
    return (first == dst) | (end <= dst) | (dst_end <= first)
