"""Takes one stream's packets from submission to record, one at a time."""

from typing import Any

from amaranth import Module, Signal, Value
from amaranth.lib import enum, stream, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi.format import TIME_BITS
from msgengine.hw.abi.packet import EPOCH_BITS, SEQUENCE_BITS, WORK_PACKET
from msgengine.hw.abi.registers import DispatcherRegisters as Map
from msgengine.hw.abi.status import Status
from msgengine.hw.dispatcher.bursts import Bursts
from msgengine.hw.dispatcher.layouts import (
    BURST,
    CHECKED_PACKET,
    ERROR,
    OFFSET_BITS,
    PROGRESS,
    RECORD_WRITE,
    REPORT,
)
from msgengine.hw.dispatcher.ring import SETUP, Ring
from msgengine.hw.lib.layout import layout_of
from msgengine.hw.lib.queues import count, fire, pulses

_COUNT_BITS = WORK_PACKET["subgraphs"].width

SUBGRAPHS = wiring.Signature(
    {
        "progress": Out(PROGRESS),
        "checked": In(pulses(REPORT)),  # Its next descriptor has arrived.
        "launched": In(1),
        "done": In(pulses(REPORT)),
    }
)
"""Between a stream and the launcher."""

REGISTERS = wiring.Signature(
    {
        "setup": In(SETUP),
        "start": In(pulses(layout_of(Map.STREAM_START.format))),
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
    registers: Any
    submit: stream.Interface
    accepted: Signal
    reads: stream.Interface
    packet: stream.Interface
    subgraphs: Any
    records: stream.Interface
    retire: Signal
    started: stream.Interface
    busy: Signal

    def __init__(self) -> None:
        self._epoch = Signal(EPOCH_BITS, name="epoch")
        self._error: Any = Signal(ERROR, name="first_error")
        self._arrived = Signal(_COUNT_BITS, name="descriptors_arrived")
        self._running = Signal(_COUNT_BITS, name="running")
        super().__init__(
            {
                "now": In(TIME_BITS),
                "registers": Out(REGISTERS),
                "submit": In(pulses(SEQUENCE_BITS)),
                "accepted": Out(1),
                "reads": Out(stream.Signature(BURST)),
                "packet": In(pulses(CHECKED_PACKET)),
                "subgraphs": Out(SUBGRAPHS),
                "records": Out(stream.Signature(RECORD_WRITE)),
                "retire": In(1),
                "started": Out(pulses(SEQUENCE_BITS)),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.ring = ring = Ring()
        m.submodules.bursts = bursts = Bursts()
        wiring.connect(m, bursts.bursts, wiring.flipped(self.reads))
        self._wire_ring(m, ring)
        self._follow_subgraphs(m)
        self._keep_flags(m)
        self._step(m, ring, bursts.read)
        return m

    def _wire_ring(self, m: Module, ring: Ring) -> None:
        start, status = self.registers.start, self.registers.status
        wiring.connect(m, wiring.flipped(self.submit), ring.submit)
        m.d.comb += [
            ring.setup.eq(self.registers.setup),
            ring.restart.valid.eq(start.valid & ~ring.active),
            ring.restart.payload.eq(start.payload.sequence),
            ring.advance.eq(fire(self.records)),
            ring.retire.eq(self.retire),
            self.accepted.eq(ring.accepted),
            self.started.payload.eq(ring.current),
            self.records.payload.line.eq(ring.record_line),
            self.records.payload.record.sequence.eq(ring.current),
            self.records.payload.record.epoch.eq(self._epoch),
            status.head.eq(ring.head),
            status.epoch.eq(self._epoch),
            status.running.eq(self._running),
            status.active.eq(ring.active),
        ]
        with m.If(ring.restart.valid):
            m.d.sync += self._epoch.eq(start.payload.epoch)

    def _follow_subgraphs(self, m: Module) -> None:
        progress, checked, done = (
            self.subgraphs.progress,
            self.subgraphs.checked,
            self.subgraphs.done,
        )
        m.d.comb += [
            progress.failed.eq(self._error.status != Status.OK),
            progress.subgraph.eq(self._arrived),
            progress.contexts.eq(self.registers.setup.ring.contexts),
            *(self.records.payload.record[name].eq(self._error[name]) for name in ERROR.members),
        ]
        count(m, self._running, up=self.subgraphs.launched, down=done.valid)
        with m.If(checked.valid):
            m.d.sync += self._arrived.eq(self._arrived + 1)
        with m.If(~progress.failed):
            with m.If(done.valid & (done.payload.status != Status.OK)):
                m.d.sync += (self._error[name].eq(done.payload[name]) for name in ERROR.members)
            with m.Elif(checked.valid & (checked.payload.status != Status.OK)):
                m.d.sync += (self._error[name].eq(checked.payload[name]) for name in ERROR.members)

    def _keep_flags(self, m: Module) -> None:
        """Naming the lowest flagged subgraph makes the record independent of timing."""
        done, record = self.subgraphs.done.payload, self.records.payload.record
        overflow = Signal()
        invalid = Signal()
        subgraph = Signal.like(done.subgraph, name="flagged_subgraph")
        index = Signal.like(done.flagged_wqe_index, name="flagged_wqe_index")
        with m.If(fire(self.records)):
            m.d.sync += [kept.eq(0) for kept in (overflow, invalid, subgraph, index)]
        with m.Elif(self.subgraphs.done.valid & (done.overflow | done.invalid)):
            m.d.sync += [overflow.eq(overflow | done.overflow), invalid.eq(invalid | done.invalid)]
            with m.If(~(overflow | invalid) | (done.subgraph < subgraph)):
                m.d.sync += [subgraph.eq(done.subgraph), index.eq(done.flagged_wqe_index)]
        m.d.comb += [
            record.overflow.eq(overflow),
            record.invalid.eq(invalid),
            record.flagged_subgraph.eq(subgraph),
            record.flagged_wqe_index.eq(index),
        ]

    def _step(self, m: Module, ring: Ring, read: stream.Interface) -> None:
        progress, packet = self.subgraphs.progress, self.packet.payload
        phase = Signal(Phase)
        descriptors = Signal(_COUNT_BITS)
        start_cycle = Signal(TIME_BITS)
        end_cycle = Signal(TIME_BITS)
        stale = Signal()
        starts = Signal()
        ends = Signal()
        m.d.comb += [
            progress.launching.eq(phase == Phase.RUNNING),
            starts.eq((phase == Phase.IDLE) & ring.has_packet),
            ends.eq(progress.launching & (self._arrived == descriptors) & (self._running == 0)),
            self.started.valid.eq((phase == Phase.FETCHING) & fire(self.reads)),
            self.records.valid.eq(phase == Phase.RECORDING),
            self.records.payload.record.start_cycle.eq(start_cycle),
            self.records.payload.record.end_cycle.eq(end_cycle),
            self.busy.eq(starts | self.reads.valid | ends | self.records.valid),
        ]
        with m.If(starts):
            _read(m, read, ring.packet_line, 1)
            m.d.sync += phase.eq(Phase.FETCHING)
            m.d.sync += [self._error.eq(0), self._arrived.eq(0), descriptors.eq(0), stale.eq(0)]
        with m.If(self.started.valid):
            m.d.sync += start_cycle.eq(self.now)
        with m.If((phase == Phase.FETCHING) & self.packet.valid):
            m.d.sync += phase.eq(Phase.RUNNING)
            with m.If(packet.status != Status.OK):
                m.d.sync += self._error.status.eq(packet.status)
            with m.Elif(packet.epoch != self._epoch):
                m.d.sync += [self._error.status.eq(Status.ABORTED), stale.eq(1)]
            with m.Else():
                _read(m, read, packet.descriptor_addr[OFFSET_BITS:], packet.subgraphs)
                m.d.sync += descriptors.eq(packet.subgraphs)
        with m.If(ends):
            m.d.sync += [phase.eq(Phase.RECORDING), end_cycle.eq(self.now)]
            with m.If(progress.failed & ~stale):
                m.d.sync += self._epoch.eq(self._epoch + 1)
        with m.If(fire(self.records)):
            m.d.sync += phase.eq(Phase.IDLE)


def _read(m: Module, read: stream.Interface, line: Value, lines: Value | int) -> None:
    m.d.comb += [read.valid.eq(1), read.payload.line.eq(line), read.payload.lines.eq(lines)]
