"""Walks through each job, one step a cycle."""

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from msgengine.hw.abi.wqe import Operator
from msgengine.hw.config import Config
from msgengine.hw.lib.queues import fire
from msgengine.hw.nmc.bursts import WRITE_BURST_BEATS
from msgengine.hw.nmc.job import Feed, feed_signature, job_layout, place_layout, work_layout
from msgengine.hw.nmc.operation import PASS, SCALE_BITS, WORD_BYTES, skipped_bytes
from msgengine.hw.nmc.pipeline import record, wire


class Stepper(wiring.Component):
    """Starts `work` whenever the aligners show its operands and it `fits` in the lanes.

    A step that completes a beat of the result also needs its `place` taken. The next job starts in
    the cycle after a job's last step. Priming costs one more cycle, and an empty job is one place
    and no work.
    """

    job: stream.Interface
    a: Feed
    b: Feed
    work: data.View
    scale: Signal
    fits: Signal
    start: Signal
    place: stream.Interface

    def __init__(self, config: Config) -> None:
        super().__init__(
            {
                "job": In(stream.Signature(job_layout(config))),
                "a": Out(feed_signature(config)),
                "b": Out(feed_signature(config)),
                "work": Out(work_layout(config)),
                "scale": Out(SCALE_BITS),
                "fits": In(1),
                "start": Out(1),
                "place": Out(stream.Signature(place_layout(config))),
            }
        )
        self._beat_done = Signal(name="beat_done")
        self._last_beat = Signal(name="last_beat")

    def elaborate(self, platform: object) -> Module:
        m, work = Module(), self.work
        # What is left of the job: its first line, first byte and priming move on as it runs.
        rest = record(self.job.payload.shape(), "rest")
        running = Signal()
        failed = Signal()
        reading = wire(m, "reading", running & ~rest.empty)
        a_shown, a_failed = self._operand(m, "a", self.a, rest.a, reading)
        b_shown, b_failed = self._operand(m, "b", self.b, rest.b, reading & rest.pair)
        can_go = wire(m, "can_go", running & a_shown & b_shown & (self.fits | rest.empty))
        needs_place = wire(m, "needs_place", rest.empty | rest.final & work.last_part)
        going = wire(m, "going", can_go & (self.place.ready | ~needs_place))
        m.d.comb += [
            self._last_beat.eq(rest.empty | (rest.lines.first == rest.lines.last)),
            self._beat_done.eq(going & (work.last_part | rest.empty)),
            self.start.eq(going & ~rest.empty),
            self.place.valid.eq(can_go & needs_place),
            self.job.ready.eq(~running | self._beat_done & self._last_beat),
            work.marks.failed.eq(failed | a_failed | b_failed),
        ]
        self._describe_beat(m, rest)
        self._describe_arithmetic(m, rest)

        m.d.sync += failed.eq(work.marks.failed & ~self.job.ready)
        with m.If(self._beat_done):
            m.d.sync += [rest.lines.first.eq(rest.lines.first + 1), rest.first_byte.eq(0)]
        with m.If(self.job.ready):
            m.d.sync += running.eq(self.job.valid)
        with m.If(fire(self.job)):
            m.d.sync += rest.eq(self.job.payload)
        return m

    def _describe_beat(self, m: Module, rest: data.View) -> None:
        work, place = self.work, self.place.payload
        last = wire(m, "last", rest.last & self._last_beat)
        m.d.comb += [
            work.first_byte.eq(rest.first_byte),
            work.last_byte.eq(Mux(self._last_beat, rest.last_byte, -1)),
            work.last.eq(last),
            work.ends_burst.eq(last | rest.lines.first[: exact_log2(WRITE_BURST_BEATS)].all()),
            place.tag.eq(rest.tag),
            place.empty.eq(rest.empty),
            place.line.eq(rest.lines.first),
            place.last.eq(work.last),
            place.ends_burst.eq(work.ends_burst),
        ]

    def _describe_arithmetic(self, m: Module, rest: data.View) -> None:
        operation, work, control = rest.operation, self.work, self.work.control
        part = Signal(range(WORD_BYTES))
        later_parts = wire(m, "later_parts", ((1 << operation.parts_log2) - 1 - part)[: len(part)])
        with m.If(self.start):
            m.d.sync += part.eq(Mux(work.last_part, 0, part + 1))
        scaled = wire(m, "scaled", operation.op == Operator.SCALED_SUM)
        adds_product = scaled & ~rest.first
        m.d.comb += [
            self.scale.eq(rest.scale),
            work.first.eq(rest.first),
            work.final.eq(rest.final),
            work.last_part.eq(later_parts == 0),
            control.route.eq(operation.route),
            control.dtype.eq(operation.dtype),
            control.scaled.eq(scaled),
            control.skip.eq(skipped_bytes(operation.dtype, later_parts)),
            control.head_op.eq(Mux(rest.first, PASS, operation.op)),
            control.tail_op.eq(Mux(rest.pair, operation.op, Mux(adds_product, Operator.SUM, PASS))),
        ]

    def _operand(
        self, m: Module, name: str, feed: Feed, source: data.View, used: Value
    ) -> tuple[Value, Value]:
        """Work one aligner. Returns whether the step may go, and whether a beat of it failed."""
        priming = wire(m, f"{name}_priming", used & source.prime)
        flushing = self._last_beat & source.flush
        wanted = wire(m, f"{name}_wanted", priming | used & ~flushing)
        m.d.comb += [
            feed.shift.eq(source.shift),
            feed.take.eq(wanted & feed.available & (priming | self._beat_done)),
        ]
        with m.If(feed.take):
            m.d.sync += source.prime.eq(0)
        return ~priming & (feed.available | ~wanted), wanted & feed.available & feed.failed
