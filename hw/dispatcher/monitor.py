"""The dispatcher's registers and events."""

from typing import Any

from amaranth import Cat, Module, Signal, Value
from amaranth.hdl import ValueLike
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi.events import EVENT, Lane
from msgengine.hw.abi.format import TIME_BITS
from msgengine.hw.abi.packet import ENGINE_FIELD, SEQUENCE_BITS, SUBGRAPH_FIELD
from msgengine.hw.abi.posted import Target
from msgengine.hw.abi.registers import DispatcherRegisters as Map
from msgengine.hw.abi.status import Status
from msgengine.hw.config import Config
from msgengine.hw.dispatcher.layouts import RECORD_FIELDS, REPORT, of_stream
from msgengine.hw.dispatcher.stream import REGISTERS
from msgengine.hw.lib.axi import AXI_LITE, AxiPort
from msgengine.hw.lib.layout import pack
from msgengine.hw.lib.queues import pulses
from msgengine.hw.lib.registers import RegisterFile
from msgengine.hw.lib.sleep import EVENTS, Stopwatch, accumulate


class Monitor(wiring.Component):
    """Holds the streams' set-up, and watches them. An event shows 1 cycle after its cause."""

    bus: AxiPort
    now: Signal
    engine_count: Signal
    streams: list[Any]
    started: list[stream.Interface]
    launched: stream.Interface
    done: stream.Interface
    finished: Signal
    retired: stream.Interface
    dropped: Signal
    active: Signal
    events: data.View
    busy: Signal

    def __init__(self, config: Config) -> None:
        streams = config.streams
        super().__init__(
            {
                "bus": In(AXI_LITE),
                "now": In(TIME_BITS),
                "engine_count": In(ENGINE_FIELD.width),
                "streams": In(REGISTERS).array(streams),
                "started": In(pulses(SEQUENCE_BITS)).array(streams),
                "launched": In(pulses(of_stream(streams, subgraph=SUBGRAPH_FIELD.width))),
                "done": In(pulses(of_stream(streams, report=REPORT))),
                "finished": In(1),
                "retired": In(pulses(of_stream(streams, record=RECORD_FIELDS))),
                "dropped": In(1),
                "active": Out(1),
                "events": Out(EVENTS),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        sizes = {"stream": len(self.streams)}
        m.submodules.registers = registers = RegisterFile(Target.DISPATCHER, Map, sizes)
        wiring.connect(m, wiring.flipped(self.bus), registers.bus)
        m.d.comb += [
            registers[Map.FEATURES].streams.eq(len(self.streams)),
            registers[Map.FEATURES].engines.eq(self.engine_count),
            self.active.eq(Cat(port.status.active for port in self.streams).any()),
            self.busy.eq(registers.busy | Cat(self.events[lane].valid for lane in Lane).any()),
        ]
        start = registers[Map.STREAM_START]
        for number, port in enumerate(self.streams):
            m.d.comb += [
                port.setup.ring.eq(registers[Map.STREAM_RING][number]),
                port.setup.records.eq(registers[Map.STREAM_RECORDS][number]),
                port.start.valid.eq(start.valid & (start.index == number)),
                port.start.payload.eq(start.data),
                registers[Map.STREAM_STATUS][number].eq(port.status),
            ]
        self._trace(m)
        self._count(m, registers)
        return m

    def _trace(self, m: Module) -> None:
        def show(lane: Lane, happens: Value, **fields: ValueLike) -> None:
            with m.If(happens):
                m.d.sync += self.events[lane].eq(pack(EVENT, valid=1, **fields))

        m.d.sync += self.events.eq(0)
        # Streams take turns to read, so one starts at a time.
        for number, started in enumerate(self.started):
            show(Lane.LAUNCH, started.valid, queue=number, index=started.payload)
        launched, done, retired = self.launched.payload, self.done.payload, self.retired.payload
        show(Lane.ISSUE, self.launched.valid, queue=launched.stream, index=launched.subgraph)
        show(
            Lane.COMPLETION,
            self.finished,
            queue=done.stream,
            index=done.report.subgraph,
            status=done.report.status,
        )
        show(
            Lane.DONE,
            self.retired.valid,
            queue=retired.stream,
            index=retired.record.sequence,
            status=retired.record.status,
        )

    def _count(self, m: Module, registers: RegisterFile) -> None:
        retired = self.events[Lane.DONE]
        accumulate(m, registers[Map.DROPPED].value, self.dropped)
        accumulate(m, registers[Map.PACKETS].value, retired.valid)
        accumulate(m, registers[Map.ERRORS].value, retired.status != Status.OK)
        accumulate(m, registers[Map.LAUNCHES].value, self.events[Lane.ISSUE].valid)
        Stopwatch(m, self.now).count(registers[Map.BUSY_CYCLES].value, self.active, "was_active")
