"""A stream's place in its rings of packets and records."""

from amaranth import Cat, Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi.packet import SEQUENCE_BITS
from msgengine.hw.abi.registers import MAX_RING_LOG2
from msgengine.hw.abi.registers import DispatcherRegisters as Map
from msgengine.hw.dispatcher.layouts import LINE_ADDRESS_BITS, OFFSET_BITS
from msgengine.hw.lib.layout import layout_of
from msgengine.hw.lib.queues import pulses

SETUP = data.StructLayout(
    {"ring": layout_of(Map.STREAM_RING.format), "records": layout_of(Map.STREAM_RECORDS.format)}
)


class Ring(wiring.Component):
    """Three packet numbers that chase each other: `head`, `current` and the tail.

    Packets from `head` to `current` have ended and wait for their records to be stored. Those from
    `current` to the tail are still to run. A SUBMIT that moves the tail back, or further than the
    ring has slots, is not `accepted`.
    """

    setup: data.View
    restart: stream.Interface
    submit: stream.Interface
    accepted: Signal
    advance: Signal
    retire: Signal
    head: Signal
    current: Signal
    has_packet: Signal
    active: Signal
    packet_line: Signal
    record_line: Signal

    def __init__(self) -> None:
        super().__init__(
            {
                "setup": In(SETUP),
                "restart": In(pulses(SEQUENCE_BITS)),
                "submit": In(pulses(SEQUENCE_BITS)),
                "accepted": Out(1),
                "advance": In(1),
                "retire": In(1),
                "head": Out(SEQUENCE_BITS),
                "current": Out(SEQUENCE_BITS),
                "has_packet": Out(1),
                "active": Out(1),
                "packet_line": Out(LINE_ADDRESS_BITS),
                "record_line": Out(LINE_ADDRESS_BITS),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        ring, new_tail = self.setup.ring, self.submit.payload
        tail = Signal(SEQUENCE_BITS)
        slot_mask = Signal(SEQUENCE_BITS)
        slot = Signal(MAX_RING_LOG2)

        # Both are one less than a distance, so that a ring with every slot in use fits the mask.
        # Counting from `current` lets a host reuse a slot as soon as it sees the record in memory.
        last_queued = Signal(SEQUENCE_BITS)
        last_added = Signal(SEQUENCE_BITS)
        fits = ~((last_queued | last_added) & ~slot_mask).any()
        m.d.comb += [
            slot_mask.eq(Cat(ring.slots_log2 > bit for bit in range(MAX_RING_LOG2))),
            last_queued.eq(new_tail + ~self.current),
            last_added.eq(new_tail + ~tail),
            self.accepted.eq(self.submit.valid & ring.enable & (fits | (new_tail == tail))),
            self.has_packet.eq(self.current != tail),
            self.active.eq(self.head != tail),
            slot.eq(self.current & slot_mask),
            self.packet_line.eq(ring.addr[OFFSET_BITS:] + slot),
            self.record_line.eq(self.setup.records.value[OFFSET_BITS:] + slot),
        ]
        with m.If(self.accepted):
            m.d.sync += tail.eq(new_tail)
        with m.If(self.advance):
            m.d.sync += self.current.eq(self.current + 1)
        with m.If(self.retire):
            m.d.sync += self.head.eq(self.head + 1)
        with m.If(self.restart.valid):
            m.d.sync += [n.eq(self.restart.payload) for n in (self.head, self.current, tail)]
        return m
