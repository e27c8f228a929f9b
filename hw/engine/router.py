"""Turns RDMA WQEs into express doorbell writes."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.hdl import ValueLike
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi import posted
from msgengine.hw.abi.posted import Kind, Target
from msgengine.hw.config import Config
from msgengine.hw.engine.layouts import USED_WQE_BITS, Layouts
from msgengine.hw.engine.sequencer import ROUTER_PLACES, STROBE
from msgengine.hw.lib.axi import POSTED
from msgengine.hw.lib.cells import Sram
from msgengine.hw.lib.layout import pack
from msgengine.hw.lib.queues import Queue, count, fire


def doorbell_address(kind: ValueLike, route: data.View) -> Value:
    return pack(posted.ADDRESS, kind=kind, target=Target.NIC, unit=route.nic, queue=route.qp)


def reply_address(engine: Value, context: Value) -> Value:
    return pack(
        posted.ADDRESS, kind=Kind.COMPLETION, target=Target.ENGINE, unit=engine, queue=context
    )


class Router(wiring.Component):
    """One write a cycle, in issue order, a cycle after the issue.

    The route of each window slot is remembered, so that a stopped context can flush a WQE's QP by
    naming its slot. The flush of a slot that holds no RDMA WQE is dropped here.
    `flushing` is high from the cycle after a flush issues until it has left.
    """

    engine_id: Signal
    freed: Signal
    issued: data.View
    strobe: data.View
    o: stream.Interface
    flushing: Signal
    busy: Signal

    def __init__(self, config: Config) -> None:
        self._config = config
        self._layouts = Layouts(config)
        super().__init__(
            {
                "engine_id": In(posted.ADDRESS["unit"].width),
                "freed": Out(1),
                "issued": In(self._layouts.issued),
                "strobe": In(STROBE),
                "o": Out(POSTED),
                "flushing": Out(1),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        layouts, issued = self._layouts, self.issued
        entries = data.StructLayout(
            {"flush": 1, "tag": layouts.tag, "route": layouts.route, "wqe": USED_WQE_BITS}
        )
        m.submodules.queue = queue = Queue(entries, ROUTER_PLACES)
        m.d.comb += [
            queue.i.valid.eq(self.strobe.router | self.strobe.flush),
            queue.i.payload.flush.eq(self.strobe.flush),
            queue.i.payload.tag.eq(issued.tag),
            queue.i.payload.route.eq(issued.route),
            queue.i.payload.wqe.eq(issued.wqe),
        ]
        m.d.comb += [self.freed.eq(fire(queue.o)), self.busy.eq(queue.o.valid)]

        entry: Any = Signal(entries)
        rows = data.StructLayout({"route": layouts.route, "remote": 1})
        m.submodules.slots = slots = Sram(rows, 1 << layouts.tag.size)
        slot_known = Signal()
        m.d.comb += [
            entry.eq(queue.o.payload),
            slots.write.eq(self.strobe.wqe),
            slots.write_addr.eq(issued.tag),
            slots.write_data.route.eq(issued.route),
            slots.write_data.remote.eq(self.strobe.router),
            slots.read.eq(queue.o.valid & entry.flush & ~slot_known),
            slots.read_addr.eq(entry.tag),
        ]
        flushes = Signal(range(ROUTER_PLACES + 1))
        count(m, flushes, up=self.strobe.flush, down=fire(queue.o) & entry.flush)
        m.d.comb += self.flushing.eq(flushes.any())
        m.d.sync += slot_known.eq((slot_known | slots.read) & ~fire(queue.o))

        route: Any = Signal(layouts.route)
        reply_to = reply_address(self.engine_id, entry.tag.context)
        reply = pack(posted.REQUEST, reply_to=reply_to, tag=entry.tag.slot)
        kind = Mux(entry.flush, Kind.FLUSH, Kind.REQUEST)
        m.d.comb += [
            route.eq(Mux(entry.flush, slots.read_data.route, entry.route)),
            self.o.payload.dest.eq(doorbell_address(kind, route)),
            self.o.payload.data.eq(Cat(entry.wqe, reply[USED_WQE_BITS:])),
            self.o.valid.eq(
                queue.o.valid & Mux(entry.flush, slot_known & slots.read_data.remote, 1)
            ),
            queue.o.ready.eq(fire(self.o) | (slot_known & ~slots.read_data.remote)),
        ]
        return m
