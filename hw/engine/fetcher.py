"""Reads each context's WQEs from memory, ahead of their issue."""

from typing import Any

from amaranth import Array, Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from msgengine.hw.abi.format import LINE_BYTES
from msgengine.hw.abi.memory import ADDRESS_BITS
from msgengine.hw.abi.wqe import INDEX_BITS
from msgengine.hw.config import Config
from msgengine.hw.engine.layouts import FETCH_CONTROL, Layouts
from msgengine.hw.lib.arbiter import RoundRobin, index_bits
from msgengine.hw.lib.axi import AxiPort, AxiSignature, full_width_bursts, is_error
from msgengine.hw.lib.queues import fire, pulses

_LINE_LOG2 = exact_log2(LINE_BYTES)


def fetch_signature(config: Config) -> AxiSignature:
    return AxiSignature(LINE_BYTES, id_bits=index_bits(config.contexts), write=False)


class Fetcher(wiring.Component):
    """Asks for one burst in 3 cycles, from the contexts in turn, and delivers one WQE a cycle.

    A burst is asked for only when the prefetch store has room for it, so read data is never
    stalled. Bursts end at multiples of `fetch_burst` WQEs, which keeps them inside 4 KB pages. The
    AXI ID is the context: memory may reorder or interleave the bursts of different contexts.
    """

    start: stream.Interface
    control: list[Any]
    m_axi: AxiPort
    o: stream.Interface
    busy: Signal

    def __init__(self, config: Config) -> None:
        self._config = config
        layouts = Layouts(config)
        super().__init__(
            {
                "start": In(pulses(layouts.start)),
                "control": In(FETCH_CONTROL).array(config.contexts),
                "m_axi": Out(fetch_signature(config)),
                "o": Out(pulses(layouts.fetched)),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        self._request(m)
        self._receive(m)
        return m

    def _per_context(self, name: str, width: int) -> Array:
        contexts = range(self._config.contexts)
        return Array(Signal(width, name=f"{name}{n}") for n in contexts)

    def _request(self, m: Module) -> None:
        config, ar, start = self._config, self.m_axi.ar, self.start.payload
        next_line = self._per_context("next_line", ADDRESS_BITS - _LINE_LOG2)
        remaining = self._per_context("remaining", INDEX_BITS)
        held = self._per_context("held", config.prefetch.bit_length())

        m.submodules.turn = turn = RoundRobin(config.contexts)
        context = Signal.like(turn.index, name="context")
        sizing = Signal()
        line = Signal.like(next_line[0], name="line")
        left = Signal(INDEX_BITS)
        burst = Signal(range(config.fetch_burst + 1))
        to_boundary = config.fetch_burst - line[: exact_log2(config.fetch_burst)]

        m.d.comb += turn.advance.eq(~sizing & ~ar.valid)
        m.d.sync += sizing.eq(turn.advance & turn.requests.any())
        with m.If(turn.advance & turn.requests.any()):
            m.d.sync += [
                context.eq(turn.index),
                line.eq(next_line[turn.index]),
                left.eq(remaining[turn.index]),
            ]
        size = Signal.like(burst, name="size")
        m.d.comb += size.eq(Mux(left < to_boundary, left, to_boundary))
        with m.If(sizing):
            m.d.sync += [ar.valid.eq(1), burst.eq(size), ar.payload.len.eq(size - 1)]
        with m.If(fire(ar)):
            m.d.sync += ar.valid.eq(0)
        full_width_bursts(m, ar, LINE_BYTES)
        m.d.comb += [ar.payload.id.eq(context), ar.payload.addr.eq(line << _LINE_LOG2)]

        line_after = Signal.like(line, name="line_after")
        left_after = Signal.like(left, name="left_after")
        m.d.comb += [line_after.eq(line + burst), left_after.eq(left - burst)]
        # An issue is decided late in its cycle, so its place is freed in the next.
        released = Signal(config.contexts)
        m.d.sync += released.eq(Cat(control.release for control in self.control))

        for n, control in enumerate(self.control):
            asked = Signal(name=f"asked{n}")
            has_more = Signal(name=f"has_more{n}")
            being_served = ~turn.advance & (context == n)
            has_room = held[n] <= config.prefetch - config.fetch_burst
            m.d.comb += [
                asked.eq(fire(ar) & (context == n)),
                has_more.eq(control.run & remaining[n].any()),
                turn.requests[n].eq(has_more & has_room),
                control.exhausted.eq(~has_more & ~being_served & ~held[n].any()),
            ]
            m.d.sync += held[n].eq(held[n] + Mux(asked, burst, 0) - released[n])
            with m.If(self.start.valid & (start.context == n)):
                m.d.sync += [next_line[n].eq(start.addr[_LINE_LOG2:]), remaining[n].eq(start.wqes)]
            with m.Elif(asked):
                m.d.sync += [next_line[n].eq(line_after), remaining[n].eq(left_after)]

        m.d.comb += self.busy.eq(~turn.advance | self.o.valid)

    def _receive(self, m: Module) -> None:
        r, fetched = self.m_axi.r, self.o.payload
        received = self._per_context("received", INDEX_BITS)
        beat = Signal.like(r.payload, name="beat", reset_less=True)
        m.d.comb += r.ready.eq(1)
        m.d.sync += self.o.valid.eq(r.valid)
        with m.If(r.valid):
            m.d.sync += beat.eq(r.payload)
        m.d.comb += [
            fetched.context.eq(beat.id),
            fetched.index.eq(received[beat.id]),
            fetched.failed.eq(is_error(beat.resp)),
            fetched.wqe.eq(beat.data),
        ]
        with m.If(self.o.valid):
            m.d.sync += received[beat.id].eq(fetched.index + 1)
        with m.If(self.start.valid):
            m.d.sync += received[self.start.payload.context].eq(0)
