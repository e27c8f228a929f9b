"""The doorbell unit's half of the classic doorbell: fetch the request that an index names."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, enum, stream, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi import posted
from msgengine.hw.abi.format import LINE_BYTES
from msgengine.hw.abi.memory import ADDRESS_BITS
from msgengine.hw.abi.posted import ADDRESS, Kind, Target
from msgengine.hw.abi.status import Status
from msgengine.hw.config import Config
from msgengine.hw.doorbell.layouts import QP_BITS
from msgengine.hw.lib.axi import POSTED, AxiPort, AxiSignature, full_width_bursts, is_error
from msgengine.hw.lib.layout import pack, view
from msgengine.hw.lib.lines import line_address
from msgengine.hw.lib.queues import Queue, SramQueue, fire

RING_READS = AxiSignature(LINE_BYTES, write=False)

_KEPT = ("opcode", "unwritten", "reply_to", "tag")
_FETCH = data.StructLayout({"qp": QP_BITS, **{name: posted.INDEX[name].width for name in _KEPT}})
"""What is remembered of an INDEX while its entry is read."""

_WQE_BITS = posted.REQUEST["reply_to"].lsb


class Turn(enum.Enum, shape=2):
    """What is on offer to the intake."""

    POSTED = 0
    FETCHED = 1
    FLUSH = 2


class RingReader(wiring.Component):
    """Passes posted writes on in the same cycle, and reads the entry that each INDEX names.

    Entries come back in order, and each is passed on as a REQUEST, from the cycle after its data
    is first offered. They take turns with posted writes, so each kind gets every second cycle at
    least. Posted writes stall while more than `ring_fetches` reads are under way.

    An entry that could not be written or read has a `fault`. A FLUSH of its QP follows it, so that
    no later request takes its place in the QP's order.
    """

    base: Signal
    i: stream.Interface
    o: stream.Interface
    fault: Signal
    m_axi: AxiPort
    busy: Signal

    def __init__(self, config: Config) -> None:
        self._depth = config.ring_fetches
        super().__init__(
            {
                "base": In(ADDRESS_BITS),
                "i": In(POSTED),
                "o": Out(POSTED),
                "fault": Out(posted.COMPLETION["status"].width),
                "m_axi": Out(RING_READS),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.fetches = fetches = SramQueue(_FETCH, self._depth)
        m.submodules.addresses = addresses = Queue(ADDRESS_BITS, 2)
        dest, write = self.i.payload.dest, view(posted.INDEX, self.i.payload.data)
        ar = self.m_axi.ar
        room = Signal()
        starts = Signal()
        full_width_bursts(m, ar, LINE_BYTES)
        m.d.comb += [
            room.eq(fetches.i.ready & addresses.i.ready),
            starts.eq(fire(self.i) & (dest.target == Target.NIC) & (dest.kind == Kind.INDEX)),
            fetches.i.valid.eq(starts),
            fetches.i.payload.qp.eq(dest.queue),
            *(fetches.i.payload[name].eq(write[name]) for name in _KEPT),
            addresses.i.valid.eq(starts),
            addresses.i.payload.eq(line_address(self.base, write.index)),
            ar.valid.eq(addresses.o.valid),
            ar.payload.addr.eq(addresses.o.payload),
            addresses.o.ready.eq(ar.ready),
        ]
        turn = self._take_turns(m, fetches.o, room)
        m.d.comb += self.busy.eq(ar.valid | (turn != Turn.POSTED))
        return m

    def _take_turns(self, m: Module, fetches: stream.Interface, room: Signal) -> Signal:
        """The turn changes only when no offer is left standing."""
        r, fetch = self.m_axi.r, fetches.payload
        turn = Signal(Turn)
        failed = Signal()
        m.d.comb += failed.eq(fetch.unwritten | is_error(r.payload.resp))
        with m.If(turn == Turn.POSTED):
            m.d.comb += [
                self.o.valid.eq(self.i.valid & room),
                self.o.payload.eq(self.i.payload),
                self.i.ready.eq(self.o.ready & room),
            ]
            with m.If(r.valid & fetches.valid & (self.o.ready | ~self.o.valid)):
                m.d.sync += turn.eq(Turn.FETCHED)
        with m.Else():
            kind = Mux(turn == Turn.FETCHED, Kind.REQUEST, Kind.FLUSH)
            known = pack(
                posted.REQUEST, opcode=fetch.opcode, reply_to=fetch.reply_to, tag=fetch.tag
            )
            fetched = Cat(r.payload.data[:_WQE_BITS], known[_WQE_BITS:])
            m.d.comb += [
                self.o.valid.eq(1),
                self.o.payload.dest.eq(pack(ADDRESS, kind=kind, target=Target.NIC, queue=fetch.qp)),
                self.o.payload.data.eq(Mux(failed, known, fetched)),
            ]
        with m.If(turn == Turn.FETCHED):
            with m.If(failed):
                m.d.comb += self.fault.eq(
                    Mux(fetch.unwritten, Status.WRITE_ERROR, Status.READ_ERROR)
                )
            with m.If(self.o.ready):
                m.d.comb += [r.ready.eq(1), fetches.ready.eq(~failed)]
                m.d.sync += turn.eq(Mux(failed, Turn.FLUSH, Turn.POSTED))
        with m.If((turn == Turn.FLUSH) & self.o.ready):
            m.d.comb += fetches.ready.eq(1)
            m.d.sync += turn.eq(Turn.POSTED)
        return turn
