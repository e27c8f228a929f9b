"""The processor's two buses, the context SRAM, and the memory map."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from msgengine.hw.abi.core import (
    CORE_CALL,
    CORE_IMAGE,
    CORE_KEPT,
    CORE_REGISTERS,
    CORE_REPLY,
    CORE_SRAM,
    CORE_WORD_BYTES,
)
from msgengine.hw.abi.format import LINE_BYTES
from msgengine.hw.abi.registers import EngineRegisters
from msgengine.hw.engine.core.cpu import DATA_BUS, INSTRUCTION_BUS, WORD_BITS
from msgengine.hw.engine.core.ports import ACCESS, BYTE_BITS, REGISTERS, ROWS, SRAM_CLIENT
from msgengine.hw.lib.arbiter import or_tree
from msgengine.hw.lib.cells import Sram

_LINES_OF_SRAM = slice(exact_log2(LINE_BYTES), exact_log2(len(CORE_SRAM)))
_FIRST_LINE = (CORE_IMAGE.start - CORE_SRAM.start) // LINE_BYTES


class Bus(wiring.Component):
    """Answers an access in the cycle after it is served, and none while the processor is `halted`.

    The SRAM serves loads and stores first, then instruction fetches, then the `mover`. A load or
    store outside the map is a `fault`, and is never answered. So is a store to `CORE_KEPT` from
    `in_routine`. The processor also fetches down paths that it will not take, so a fetch outside
    the image only gives zeros, which are illegal.
    """

    halted: Signal
    in_routine: Signal
    image_lines: Signal
    ibus: Any
    dbus: Any
    mover: Any
    blocks: list[Any]
    call: Signal
    reply: Signal
    fault: Signal
    address: Signal

    def __init__(self, blocks: int) -> None:
        super().__init__(
            {
                "halted": In(1),
                "in_routine": In(1),
                "image_lines": In(EngineRegisters.FIRMWARE.format["lines"].width),
                "ibus": In(INSTRUCTION_BUS),
                "dbus": In(DATA_BUS),
                "mover": In(SRAM_CLIENT),
                "blocks": Out(REGISTERS).array(blocks),
                "call": In(8 * len(CORE_CALL)),
                "reply": In(8 * len(CORE_REPLY)),
                "fault": Out(1),
                "address": Out(WORD_BITS),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        ibus, dbus, mover = self.ibus, self.dbus, self.mover
        asked = Signal()
        loads = Signal()
        stores = Signal()
        fetches = Signal()
        allowed = Signal()
        guarded = dbus.we & self.in_routine & _within(self.address, CORE_KEPT)
        m.d.comb += [
            self.address.eq(Cat(Const(0, BYTE_BITS), dbus.word)),
            asked.eq(dbus.stb & ~dbus.ack & ~self.halted),
            allowed.eq(_within(self.address, CORE_SRAM) & ~guarded),
            loads.eq(asked & ~dbus.we & allowed),
            stores.eq(asked & dbus.we & allowed),
            fetches.eq(ibus.stb & ~ibus.ack & ~self.halted & ~loads),
            mover.granted.eq(mover.read & ~loads & ~fetches | mover.write & ~stores),
        ]

        word = Signal(WORD_BITS, name="sram_word")
        for n in range(CORE_WORD_BYTES):
            m.submodules[f"sram{n}"] = lane = Sram(8, ROWS)
            written = Mux(stores, dbus.write_data, mover.write_data)
            m.d.comb += [
                lane.read.eq(loads | fetches | mover.read),
                lane.read_addr.eq(Mux(loads, dbus.word, Mux(fetches, ibus.word, mover.row))),
                lane.write.eq(Mux(stores, dbus.sel[n], mover.write)),
                lane.write_addr.eq(Mux(stores, dbus.word, mover.row)),
                lane.write_data.eq(written.word_select(n, 8)),
                word.word_select(n, 8).eq(lane.read_data),
            ]

        fetch_address = Signal(WORD_BITS)
        line = Signal(len(self.image_lines) + 1, name="line_of_image")
        in_image = Signal()
        from_sram = Signal()
        served, value = self._serve_registers(m, asked & ~allowed)
        m.d.sync += [
            ibus.ack.eq(fetches),
            in_image.eq(fetches & _within(fetch_address, CORE_SRAM) & (line < self.image_lines)),
            dbus.ack.eq(loads | stores | served),
            from_sram.eq(loads),
        ]
        m.d.comb += [
            fetch_address.eq(Cat(Const(0, BYTE_BITS), ibus.word)),
            line.eq(fetch_address[_LINES_OF_SRAM] - _FIRST_LINE),
            ibus.read_data.eq(Mux(in_image, word, 0)),
            dbus.read_data.eq(Mux(from_sram, word, value)),
            mover.read_data.eq(word),
        ]
        return m

    def _serve_registers(self, m: Module, asked: Value) -> tuple[Signal, Signal]:
        """All but the SRAM: whether an access is served now, and what the latest one read."""
        dbus = self.dbus
        access: Any = Signal(ACCESS)
        to_register = Signal()
        served = Signal()
        value = Signal(WORD_BITS, name="register_value")
        m.d.comb += [
            to_register.eq(asked & _within(self.address, CORE_REGISTERS) & dbus.sel.all()),
            Cat(access.number, access.context).eq(dbus.word),
            access.read.eq(to_register & ~dbus.we),
            access.write.eq(to_register & dbus.we),
            access.data.eq(dbus.write_data),
            *(block.access.eq(access) for block in self.blocks),
        ]
        with m.If(to_register):
            m.d.comb += served.eq(~Cat(block.hold for block in self.blocks).any())
            m.d.sync += value.eq(or_tree([block.value for block in self.blocks]))
        for span, words in ((CORE_CALL, self.call), (CORE_REPLY, self.reply)):
            with m.Elif(asked & ~dbus.we & _within(self.address, span)):
                index = self.address[BYTE_BITS : exact_log2(len(span))]
                m.d.comb += served.eq(1)
                m.d.sync += value.eq(words.word_select(index, WORD_BITS))
        with m.Else():
            m.d.comb += self.fault.eq(asked)
        return served, value


def _within(address: Value, span: range) -> Value:
    """Each span is aligned to its size."""
    low = exact_log2(len(span))
    return address[low:] == span.start >> low
