"""Decodes the posted writes that reach the dispatcher."""

from amaranth import Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi import posted
from msgengine.hw.abi.packet import SEQUENCE_BITS
from msgengine.hw.abi.posted import Kind, Target
from msgengine.hw.config import Config
from msgengine.hw.dispatcher.layouts import REPORT, of_stream
from msgengine.hw.lib.axi import POSTED
from msgengine.hw.lib.layout import view
from msgengine.hw.lib.queues import pulses


class Inbox(wiring.Component):
    """Always ready; latency 1. `arrived` marks every write, also one that is nonsense."""

    writes: stream.Interface
    submit: stream.Interface
    done: stream.Interface
    arrived: Signal

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "writes": In(POSTED),
                "submit": Out(pulses(of_stream(config.streams, tail=SEQUENCE_BITS))),
                "done": Out(pulses(of_stream(config.streams, report=REPORT))),
                "arrived": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, dest = self._config, self.writes.payload.dest
        done = view(posted.DONE, self.writes.payload.data)
        context_exists = (done.engine < config.engines) & (done.context < config.contexts)
        for_a_stream = Signal()
        m.d.comb += [
            self.writes.ready.eq(1),
            for_a_stream.eq(
                self.writes.valid
                & (dest.target == Target.DISPATCHER)
                & (dest.queue < config.streams)
            ),
        ]
        m.d.sync += [
            self.arrived.eq(self.writes.valid),
            self.submit.valid.eq(for_a_stream & (dest.kind == Kind.SUBMIT)),
            self.done.valid.eq(for_a_stream & (dest.kind == Kind.DONE) & context_exists),
        ]
        with m.If(self.writes.valid):
            m.d.sync += [
                self.submit.payload.stream.eq(dest.queue),
                self.submit.payload.tail.eq(view(posted.SUBMIT, self.writes.payload.data).tail),
                self.done.payload.stream.eq(dest.queue),
                *(self.done.payload.report[name].eq(done[name]) for name in REPORT.members),
            ]
        return m
