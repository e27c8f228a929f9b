"""Cuts a read into bursts."""

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from msgengine.hw.abi.packet import WORK_PACKET
from msgengine.hw.dispatcher.layouts import BURST, LINE_ADDRESS_BITS, PAGE_LINES
from msgengine.hw.lib.queues import fire, pulses

_READ = data.StructLayout({"line": LINE_ADDRESS_BITS, "lines": WORK_PACKET["subgraphs"].width})
_PAGE_BITS = exact_log2(PAGE_LINES)


class Bursts(wiring.Component):
    """One burst for each 4 KB page that `read` touches. Latency 1; one a cycle.

    The previous read's bursts must all have been taken. A read of no lines gives none.
    """

    read: stream.Interface
    bursts: stream.Interface

    def __init__(self) -> None:
        super().__init__({"read": In(pulses(_READ)), "bursts": Out(stream.Signature(BURST))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        line = Signal(LINE_ADDRESS_BITS)
        unread = Signal(_READ["lines"].shape)
        left_in_page = Signal(range(PAGE_LINES + 1))
        is_last = Signal()
        m.d.comb += [
            left_in_page.eq(PAGE_LINES - line[:_PAGE_BITS]),
            is_last.eq(unread <= left_in_page),
            self.bursts.valid.eq(unread != 0),
            self.bursts.payload.line.eq(line),
            self.bursts.payload.lines.eq(Mux(is_last, unread, left_in_page)),
        ]
        with m.If(self.read.valid):
            m.d.sync += [line.eq(self.read.payload.line), unread.eq(self.read.payload.lines)]
        with m.Elif(fire(self.bursts)):
            m.d.sync += [
                line.eq((line[_PAGE_BITS:] + 1) << _PAGE_BITS),
                unread.eq(Mux(is_last, 0, unread - left_in_page)),
            ]
        return m
