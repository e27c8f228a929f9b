"""Checks each WQE against the rules of `hw.abi.rules`."""

from collections.abc import Iterable

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi.format import VERSION, Field
from msgengine.hw.abi.memory import ADDRESS_BITS, MEMORIES
from msgengine.hw.abi.rules import RULES, Check, Rule
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import HEADER, WQES
from msgengine.hw.config import Config
from msgengine.hw.engine.layouts import Layouts, element_bytes_log2, extent_bytes, pulses
from msgengine.hw.lib.arbiter import lowest, select
from msgengine.hw.lib.layout import has_reserved_bits

_NEED_ENDS = (Check.IN_MEMORY, Check.NO_PARTIAL_OVERLAP)


def _field(rule: Rule) -> Field:
    assert rule.field is not None
    return (WQES[rule.opcodes[0]] if rule.opcodes else HEADER)[rule.field]


class Decoder(wiring.Component):
    """One WQE a cycle, latency 2, never stalled. `status` is the first rule broken, or OK.

    The logic is generated from the rule list. The first stage checks single fields and adds the
    extent to each address; the second compares those ends. Opcodes keep their addresses in the
    same three words, so three adders serve them all.
    """

    i: stream.Interface
    o: stream.Interface
    busy: Signal

    def __init__(self, config: Config) -> None:
        self._config = config
        layouts = Layouts(config)
        super().__init__(
            {"i": In(pulses(layouts.fetched)), "o": Out(pulses(layouts.decoded)), "busy": Out(1)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        wqe = Signal.like(self.i.payload.wqe, name="wqe")
        m.d.comb += wqe.eq(self.i.payload.wqe)
        element_log2 = element_bytes_log2(m, wqe)
        extent = extent_bytes(m, wqe, element_log2)

        checked = Signal.like(self.i.payload, name="checked", reset_less=True)
        checked_valid = Signal()
        empty = Signal(reset_less=True)
        addresses = {_field(rule).lsb for rule in RULES if rule.check in _NEED_ENDS}
        ends = {
            lsb: Signal(ADDRESS_BITS + 1, name=f"end_of_word{lsb // 64}", reset_less=True)
            for lsb in sorted(addresses)
        }
        broken = {rule: Signal(name=rule.status.name.lower()) for rule in RULES}

        m.d.sync += checked_valid.eq(self.i.valid)
        with m.If(self.i.valid):
            m.d.sync += [checked.eq(self.i.payload), empty.eq(~extent.any())]
            for lsb, end in ends.items():
                m.d.sync += end.eq(wqe.as_value()[lsb : lsb + ADDRESS_BITS] + extent)
            for rule in RULES:
                if rule.check not in _NEED_ENDS:
                    holds = self._field_holds(rule, wqe, element_log2)
                    m.d.sync += broken[rule].eq(_applies(rule, wqe) & ~holds)

        for rule in RULES:
            if rule.check in _NEED_ENDS:
                holds = empty | _extent_holds(rule, checked.wqe, ends)
                m.d.comb += broken[rule].eq(_applies(rule, checked.wqe) & ~holds)

        first_broken = Signal(len(RULES))
        m.d.comb += first_broken.eq(lowest(Cat(broken.values())))
        status = select(first_broken, (Const(rule.status) for rule in RULES))
        decoded = Signal.like(self.o.payload, name="decoded", reset_less=True)
        m.d.sync += self.o.valid.eq(checked_valid)
        with m.If(checked_valid):
            m.d.sync += [
                decoded.context.eq(checked.context),
                decoded.index.eq(checked.index),
                decoded.status.eq(Mux(checked.failed, Status.FETCH_ERROR, status)),
                decoded.wqe.eq(checked.wqe),
            ]
        m.d.comb += [self.o.payload.eq(decoded), self.busy.eq(checked_valid | self.o.valid)]
        return m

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
        raise NotImplementedError(rule)


def _any(conditions: Iterable[Value]) -> Value:
    return Cat(conditions).any()


def _applies(rule: Rule, wqe: data.View) -> Value:
    return wqe.opcode.matches(*rule.opcodes) if rule.opcodes else Const(1)


def _extent_holds(rule: Rule, wqe: data.View, ends: dict[int, Signal]) -> Value:
    field = _field(rule)
    first: Value = wqe[field.name]
    end = ends[field.lsb]
    if rule.check is Check.IN_MEMORY:
        return _any(
            (end <= memory.stop) & (first >= memory.start if memory.start else 1)
            for memory in MEMORIES
        )
    dst: Value = wqe.dst
    dst_end = ends[wqe.shape()["dst"].offset]
    return (first == dst) | (end <= dst) | (dst_end <= first)
