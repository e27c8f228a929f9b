"""Choosing one of several requesters."""

from collections.abc import Iterable, Sequence

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.hdl import ShapeLike, ValueLike
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out


def or_tree(values: Sequence[Value]) -> Value:
    if len(values) == 1:
        return values[0]
    half = len(values) // 2
    return or_tree(values[:half]) | or_tree(values[half:])


def select(one_hot: Iterable[Value], choices: Iterable[ValueLike]) -> Value:
    """The choice whose select bit is set, or zero. Others may be X."""
    return or_tree([Mux(bit, choice, 0) for bit, choice in zip(one_hot, choices, strict=True)])


def encode(one_hot: Value) -> Value:
    """The position of the one bit that is set, or zero."""
    size = len(one_hot)
    masks = (sum(1 << n for n in range(size) if n >> bit & 1) for bit in range(index_bits(size)))
    return Cat((one_hot & mask).any() for mask in masks)


def lowest(bits: Value) -> Value:
    """Only the lowest set bit."""
    return Cat(bits[n] & ~bits[:n].any() if n else bits[0] for n in range(len(bits)))


def index_bits(size: int) -> int:
    """Width of an index, never zero, so that it can be a port."""
    return max(1, (size - 1).bit_length())


class RoundRobin(wiring.Component):
    """Grants one request in the same cycle. After `advance`, that requester is last in turn."""

    requests: Signal
    advance: Signal
    grant: Signal
    index: Signal

    def __init__(self, size: int) -> None:
        super().__init__(
            {
                "requests": In(size),
                "advance": In(1),
                "grant": Out(size),
                "index": Out(index_bits(size)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        size = len(self.requests)
        after_last = Signal(size)
        preferred = Signal(size)
        m.d.comb += [
            preferred.eq(self.requests & after_last),
            self.grant.eq(Mux(preferred.any(), lowest(preferred), lowest(self.requests))),
            self.index.eq(encode(self.grant)),
        ]
        with m.If(self.advance & self.requests.any()):
            m.d.sync += after_last.eq(
                Cat(Const(0, 1), *(self.grant[:n].any() for n in range(1, size)))
            )
        return m


class Merge(wiring.Component):
    """Merges streams in turn into an output register. Latency 1; one transfer a cycle."""

    i: list[stream.Interface]
    o: stream.Interface

    def __init__(self, shape: ShapeLike, inputs: int) -> None:
        signature = stream.Signature(shape)
        super().__init__({"i": In(signature).array(inputs), "o": Out(signature)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.turn = turn = RoundRobin(len(self.i))
        held = Signal.like(self.o.payload, reset_less=True)
        m.d.comb += [
            turn.requests.eq(Cat(port.valid for port in self.i)),
            turn.advance.eq(self.o.ready | ~self.o.valid),
            self.o.payload.eq(held),
        ]
        with m.If(turn.advance):
            m.d.sync += self.o.valid.eq(turn.requests.any())
            for port, granted in zip(self.i, turn.grant, strict=True):
                m.d.comb += port.ready.eq(granted)
                with m.If(granted):
                    m.d.sync += held.eq(port.payload)
        return m
