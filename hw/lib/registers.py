"""An AXI4-Lite register file, built from a map in `hw.abi.registers`."""

from collections.abc import Mapping

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2, exact_log2

from msgengine.hw.abi.format import VERSION
from msgengine.hw.abi.posted import Target
from msgengine.hw.abi.registers import (
    IDENTITY,
    MAGIC,
    REGISTER_ADDRESS_BITS,
    REGISTER_BYTES,
    Access,
    Register,
    registers_of,
)
from msgengine.hw.lib.arbiter import index_bits
from msgengine.hw.lib.axi import AXI_LITE, AxiPort, Response
from msgengine.hw.lib.layout import layout_of
from msgengine.hw.lib.queues import fire

_BYTE_BITS = exact_log2(REGISTER_BYTES)
_WORD_BITS = REGISTER_ADDRESS_BITS - _BYTE_BITS


def write_strobe(register: Register, size: int) -> data.StructLayout:
    """The port of a write-only register, or of an array of `size` of them."""
    return data.StructLayout(
        {"valid": 1, "index": index_bits(size), "data": layout_of(register.format)}
    )


class RegisterFile(wiring.Component):
    """One port per register, named after it and reached as `file[register]`.

    A read-only register is an input and a read-write one an output; arrays are lists. A write-only
    register is a strobe with fields `valid`, `index` and `data`. `sizes` gives the length of each
    array, by what it has one register for.

    One read and one write are served at a time, each answered 3 cycles after its handshake. That
    leaves time for a `Stopwatch` to catch up when the access itself wakes the block.
    """

    bus: AxiPort
    busy: Signal

    def __init__(self, target: Target, block: type, sizes: Mapping[str, int]) -> None:
        self._target = target
        self._sizes = {
            register: sizes[register.per] if register.per else 1
            for register in registers_of(block)
            if register is not IDENTITY
        }
        ports = {register.name: self._port(register) for register in self._sizes}
        super().__init__({"bus": In(AXI_LITE), "busy": Out(1), **ports})

    def _port(self, register: Register) -> wiring.Member:
        layout = layout_of(register.format)
        size = self._sizes[register]
        if register.access is Access.WRITE:
            return Out(write_strobe(register, size))
        if register.access is Access.READ:
            port = In(layout)
        else:
            port = Out(layout, init=register.format.unpack(register.reset))
        return port.array(size) if register.per else port

    def __getitem__(self, register: Register) -> data.View:
        port: data.View = getattr(self, register.name)
        return port

    def _words(self, *accesses: Access) -> list[tuple[int, Register, Value]]:
        return [
            (register.address(index) >> _BYTE_BITS, register, Value.cast(port))
            for register in self._sizes
            if register.access in accesses
            for index, port in enumerate(self[register] if register.per else [self[register]])
        ]

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.d.comb += self.busy.eq(self._reads(m) | self._writes(m))
        return m

    def _reads(self, m: Module) -> Value:
        ar, r = self.bus.ar, self.bus.r
        word = Signal(_WORD_BITS, name="read_word")
        delay = Signal(2, name="read_delay")
        m.d.comb += ar.ready.eq(~delay.any() & ~r.valid)
        m.d.sync += delay.eq(delay << 1 | fire(ar))
        with m.If(fire(ar)):
            m.d.sync += word.eq(ar.payload.addr[_BYTE_BITS:])
        with m.If(fire(r)):
            m.d.sync += r.valid.eq(0)
        with m.If(delay[-1]):
            m.d.sync += [r.valid.eq(1), r.payload.resp.eq(Response.OKAY)]
            with m.Switch(word):
                with m.Case(IDENTITY.offset >> _BYTE_BITS):
                    identity = IDENTITY.format.pack(
                        magic=MAGIC, version=VERSION, block=self._target
                    )
                    m.d.sync += r.payload.data.eq(identity)
                for address, register, port in self._words(Access.READ, Access.READ_WRITE):
                    with m.Case(address):
                        m.d.sync += r.payload.data.eq(port & _used_bits(register))
                with m.Default():
                    m.d.sync += [r.payload.data.eq(0), r.payload.resp.eq(Response.SLVERR)]
        return ~ar.ready

    def _writes(self, m: Module) -> Value:
        aw, w, b = self.bus.aw, self.bus.w, self.bus.b
        word = Signal(_WORD_BITS, name="write_word")
        value = Signal(8 * REGISTER_BYTES, name="write_value", reset_less=True)
        has_address, has_value, whole, writing, known = (
            Signal(name=name) for name in ("has_address", "has_value", "whole", "writing", "known")
        )
        m.d.comb += [aw.ready.eq(~has_address), w.ready.eq(~has_value)]
        with m.If(fire(aw)):
            m.d.sync += [has_address.eq(1), word.eq(aw.payload.addr[_BYTE_BITS:])]
        with m.If(fire(w)):
            m.d.sync += [has_value.eq(1), value.eq(w.payload.data), whole.eq(w.payload.strb.all())]
        m.d.sync += writing.eq(has_address & has_value & ~writing & ~b.valid)
        with m.If(writing):
            response = Mux(known, Response.OKAY, Response.SLVERR)
            m.d.sync += [b.valid.eq(1), b.payload.resp.eq(response)]
        with m.If(fire(b)):
            m.d.sync += [b.valid.eq(0), has_address.eq(0), has_value.eq(0)]

        with m.If(writing & whole):
            for address, register, port in self._words(Access.READ_WRITE):
                with m.If(word == address):
                    m.d.comb += known.eq(1)
                    m.d.sync += port.eq(value & _used_bits(register))
        for register, size in self._sizes.items():
            if register.access is Access.WRITE:
                # Arrays are aligned to their size, so the index is the address's low bits.
                strobe, low = self[register], ceil_log2(size)
                named = (word[low:] == register.offset >> _BYTE_BITS + low) & (word[:low] < size)
                m.d.comb += [
                    strobe.valid.eq(writing & whole & named),
                    strobe.index.eq(word[:low]),
                    strobe.data.eq(value),
                ]
                with m.If(strobe.valid):
                    m.d.comb += known.eq(1)
        return has_address & has_value


def _used_bits(register: Register) -> int:
    return sum(field.mask for field in register.format.fields)
