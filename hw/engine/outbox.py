"""Sends an engine's posted writes."""

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi import posted
from msgengine.hw.abi.events import EVENT
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import INDEX_BITS
from msgengine.hw.config import Config
from msgengine.hw.engine.context import report_layout
from msgengine.hw.engine.layouts import index_of_slot
from msgengine.hw.lib.arbiter import Merge
from msgengine.hw.lib.axi import POSTED, POSTED_WRITE
from msgengine.hw.lib.layout import layout_of, pack
from msgengine.hw.lib.queues import fire


class Outbox(wiring.Component):
    """Doorbell writes of both kinds, DONEs and the core's take turns. One a cycle, latency 1."""

    engine_id: Signal
    doorbells: stream.Interface
    indexes: stream.Interface
    from_core: stream.Interface
    reports: stream.Interface
    o: stream.Interface
    done_event: data.View

    def __init__(self, config: Config) -> None:
        super().__init__(
            {
                "engine_id": In(posted.ADDRESS["unit"].width),
                "doorbells": In(POSTED),
                "indexes": In(POSTED),
                "from_core": In(POSTED),
                "reports": In(stream.Signature(report_layout(config))),
                "o": Out(POSTED),
                "done_event": Out(layout_of(EVENT)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.merge = merge = Merge(POSTED_WRITE, 4)
        doorbells, done, indexes, from_core = merge.i
        wiring.connect(m, wiring.flipped(self.doorbells), doorbells)
        wiring.connect(m, wiring.flipped(self.indexes), indexes)
        wiring.connect(m, wiring.flipped(self.from_core), from_core)
        wiring.connect(m, merge.o, wiring.flipped(self.o))

        report = self.reports.payload
        status, context = report.status, report.tag.context
        at_fault = Signal(INDEX_BITS)
        with m.If(status != Status.OK):
            in_flight = index_of_slot(report.tag.slot, report.issued)
            m.d.comb += at_fault.eq(Mux(report.in_flight, in_flight, report.issued))
        message = pack(
            posted.DONE,
            status=status,
            engine=self.engine_id,
            context=context,
            subgraph=report.subgraph,
            wqe_index=at_fault,
            flagged_wqe_index=report.first_flagged,
            overflow=report.flags.overflow,
            invalid=report.flags.invalid,
        )
        m.d.comb += [
            done.valid.eq(self.reports.valid),
            done.payload.data.eq(message),
            done.payload.dest.eq(report.reply_to),
            self.reports.ready.eq(done.ready),
        ]
        with m.If(fire(done)):
            event = pack(EVENT, valid=1, status=status, queue=context, index=at_fault)
            m.d.comb += self.done_event.eq(event)
        return m
