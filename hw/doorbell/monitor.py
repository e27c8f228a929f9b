"""The doorbell unit's registers and events."""

from amaranth import Module, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi.events import EVENT, Lane
from msgengine.hw.abi.format import TIME_BITS
from msgengine.hw.abi.link import Answer
from msgengine.hw.abi.posted import Target
from msgengine.hw.abi.registers import DoorbellRegisters as Map
from msgengine.hw.abi.registers import Register
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import Opcode
from msgengine.hw.config import Config
from msgengine.hw.doorbell.executor import ANSWERS
from msgengine.hw.doorbell.layouts import OUTCOME, STORED_REQUEST
from msgengine.hw.lib.axi import AXI_LITE, AxiPort
from msgengine.hw.lib.layout import pack
from msgengine.hw.lib.registers import RegisterFile
from msgengine.hw.lib.sleep import EVENTS, Stopwatch, accumulate


class Monitor(wiring.Component):
    """Holds `rings`, and else only watches. Events show in the cycle of their `outcome`."""

    bus: AxiPort
    now: Signal
    request_written: Signal
    memory_read: Signal
    occupancy: Signal
    answers: stream.Interface
    outcome: data.View
    request: data.View
    events: data.View
    rings: Signal
    busy: Signal

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "bus": In(AXI_LITE),
                "now": In(TIME_BITS),
                "request_written": In(1),
                "memory_read": In(1),
                "occupancy": In(range(config.doorbell_entries + 1)),
                "answers": In(ANSWERS),
                "outcome": In(OUTCOME),
                "request": In(STORED_REQUEST),
                "events": Out(EVENTS),
                "rings": Out(Map.RINGS.format["value"].width),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.registers = registers = RegisterFile(Target.NIC, Map, {})
        wiring.connect(m, wiring.flipped(self.bus), registers.bus)
        m.d.comb += [
            self.busy.eq(registers.busy),
            self.rings.eq(registers[Map.RINGS].value),
            registers[Map.FEATURES].entries.eq(self._config.doorbell_entries),
            registers[Map.FEATURES].qps.eq(self._config.qps_per_nic),
        ]
        self._watch_occupancy(m, registers)
        self._count(m, registers)
        self._trace(m)
        return m

    def _watch_occupancy(self, m: Module, registers: RegisterFile) -> None:
        peak = Signal.like(self.occupancy)
        with m.If(self.occupancy > peak):
            m.d.sync += peak.eq(self.occupancy)
        m.d.comb += [
            registers[Map.OCCUPANCY].value.eq(self.occupancy),
            registers[Map.PEAK_OCCUPANCY].value.eq(peak),
        ]
        stopwatch = Stopwatch(m, self.now)
        is_full = self.occupancy == self._config.doorbell_entries
        stopwatch.count(registers[Map.BUSY_CYCLES].value, self.occupancy.any(), "was_in_use")
        stopwatch.count(registers[Map.FULL_CYCLES].value, is_full, "was_full")

    def _count(self, m: Module, registers: RegisterFile) -> None:
        def add(register: Register, when: Value, amount: Value | int = 1) -> None:
            accumulate(m, registers[register].value, when, amount)

        completed, result = self.outcome.completed, self.outcome.result
        is_recv = self.request.opcode == Opcode.RECV
        add(Map.DROPPED, self.outcome.dropped)
        add(Map.REQUESTS, self.request_written)
        add(Map.MEMORY_READS, self.memory_read)
        add(Map.COMPLETIONS, completed)
        add(Map.ERRORS, completed & (result.status != Status.OK))
        add(Map.SENT_BYTES, completed & ~is_recv, result.length)
        add(Map.RECEIVED_BYTES, completed & is_recv, result.length)
        add(Map.NO_RECV, self.answers.valid & (self.answers.payload.answer == Answer.NO_RECV))

    def _trace(self, m: Module) -> None:
        outcome = self.outcome
        about = {"opcode": self.request.opcode, "index": self.request.tag}
        for lane, happens, fields in (
            (Lane.LAUNCH, outcome.stored, about),
            (Lane.ISSUE, outcome.taken, about),
            (Lane.COMPLETION, outcome.completed, {**about, "status": outcome.result.status}),
            (Lane.DONE, outcome.closed, {}),
        ):
            with m.If(happens):
                m.d.comb += self.events[lane].eq(pack(EVENT, valid=1, queue=outcome.qp, **fields))
