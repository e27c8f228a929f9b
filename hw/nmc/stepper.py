"""Walks through each job, one result beat a cycle."""

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.config import Config
from msgengine.hw.lib.queues import fire
from msgengine.hw.nmc.job import OPERATION, Feed, feed_signature, job_layout, step_layout
from msgengine.hw.nmc.pipeline import record, wire


class Stepper(wiring.Component):
    """Offers a step whenever both aligners show the operands of the next result beat.

    The next job starts in the cycle after a job's last step. Priming costs one more cycle, and an
    empty job is one step. `operation` belongs to the step on offer.
    """

    job: stream.Interface
    a: Feed
    b: Feed
    step: stream.Interface
    operation: data.View

    def __init__(self, config: Config) -> None:
        super().__init__(
            {
                "job": In(stream.Signature(job_layout(config))),
                "a": Out(feed_signature(config)),
                "b": Out(feed_signature(config)),
                "step": Out(stream.Signature(step_layout(config))),
                "operation": Out(OPERATION),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # What is left of the job: its first line, first byte and priming move on as it runs.
        rest = record(self.job.payload.shape(), "rest")
        running = Signal()
        failed = Signal()
        step = self.step.payload
        reading = wire(m, "reading", running & ~rest.empty)
        a_shown, a_failed = self._operand(m, "a", self.a, rest.a, reading)
        b_shown, b_failed = self._operand(m, "b", self.b, rest.b, reading & ~rest.operation.copy)
        m.d.comb += [
            self.step.valid.eq(running & a_shown & b_shown),
            self.operation.eq(rest.operation),
            step.tag.eq(rest.tag),
            step.empty.eq(rest.empty),
            step.last.eq(rest.empty | (rest.lines.first == rest.lines.last)),
            step.failed.eq(failed | a_failed | b_failed),
            step.line.eq(rest.lines.first),
            step.first_byte.eq(rest.first_byte),
            step.last_byte.eq(Mux(step.last, rest.last_byte, -1)),
            self.job.ready.eq(~running | fire(self.step) & step.last),
        ]

        m.d.sync += failed.eq(step.failed & ~self.job.ready)
        with m.If(fire(self.step)):
            m.d.sync += [rest.lines.first.eq(rest.lines.first + 1), rest.first_byte.eq(0)]
        with m.If(self.job.ready):
            m.d.sync += running.eq(self.job.valid)
        with m.If(fire(self.job)):
            m.d.sync += rest.eq(self.job.payload)
        return m

    def _operand(
        self, m: Module, name: str, feed: Feed, source: data.View, used: Value
    ) -> tuple[Value, Value]:
        """Work one aligner. Returns whether the step may go, and whether a beat of it failed."""
        priming = wire(m, f"{name}_priming", used & source.prime)
        flushing = self.step.payload.last & source.flush
        wanted = wire(m, f"{name}_wanted", priming | used & ~flushing)
        m.d.comb += [
            feed.shift.eq(source.shift),
            feed.take.eq(wanted & feed.available & (priming | fire(self.step))),
        ]
        with m.If(feed.take):
            m.d.sync += source.prime.eq(0)
        return ~priming & (feed.available | ~wanted), wanted & feed.available & feed.failed
