"""Memory accesses of one 64-byte line."""

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.utils import exact_log2

from msgengine.hw.abi.format import LINE_BYTES
from msgengine.hw.lib.axi import AxiPort, full_width_bursts
from msgengine.hw.lib.queues import fire

_LINE_LOG2 = exact_log2(LINE_BYTES)


def line_address(base: Value, index: Value) -> Value:
    """Of the line that is `index` lines after the one that holds `base`."""
    return Cat(Const(0, _LINE_LOG2), base[_LINE_LOG2:] + index)


def write_line(m: Module, port: AxiPort, offered: Value, addr: Value, line: Value) -> Signal:
    """Drive a write while `offered`. The result is high in the cycle of its last handshake."""
    aw, w = port.aw, port.w
    address_sent = Signal()
    data_sent = Signal()
    written = Signal()
    full_width_bursts(m, aw, LINE_BYTES)
    m.d.comb += [
        aw.valid.eq(offered & ~address_sent),
        aw.payload.addr.eq(addr),
        w.valid.eq(offered & ~data_sent),
        w.payload.data.eq(line),
        w.payload.strb.eq(-1),
        w.payload.last.eq(1),
        written.eq((address_sent | fire(aw)) & (data_sent | fire(w))),
    ]
    m.d.sync += [
        address_sent.eq((address_sent | fire(aw)) & ~written),
        data_sent.eq((data_sent | fire(w)) & ~written),
    ]
    return written
