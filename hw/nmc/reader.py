"""One operand port: reads ahead into a buffer, and aligns what it read to the result."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from msgengine.hw.config import Config
from msgengine.hw.lib.axi import AxiPort, AxiSignature, is_error
from msgengine.hw.lib.cells import Library, gated_domain
from msgengine.hw.lib.queues import SramQueue, fire
from msgengine.hw.nmc.bursts import burst_layout, drive_address, read_burst_beats
from msgengine.hw.nmc.job import Feed, feed_signature, span_layout
from msgengine.hw.nmc.pipeline import record, wire


class Reader(wiring.Component):
    """Reads each span in order, one burst a cycle, and offers the beats through `feed`.

    A burst is asked for only when the buffer has room for it, so `rready` is always high. A span
    reaches `ar` in 2 cycles, and a beat gets from `r` to `feed` in 2.

    `aligned` is one beat out of the last two: the one last taken, then the one on offer. It starts
    `feed.shift + 1` bytes in, so the largest shift gives exactly the beat on offer. `active` is
    high in a cycle with a transfer.
    """

    span: stream.Interface
    feed: Feed
    aligned: Signal
    bus: AxiPort
    active: Signal

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "span": In(stream.Signature(span_layout(config))),
                "feed": In(feed_signature(config)),
                "aligned": Out(8 * config.nmc_bytes),
                "bus": Out(AxiSignature(config.nmc_bytes, write=False)),
                "active": Out(1),
            }
        )

    def elaborate(self, platform: Library) -> Module:
        m = Module()
        asking = self._ask(m)
        self._align(m, platform, self._buffer(m))
        m.d.comb += self.active.eq(fire(self.span) | asking | self.bus.r.valid | self.feed.take)
        return m

    def _ask(self, m: Module) -> Signal:
        """Cut spans into bursts, at multiples of the longest burst."""
        config, ar = self._config, self.bus.ar
        longest = read_burst_beats(config)
        low = exact_log2(longest)
        rest = record(span_layout(config), "rest")
        pending = Signal()
        room = Signal(range(config.nmc_buffer_beats + 1), init=config.nmc_buffer_beats)
        final = wire(m, "final", rest.first[low:] == rest.last[low:])
        end = Mux(final, rest.last[:low], longest - 1)
        more_beats = wire(m, "more_beats", (end - rest.first[:low])[:low])
        asking = wire(m, "asking", pending & (room >= longest) & (ar.ready | ~ar.valid))
        m.d.comb += self.span.ready.eq(~pending | asking & final)
        burst = record(burst_layout(config, longest), "burst")
        drive_address(m, ar, burst, config)

        m.d.sync += ar.valid.eq(asking | ar.valid & ~ar.ready)
        m.d.sync += room.eq(room + self.feed.take - Mux(asking, more_beats + 1, 0))
        with m.If(asking):
            m.d.sync += [burst.line.eq(rest.first), burst.more_beats.eq(more_beats)]
            m.d.sync += rest.first.eq((rest.first[low:] + 1) << low)
        with m.If(self.span.ready):
            m.d.sync += pending.eq(self.span.valid)
        with m.If(fire(self.span)):
            m.d.sync += rest.eq(self.span.payload)
        return asking

    def _buffer(self, m: Module) -> data.View:
        r = self.bus.r
        beat = data.StructLayout({"data": len(self.aligned), "failed": 1})
        m.submodules.buffer = buffer = SramQueue(beat, self._config.nmc_buffer_beats)
        m.d.comb += [
            r.ready.eq(1),
            buffer.i.valid.eq(r.valid),
            buffer.i.payload.data.eq(r.payload.data),
            buffer.i.payload.failed.eq(is_error(r.payload.resp)),
            self.feed.available.eq(buffer.o.valid),
            self.feed.failed.eq(buffer.o.payload.failed),
            buffer.o.ready.eq(self.feed.take),
        ]
        offered: data.View = buffer.o.payload
        return offered

    def _align(self, m: Module, platform: Library, offered: data.View) -> None:
        gated_domain(m, platform, "take", self.feed.take)
        taken = Signal.like(self.aligned, reset_less=True)
        m.d.take += taken.eq(offered.data)
        window = Cat(taken, offered.data)
        m.d.comb += self.aligned.eq((window >> (self.feed.shift << 3))[8:])
