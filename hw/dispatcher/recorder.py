"""Stores records, then tells the host."""

from amaranth import Module, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi import posted
from msgengine.hw.abi.format import LINE_BYTES, VERSION
from msgengine.hw.abi.packet import RECORD
from msgengine.hw.abi.posted import Kind, Target
from msgengine.hw.abi.status import Status
from msgengine.hw.config import Config
from msgengine.hw.dispatcher.layouts import RECORD_FIELDS, RECORD_WRITE, byte_address, of_stream
from msgengine.hw.lib.arbiter import Merge, index_bits
from msgengine.hw.lib.axi import POSTED, AxiPort, AxiSignature, is_error
from msgengine.hw.lib.layout import pack
from msgengine.hw.lib.lines import write_line
from msgengine.hw.lib.queues import Queue, fire, pulses

_WRITES_PER_STREAM = 2
"""A packet lasts at least one read, so this is enough unless writes take twice as long."""


class Recorder(wiring.Component):
    """Writes records in turn under one AXI ID, and keeps each until its write response.

    RETIRED is offered 1 cycle after that response, and `retired` marks its handshake. If memory
    refused the write, a status of OK becomes WRITE_ERROR.
    """

    records: list[stream.Interface]
    memory: AxiPort
    notices: stream.Interface
    retired: stream.Interface
    busy: Signal

    def __init__(self, config: Config) -> None:
        self._streams = streams = config.streams
        super().__init__(
            {
                "records": In(stream.Signature(RECORD_WRITE)).array(streams),
                "memory": Out(AxiSignature(LINE_BYTES, id_bits=index_bits(streams), read=False)),
                "notices": Out(POSTED),
                "retired": Out(pulses(of_stream(streams, record=RECORD_FIELDS))),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        streams = self._streams
        m.submodules.turns = turns = Merge(of_stream(streams, write=RECORD_WRITE), streams)
        m.submodules.unanswered = unanswered = Queue(
            of_stream(streams, record=RECORD_FIELDS), _WRITES_PER_STREAM * streams
        )
        for number, (records, turn) in enumerate(zip(self.records, turns.i, strict=True)):
            m.d.comb += [
                turn.valid.eq(records.valid),
                turn.payload.stream.eq(number),
                turn.payload.write.eq(records.payload),
                records.ready.eq(turn.ready),
            ]
        self._write(m, turns.o, unanswered.i)
        self._notify(m, unanswered.o)
        m.d.comb += self.busy.eq(turns.o.valid | self.notices.valid)
        return m

    def _write(self, m: Module, chosen: stream.Interface, unanswered: stream.Interface) -> None:
        write, offered = chosen.payload.write, chosen.valid & unanswered.ready
        addr, record = byte_address(write.line), _encode(write.record)
        m.d.comb += [
            chosen.ready.eq(write_line(m, self.memory, offered, addr, record)),
            unanswered.valid.eq(chosen.ready),
            unanswered.payload.stream.eq(chosen.payload.stream),
            unanswered.payload.record.eq(write.record),
        ]

    def _notify(self, m: Module, unanswered: stream.Interface) -> None:
        b, notices, oldest = self.memory.b, self.notices, self.retired.payload
        refused = Signal()
        with m.If(fire(b)):
            m.d.sync += [notices.valid.eq(1), refused.eq(is_error(b.payload.resp))]
        with m.If(fire(notices)):
            m.d.sync += notices.valid.eq(0)
        dest = pack(posted.ADDRESS, kind=Kind.RETIRED, target=Target.HOST, queue=oldest.stream)
        m.d.comb += [
            b.ready.eq(~notices.valid),
            oldest.eq(unanswered.payload),
            notices.payload.data.eq(_encode(oldest.record)),
            notices.payload.dest.eq(dest),
            self.retired.valid.eq(fire(notices)),
            unanswered.ready.eq(fire(notices)),
        ]
        with m.If(refused & (unanswered.payload.record.status == Status.OK)):
            m.d.comb += oldest.record.status.eq(Status.WRITE_ERROR)


def _encode(record: data.View) -> Value:
    return pack(RECORD, version=VERSION, **{name: record[name] for name in RECORD_FIELDS.members})
