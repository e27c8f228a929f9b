"""Takes one stream's packets from submission to record, one at a time."""

from amaranth import Module, Mux, Signal
from amaranth.lib import data, enum, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from msgengine.hw.abi.format import TIME_BITS
from msgengine.hw.abi.packet import EPOCH_BITS, SEQUENCE_BITS, WORK_PACKET
from msgengine.hw.abi.registers import DispatcherRegisters as Map
from msgengine.hw.abi.status import Status
from msgengine.hw.dispatcher.layouts import (
    BURST,
    CHECKED_PACKET,
    OFFSET_BITS,
    PAGE_LINES,
    PROGRESS,
    RECORD_WRITE,
    REPORT,
    strobe,
)
from msgengine.hw.dispatcher.ring import SETUP, Ring
from msgengine.hw.lib.layout import layout_of
from msgengine.hw.lib.queues import count, fire

_COUNT_BITS = WORK_PACKET["subgraphs"].width

SUBGRAPHS = wiring.Signature(
    {
        "progress": Out(PROGRESS),
        "checked": In(strobe(REPORT)),  # Its next descriptor has arrived.
        "launched": In(1),
        "done": In(strobe(REPORT)),
    }
)
"""Between a stream and the launcher."""

REGISTERS = wiring.Signature(
    {
        "setup": In(SETUP),
        "start": In(strobe(layout_of(Map.STREAM_START.format))),
        "status": Out(layout_of(Map.STREAM_STATUS.format)),
    }
)
"""Between a stream and the register file."""


class Phase(enum.Enum, shape=2):
    IDLE = 0
    FETCHING = 1
    RUNNING = 2
    RECORDING = 3


