"""Copies words between the chip's memory and the context SRAM."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi.core import CORE_WORD_BYTES, TRANSFER, CoreRegister
from msgengine.hw.abi.memory import ADDRESS_BITS
from msgengine.hw.abi.status import Status
from msgengine.hw.engine.core.cpu import WORD_BITS
from msgengine.hw.engine.core.ports import (
    BYTE_BITS,
    REGISTERS,
    ROW_BITS,
    SRAM_CLIENT,
    writes,
)
from msgengine.hw.engine.layouts import STATUS_BITS
from msgengine.hw.lib.axi import AxiPort, AxiSignature, full_width_bursts, is_error
from msgengine.hw.lib.layout import pack
from msgengine.hw.lib.queues import Queue, count, fire, pulses

CORE_ACCESSES = AxiSignature(CORE_WORD_BYTES)

LOAD = data.StructLayout({"word": ADDRESS_BITS - BYTE_BITS, "row": ROW_BITS, "words": ROW_BITS + 1})
"""A read that the supervisor asks for."""

_BURST_LOG2 = 8
"""Bursts end at multiples of the longest one that AXI has, which keeps them inside 4 KB pages."""
_UNANSWERED_BITS = 8
_SETTINGS = (
    *(CoreRegister.MEMORY_LOW, CoreRegister.MEMORY_HIGH, CoreRegister.LOCAL),
    *(CoreRegister.READ, CoreRegister.WRITE),
)


class Mover(wiring.Component):
    """One transfer at a time. It reads a word a cycle, and writes one in two.

    A write is over when its data has left, so that many can share one memory latency. A read waits
    for their responses, and so does `idle`. `status` keeps the first error until `forget`.
    """

    registers: Any
    load: stream.Interface
    forget: Signal
    sram: Any
    m_axi: AxiPort
    status: Signal
    idle: Signal

    def __init__(self) -> None:
        super().__init__(
            {
                "registers": In(REGISTERS),
                "load": In(pulses(LOAD)),
                "forget": In(1),
                "sram": Out(SRAM_CLIENT),
                "m_axi": Out(CORE_ACCESSES),
                "status": Out(STATUS_BITS),
                "idle": Out(1),
            }
        )
        self._word = Signal(LOAD["word"].shape, name="word")
        self._unasked = Signal(LOAD["words"].shape, name="unasked")
        self._unmoved = Signal(LOAD["words"].shape, name="unmoved")
        self._place_in_burst = Signal(_BURST_LOG2, name="place_in_burst")
        self._writing = Signal(name="writing")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        port = self.m_axi
        unanswered = Signal(_UNANSWERED_BITS)
        busy = Signal()
        count(m, unanswered, up=fire(port.aw), down=port.b.valid)
        asking = self._ask(m, unanswered)
        self._take_words(m)
        giving = self._give_words(m)
        with m.If(self.sram.granted):
            m.d.sync += [
                self.sram.row.eq(self.sram.row + 1),
                self._unmoved.eq(self._unmoved - 1),
                self._place_in_burst.eq(self._place_in_burst + 1),
            ]
        m.d.comb += [
            port.b.ready.eq(1),
            busy.eq(asking | giving | self._unmoved.any()),
            self.idle.eq(~busy & ~unanswered.any()),
        ]

        with m.If(self.forget):
            m.d.sync += self.status.eq(Status.OK)
        with m.Elif(self.status == Status.OK):
            with m.If(port.r.valid & is_error(port.r.payload.resp)):
                m.d.sync += self.status.eq(Status.READ_ERROR)
            with m.If(port.b.valid & is_error(port.b.payload.resp)):
                m.d.sync += self.status.eq(Status.WRITE_ERROR)
        self._start(m, busy)
        return m

    def _start(self, m: Module, busy: Signal) -> None:
        access, load = self.registers.access, self.load.payload
        low_bits = WORD_BITS - BYTE_BITS
        m.d.comb += self.registers.hold.eq(writes(access, *_SETTINGS) & busy)
        with m.If(access.number == CoreRegister.TRANSFER):
            shown = pack(TRANSFER, status=self.status, unfinished=~self.idle, busy=busy)
            m.d.comb += self.registers.value.eq(shown)
        with m.If(self.load.valid):
            m.d.sync += [
                self._word.eq(load.word),
                self.sram.row.eq(load.row),
                self._unasked.eq(load.words),
                self._unmoved.eq(load.words),
                self._writing.eq(0),
            ]
        with m.Elif(access.write & ~busy), m.Switch(access.number):
            with m.Case(CoreRegister.MEMORY_LOW):
                m.d.sync += self._word[:low_bits].eq(access.data[BYTE_BITS:])
            with m.Case(CoreRegister.MEMORY_HIGH):
                m.d.sync += self._word[low_bits:].eq(access.data)
            with m.Case(CoreRegister.LOCAL):
                m.d.sync += self.sram.row.eq(access.data[BYTE_BITS:])
            with m.Case(CoreRegister.READ, CoreRegister.WRITE):
                m.d.sync += [
                    self._unasked.eq(access.data[BYTE_BITS:]),
                    self._unmoved.eq(access.data[BYTE_BITS:]),
                    self._place_in_burst.eq(self._word),
                    self._writing.eq(access.number == CoreRegister.WRITE),
                ]

    def _ask(self, m: Module, unanswered: Signal) -> Signal:
        """Offer the address of each burst. The result is high until the last has been taken."""
        ar, aw = self.m_axi.ar, self.m_axi.aw
        beats = Signal(_BURST_LOG2 + 1)
        to_boundary = Signal.like(beats, name="to_boundary")
        asking = Signal()
        may_ask = Signal()
        m.d.comb += [
            to_boundary.eq((1 << _BURST_LOG2) - self._word[:_BURST_LOG2]),
            asking.eq(self._unasked.any()),
            may_ask.eq(Mux(self._writing, ~unanswered.all(), ~unanswered.any())),
        ]
        with m.If(fire(ar) | fire(aw)):
            m.d.sync += [
                Cat(ar.valid, aw.valid).eq(0),
                self._word.eq(self._word + beats),
                self._unasked.eq(self._unasked - beats),
            ]
        with m.Elif(asking & may_ask & ~ar.valid & ~aw.valid):
            m.d.sync += [
                beats.eq(Mux(self._unasked < to_boundary, self._unasked, to_boundary)),
                ar.valid.eq(~self._writing),
                aw.valid.eq(self._writing),
            ]
        for channel in (ar, aw):
            full_width_bursts(m, channel, CORE_WORD_BYTES)
            m.d.comb += [
                channel.payload.addr.eq(self._word << BYTE_BITS),
                channel.payload.len.eq(beats - 1),
            ]
        return asking

    def _take_words(self, m: Module) -> None:
        r = self.m_axi.r
        m.submodules.arrived = arrived = Queue(WORD_BITS, 2)
        m.d.comb += [
            arrived.i.valid.eq(r.valid),
            arrived.i.payload.eq(r.payload.data),
            r.ready.eq(arrived.i.ready),
            self.sram.write.eq(arrived.o.valid),
            self.sram.write_data.eq(arrived.o.payload),
            arrived.o.ready.eq(self.sram.granted),
        ]

    def _give_words(self, m: Module) -> Signal:
        """The result is high while a word is between the SRAM and memory."""
        w = self.m_axi.w
        fetched = Signal()
        giving = Signal()
        has_room = ~fetched & (w.ready | ~w.valid)
        m.d.comb += [
            self.sram.read.eq(self._writing & self._unmoved.any() & has_room),
            w.payload.strb.eq(-1),
            giving.eq(fetched | w.valid),
        ]
        m.d.sync += [
            fetched.eq(self.sram.read & self.sram.granted),
            w.valid.eq(fetched | w.valid & ~w.ready),
        ]
        with m.If(fetched):
            m.d.sync += [
                w.payload.data.eq(self.sram.read_data),
                w.payload.last.eq(~self._unmoved.any() | ~self._place_in_burst.any()),
            ]
        return giving
