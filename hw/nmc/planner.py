"""Turns one pass over a tile into the lines to read and the steps to run."""

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi.memory import ADDRESS_BITS
from msgengine.hw.config import Config
from msgengine.hw.lib.queues import fire
from msgengine.hw.nmc.job import job_layout, offset_bits, span_layout, tile_layout
from msgengine.hw.nmc.pipeline import record, wire
from msgengine.hw.nmc.scheduler import is_final, is_pair


class Planner(wiring.Component):
    """Latency 1; one pass a cycle. It stalls until all that the last one made has been taken.

    A pass over one source makes no span for B, and an empty command makes only a job.
    """

    tile: stream.Interface
    span_a: stream.Interface
    span_b: stream.Interface
    job: stream.Interface

    def __init__(self, config: Config) -> None:
        self._offset = offset_bits(config)
        span = Out(stream.Signature(span_layout(config)))
        super().__init__(
            {
                "tile": In(stream.Signature(tile_layout(config))),
                "span_a": span,
                "span_b": span,
                "job": Out(stream.Signature(job_layout(config))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        tile, offset = self.tile.payload, self._offset
        outputs = {"span_a": self.span_a, "span_b": self.span_b, "job": self.job}
        span_a, span_b, job = (_hold(m, port, name) for name, port in outputs.items())
        empty = wire(m, "empty", tile.length == 0)
        free = Cat(port.ready | ~port.valid for port in outputs.values())
        m.d.comb += self.tile.ready.eq(free.all())

        dst_end, a_end, b_end = (self._end(m, field) for field in ("dst", "src_a", "src_b"))
        with m.If(fire(self.tile)):
            m.d.sync += [
                self.span_a.valid.eq(~empty),
                self.span_b.valid.eq(~empty & is_pair(tile)),
                self.job.valid.eq(1),
                job.tag.eq(tile.tag),
                job.empty.eq(empty),
                job.final.eq(is_final(tile)),
                job.pair.eq(is_pair(tile)),
                *(job[name].eq(tile[name]) for name in ("first", "last", "operation", "scale")),
                job.first_byte.eq(tile.dst[:offset]),
                job.last_byte.eq(dst_end[:offset]),
            ]
            self._span(m, job.lines, tile.dst, dst_end)
            for span, source, start, end in (
                (span_a, job.a, tile.src_a, a_end),
                (span_b, job.b, tile.src_b, b_end),
            ):
                self._span(m, span, start, end)
                m.d.sync += [
                    source.shift.eq(start[:offset] + ~tile.dst[:offset]),
                    source.prime.eq(start[:offset] > tile.dst[:offset]),
                    source.flush.eq(end[:offset] > dst_end[:offset]),
                ]
        return m

    def _end(self, m: Module, field: str) -> Signal:
        """The address of the last byte."""
        tile = self.tile.payload
        return wire(m, f"{field}_end", (tile[field] + tile.length - 1)[:ADDRESS_BITS])

    def _span(self, m: Module, span: data.View, start: Value, end: Value) -> None:
        m.d.sync += [span.first.eq(start[self._offset :]), span.last.eq(end[self._offset :])]


def _hold(m: Module, port: stream.Interface, name: str) -> data.View:
    """The register behind an output, whose offer ends when it is taken."""
    held = record(port.payload.shape(), name)
    m.d.comb += port.payload.eq(held)
    with m.If(port.ready):
        m.d.sync += port.valid.eq(0)
    return held