class Stream(wiring.Component):
    """Reads a packet, asks for all its descriptors at once, and keeps its first error.

    The packet ends when every descriptor has arrived and every launched subgraph is done. The next
    one starts as soon as the record is handed on, without waiting for it to be stored.
    """

    now: Signal
    registers: wiring.PureInterface
    submit: stream.Interface
    accepted: Signal
    reads: stream.Interface
    packet: stream.Interface
    subgraphs: wiring.PureInterface
    records: stream.Interface
    retire: Signal
    started: stream.Interface
    busy: Signal

    def __init__(self) -> None:
        super().__init__(
            {
                "now": In(TIME_BITS),
                "registers": Out(REGISTERS),
                "submit": In(strobe(SEQUENCE_BITS)),
                "accepted": Out(1),
                "reads": Out(stream.Signature(BURST)),
                "packet": In(strobe(CHECKED_PACKET)),
                "subgraphs": Out(SUBGRAPHS),
                "records": Out(stream.Signature(RECORD_WRITE)),
                "retire": In(1),
                "started": Out(strobe(SEQUENCE_BITS)),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.ring = ring = Ring()
        phase, epoch, error = Signal(Phase), Signal(EPOCH_BITS), Signal(REPORT)
        unread, descriptors, running = (
            Signal(_COUNT_BITS, name=name) for name in ("unread", "descriptors", "running")
        )
        progress, record = self.subgraphs.progress, self.records.payload.record
        position, stopped = Signal(_COUNT_BITS), Signal()
        m.d.comb += [
            progress.launching.eq(phase == Phase.RUNNING),
            progress.failed.eq(error.status != Status.OK),
            progress.subgraph.eq(position),
            progress.contexts.eq(self.registers.setup.ring.contexts),
            stopped.eq(progress.launching & (position == descriptors) & (running == 0)),
            self.started.valid.eq((phase == Phase.FETCHING) & fire(self.reads)),
            self.started.payload.eq(ring.current),
            self.records.valid.eq(phase == Phase.RECORDING),
            self.records.payload.line.eq(ring.record_line),
            *(record[name].eq(error[name]) for name in REPORT.members),
            record.epoch.eq(epoch),
            record.sequence.eq(ring.current),
            self.busy.eq(
                (phase == Phase.IDLE) & ring.has_packet
                | self.reads.valid
                | stopped
                | self.records.valid
            ),
        ]
        self._wire_ring(m, ring, epoch, running)
        next_line = self._read(m, unread)
        self._follow_subgraphs(m, position, running, error)

        start_cycle, end_cycle = Signal(TIME_BITS), Signal(TIME_BITS)
        m.d.comb += [record.start_cycle.eq(start_cycle), record.end_cycle.eq(end_cycle)]
        with m.If(self.started.valid):
            m.d.sync += start_cycle.eq(self.now)

        packet, stale = self.packet.payload, Signal()
        with m.If((phase == Phase.IDLE) & ring.has_packet):
            m.d.sync += [phase.eq(Phase.FETCHING), next_line.eq(ring.packet_line), unread.eq(1)]
            m.d.sync += [error.eq(0), stale.eq(0), position.eq(0), descriptors.eq(0)]
        with m.If((phase == Phase.FETCHING) & self.packet.valid):
            m.d.sync += phase.eq(Phase.RUNNING)
            with m.If(packet.status != Status.OK):
                m.d.sync += error.status.eq(packet.status)
            with m.Elif(packet.epoch != epoch):
                m.d.sync += [error.status.eq(Status.ABORTED), stale.eq(1)]
            with m.Else():
                m.d.sync += next_line.eq(packet.descriptor_addr[OFFSET_BITS:])
                m.d.sync += [unread.eq(packet.subgraphs), descriptors.eq(packet.subgraphs)]
        with m.If(stopped):
            m.d.sync += [phase.eq(Phase.RECORDING), end_cycle.eq(self.now)]
            with m.If(progress.failed & ~stale):
                m.d.sync += epoch.eq(epoch + 1)
        with m.If(fire(self.records)):
            m.d.sync += phase.eq(Phase.IDLE)
        return m

    def _wire_ring(self, m: Module, ring: Ring, epoch: Signal, running: Signal) -> None:
        start, status = self.registers.start, self.registers.status
        wiring.connect(m, wiring.flipped(self.submit), ring.submit)
        m.d.comb += [
            ring.setup.eq(self.registers.setup),
            ring.restart.valid.eq(start.valid & ~ring.active),
            ring.restart.payload.eq(start.payload.sequence),
            ring.advance.eq(fire(self.records)),
            ring.retire.eq(self.retire),
            self.accepted.eq(ring.accepted),
            status.head.eq(ring.head),
            status.epoch.eq(epoch),
            status.running.eq(running),
            status.active.eq(ring.active),
        ]
        with m.If(ring.restart.valid):
            m.d.sync += epoch.eq(start.payload.epoch)

    def _read(self, m: Module, unread: Signal) -> Signal:
        """Ask for `unread` lines, a page at a time, from the address that is returned."""
        next_line = Signal.like(self.reads.payload.line)
        in_page = exact_log2(PAGE_LINES)
        left_in_page, is_last = Signal(range(PAGE_LINES + 1)), Signal()
        m.d.comb += [
            left_in_page.eq(PAGE_LINES - next_line[:in_page]),
            is_last.eq(unread <= left_in_page),
            self.reads.valid.eq(unread != 0),
            self.reads.payload.line.eq(next_line),
            self.reads.payload.lines.eq(Mux(is_last, unread, left_in_page)),
        ]
        with m.If(fire(self.reads)):
            m.d.sync += [
                unread.eq(Mux(is_last, 0, unread - left_in_page)),
                next_line.eq((next_line[in_page:] + 1) << in_page),
            ]
        return next_line

    def _follow_subgraphs(
        self, m: Module, position: Signal, running: Signal, error: data.View
    ) -> None:
        checked, done = self.subgraphs.checked, self.subgraphs.done
        count(m, running, up=self.subgraphs.launched, down=done.valid)
        with m.If(checked.valid):
            m.d.sync += position.eq(position + 1)
        with m.If(~self.subgraphs.progress.failed):
            with m.If(done.valid & (done.payload.status != Status.OK)):
                m.d.sync += error.eq(done.payload)
            with m.Elif(checked.valid & (checked.payload.status != Status.OK)):
                m.d.sync += error.eq(checked.payload)
