"""The engine's half of the classic doorbell: store the request, then post only its index."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from msgengine.hw.abi import posted
from msgengine.hw.abi.format import LINE_BYTES
from msgengine.hw.abi.posted import ADDRESS, Kind
from msgengine.hw.abi.registers import EngineRegisters
from msgengine.hw.config import Config
from msgengine.hw.engine.layouts import USED_WQE_BITS, Layouts
from msgengine.hw.engine.router import doorbell_address, reply_address
from msgengine.hw.lib.axi import POSTED, AxiPort, AxiSignature, is_error
from msgengine.hw.lib.layout import layout_of, pack, view
from msgengine.hw.lib.lines import write_line
from msgengine.hw.lib.queues import Queue, SramQueue, fire

RING_WRITES = AxiSignature(LINE_BYTES, read=False)


class RingWriter(wiring.Component):
    """Passes the router's writes to `express` in the same cycle, unless `classic` is enabled.

    Then a request's WQE goes to memory, one a cycle, and its INDEX follows on `indexes` in the
    cycle after the write response. A FLUSH always goes to `express`, and so may overtake requests.

    Each context's ring has an entry for each slot of its window. A slot is used again only when
    its request has completed, so no entry is overwritten before it is read, and `awaited` has a
    place for every slot, so it is never full.
    """

    engine_id: Signal
    classic: data.View
    i: stream.Interface
    express: stream.Interface
    indexes: stream.Interface
    m_axi: AxiPort
    busy: Signal

    def __init__(self, config: Config) -> None:
        self._layouts = Layouts(config)
        super().__init__(
            {
                "engine_id": In(ADDRESS["unit"].width),
                "classic": In(layout_of(EngineRegisters.CLASSIC.format)),
                "i": In(POSTED),
                "express": Out(POSTED),
                "indexes": Out(POSTED),
                "m_axi": Out(RING_WRITES),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        layouts, dest = self._layouts, self.i.payload.dest
        opcode_bits = posted.INDEX["opcode"].width
        notes = data.StructLayout(
            {"tag": layouts.tag, "route": layouts.route, "opcode": opcode_bits}
        )
        m.submodules.awaited = awaited = SramQueue(notes, 1 << layouts.tag.size)

        request, note = view(posted.REQUEST, self.i.payload.data), awaited.i.payload
        to_ring = Signal()
        m.d.comb += [
            to_ring.eq(self.classic.enable & (dest.kind == Kind.REQUEST)),
            self.express.valid.eq(self.i.valid & ~to_ring),
            self.express.payload.eq(self.i.payload),
            note.tag.slot.eq(request.tag),
            note.tag.context.eq(view(ADDRESS, request.reply_to).queue),
            note.route.nic.eq(dest.unit),
            note.route.qp.eq(dest.queue),
            note.opcode.eq(request.opcode),
        ]
        entry = self._entry_address(m, Value.cast(note.tag))
        wqe = self.i.payload.data[:USED_WQE_BITS]
        stored = write_line(m, self.m_axi, self.i.valid & to_ring, entry, wqe)
        m.d.comb += [
            awaited.i.valid.eq(stored),
            self.i.ready.eq(stored | (self.express.ready & ~to_ring)),
        ]
        self._announce(m, awaited.o)
        return m

    def _entry_address(self, m: Module, tag: Value) -> Value:
        """The bits above the tag's have one of two values, which are worked out ahead."""
        line_log2 = exact_log2(LINE_BYTES)
        base = self.classic.addr[line_log2:]
        low = Signal(len(tag) + 1, name="entry_low")
        high, carried = (Signal(len(base) - len(tag), name=name) for name in ("high", "carried"))
        m.d.sync += [high.eq(base[len(tag) :] + self.engine_id), carried.eq(high + 1)]
        m.d.comb += low.eq(base[: len(tag)] + tag)
        return Cat(Const(0, line_log2), low[:-1], Mux(low[-1], carried, high))

    def _index(self, tag: data.View) -> Value:
        return Cat(Value.cast(tag), self.engine_id)

    def _announce(self, m: Module, awaited: stream.Interface) -> None:
        m.submodules.responses = responses = Queue(1, 2)
        b, note = self.m_axi.b, awaited.payload
        message = pack(
            posted.INDEX,
            opcode=note.opcode,
            index=self._index(note.tag),
            unwritten=responses.o.payload,
            reply_to=reply_address(self.engine_id, note.tag.context),
            tag=note.tag.slot,
        )
        m.d.comb += [
            responses.i.valid.eq(b.valid),
            responses.i.payload.eq(is_error(b.payload.resp)),
            b.ready.eq(responses.i.ready),
            self.indexes.valid.eq(responses.o.valid & awaited.valid),
            self.indexes.payload.dest.eq(doorbell_address(Kind.INDEX, note.route)),
            self.indexes.payload.data.eq(message),
            responses.o.ready.eq(fire(self.indexes)),
            awaited.ready.eq(fire(self.indexes)),
            self.busy.eq(responses.o.valid),
        ]
