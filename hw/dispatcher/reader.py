"""Reads packets and descriptors, and checks what can be checked from their bytes alone."""

from typing import Any

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi.format import LINE_BYTES, VERSION, Format
from msgengine.hw.abi.packet import DESCRIPTOR, ENGINE_FIELD, MAX_WATCHDOG_LOG2, WORK_PACKET
from msgengine.hw.abi.status import Status
from msgengine.hw.config import Config
from msgengine.hw.dispatcher.layouts import (
    BURST,
    CHECKED_DESCRIPTOR,
    CHECKED_PACKET,
    OFFSET_BITS,
    byte_address,
    of_stream,
)
from msgengine.hw.lib.arbiter import Merge, index_bits
from msgengine.hw.lib.axi import AxiPort, AxiSignature, full_width_bursts, is_error
from msgengine.hw.lib.layout import has_reserved_bits, view
from msgengine.hw.lib.queues import fire, pulses


class Reader(wiring.Component):
    """Streams take turns to read, each under its own AXI ID. Latency 1 each way; a line a cycle.

    A line is a descriptor if its stream is `launching`, and else a packet. Read data stalls only
    while `descriptors` does.
    """

    engine_count: Signal
    launching: Signal
    reads: list[stream.Interface]
    memory: AxiPort
    packets: list[stream.Interface]
    descriptors: stream.Interface
    busy: Signal

    def __init__(self, config: Config) -> None:
        self._config = config
        streams = config.streams
        super().__init__(
            {
                "engine_count": In(ENGINE_FIELD.width),
                "launching": In(streams),
                "reads": In(stream.Signature(BURST)).array(streams),
                "memory": Out(AxiSignature(LINE_BYTES, id_bits=index_bits(streams), write=False)),
                "packets": Out(pulses(CHECKED_PACKET)).array(streams),
                "descriptors": Out(
                    stream.Signature(of_stream(streams, descriptor=CHECKED_DESCRIPTOR))
                ),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        self._request(m)
        r, descriptors = self.memory.r, self.descriptors
        packet: Any = Signal(CHECKED_PACKET)
        packet_for = Signal(self._config.streams)
        is_descriptor = Signal()
        m.d.comb += [
            r.ready.eq(descriptors.ready | ~descriptors.valid),
            is_descriptor.eq(self.launching.bit_select(r.payload.id, 1)),
            self.busy.eq(self.memory.ar.valid | descriptors.valid | packet_for.any()),
        ]
        for port, is_for_it in zip(self.packets, packet_for, strict=True):
            m.d.comb += [port.valid.eq(is_for_it), port.payload.eq(packet)]

        m.d.sync += packet_for.eq(0)
        with m.If(descriptors.ready):
            m.d.sync += descriptors.valid.eq(0)
        with m.If(fire(r) & is_descriptor):
            m.d.sync += [descriptors.valid.eq(1), descriptors.payload.stream.eq(r.payload.id)]
            self._check_descriptor(m, descriptors.payload.descriptor)
        with m.If(fire(r) & ~is_descriptor):
            m.d.sync += packet_for.eq(1 << r.payload.id)
            self._check_packet(m, packet)
        return m

    def _request(self, m: Module) -> None:
        streams, ar = self._config.streams, self.memory.ar
        m.submodules.turns = turns = Merge(of_stream(streams, burst=BURST), streams)
        for number, (reads, turn) in enumerate(zip(self.reads, turns.i, strict=True)):
            m.d.comb += [
                turn.valid.eq(reads.valid),
                turn.payload.stream.eq(number),
                turn.payload.burst.eq(reads.payload),
                reads.ready.eq(turn.ready),
            ]
        full_width_bursts(m, ar, LINE_BYTES)
        m.d.comb += [
            ar.valid.eq(turns.o.valid),
            ar.payload.id.eq(turns.o.payload.stream),
            ar.payload.addr.eq(byte_address(turns.o.payload.burst.line)),
            ar.payload.len.eq(turns.o.payload.burst.lines - 1),
            turns.o.ready.eq(ar.ready),
        ]

    def _capture(self, m: Module, checked: data.View, format: Format) -> data.View:
        line = view(format, self.memory.r.payload.data)
        m.d.sync += checked.status.eq(Status.OK)
        m.d.sync += [checked[f.name].eq(line[f.name]) for f in format.fields if f.name != "version"]
        return line

    def _check_packet(self, m: Module, checked: data.View) -> None:
        line = self._capture(m, checked, WORK_PACKET)
        with m.If(is_error(self.memory.r.payload.resp)):
            m.d.sync += checked.status.eq(Status.PACKET_FETCH_ERROR)
        with m.Elif(_is_malformed(WORK_PACKET, line, line.descriptor_addr)):
            m.d.sync += checked.status.eq(Status.BAD_PACKET)

    def _check_descriptor(self, m: Module, checked: data.View) -> None:
        line = self._capture(m, checked, DESCRIPTOR)
        bad_watchdog = line.watchdog_log2 > MAX_WATCHDOG_LOG2
        with m.If(is_error(self.memory.r.payload.resp)):
            m.d.sync += checked.status.eq(Status.PACKET_FETCH_ERROR)
            m.d.sync += [checked.engine.eq(0), checked.context.eq(0)]
        with m.Elif(_is_malformed(DESCRIPTOR, line, line.wqe_addr) | bad_watchdog):
            m.d.sync += checked.status.eq(Status.BAD_DESCRIPTOR)
        with m.Elif((line.engine >= self.engine_count) | (line.engine >= self._config.engines)):
            m.d.sync += checked.status.eq(Status.BAD_ENGINE)
        with m.Elif(line.context >= self._config.contexts):
            m.d.sync += checked.status.eq(Status.BAD_CONTEXT)


def _is_malformed(format: Format, line: data.View, pointer: Value) -> Value:
    faults = Cat(line.version != VERSION, has_reserved_bits(format, line), pointer[:OFFSET_BITS])
    is_malformed: Value = faults.any()
    return is_malformed
