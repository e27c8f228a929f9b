"""Walks through each job, one result beat a cycle."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.config import Config
from msgengine.hw.lib.queues import fire
from msgengine.hw.nmc.job import OPERATION, feed_signature, job_layout, step_layout


class Stepper(wiring.Component):
    """Offers a step whenever both aligners show the operands of the next result beat.

    The next job starts in the cycle after a job's last step. Priming costs one more cycle, and an
    empty job is one step. `operation` belongs to the step on offer.
    """

    job: stream.Interface
    a: wiring.PureInterface
    b: wiring.PureInterface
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
        rest = Signal(self.job.payload.shape(), reset_less=True)
        running, failed, failing = Signal(), Signal(), Signal()
        step = self.step.payload
        m.d.comb += [
            self.operation.eq(rest.operation),
            step.tag.eq(rest.tag),
            step.empty.eq(rest.empty),
            step.last.eq(rest.empty | (rest.lines.first == rest.lines.last)),
            step.failed.eq(failed | failing),
            step.line.eq(rest.lines.first),
            step.first_byte.eq(rest.first_byte),
            step.last_byte.eq(Mux(step.last, rest.last_byte, -1)),
            self.job.ready.eq(~running | fire(self.step) & step.last),
        ]

        shown, bad = [], []
        reading = running & ~rest.empty
        for name, feed, source, used in (
            ("a", self.a, rest.a, reading),
            ("b", self.b, rest.b, reading & ~rest.operation.copy),
        ):
            priming, wanted = Signal(name=f"{name}_priming"), Signal(name=f"{name}_wanted")
            m.d.comb += [
                priming.eq(used & source.prime),
                wanted.eq(priming | used & ~(step.last & source.flush)),
                feed.shift.eq(source.shift),
                feed.take.eq(wanted & feed.available & (priming | fire(self.step))),
            ]
            with m.If(feed.take):
                m.d.sync += source.prime.eq(0)
            shown.append(~priming & (feed.available | ~wanted))
            bad.append(wanted & feed.available & feed.failed)
        m.d.comb += [self.step.valid.eq(running & Cat(shown).all()), failing.eq(Cat(bad).any())]

        m.d.sync += failed.eq(step.failed & ~self.job.ready)
        with m.If(fire(self.step)):
            m.d.sync += [rest.lines.first.eq(rest.lines.first + 1), rest.first_byte.eq(0)]
        with m.If(self.job.ready):
            m.d.sync += running.eq(self.job.valid)
        with m.If(fire(self.job)):
            m.d.sync += rest.eq(self.job.payload)
        return m
