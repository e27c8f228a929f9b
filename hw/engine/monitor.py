"""The engine's registers and counters."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi.events import Lane
from msgengine.hw.abi.format import TIME_BITS
from msgengine.hw.abi.posted import COMPLETION, Target
from msgengine.hw.abi.registers import ContextState, Stall
from msgengine.hw.abi.registers import EngineRegisters as Registers
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import Operator
from msgengine.hw.config import Config
from msgengine.hw.engine.context import VIEW
from msgengine.hw.engine.semaphore_slot import POLL_LIMIT_BITS
from msgengine.hw.lib.axi import AXI_LITE, AxiPort
from msgengine.hw.lib.layout import layout_of
from msgengine.hw.lib.registers import RegisterFile, write_strobe
from msgengine.hw.lib.sleep import EVENTS, Stopwatch, accumulate
from msgengine.hw.nmc.command import LENGTH_BITS

ACTIVITY = data.StructLayout(
    {
        "dropped": 1,
        "stray": 1,  # a completion for a slot with nothing in flight
        "to_nmc": 1,
        "nmc_bytes": LENGTH_BITS,
        "sent": 1,
        "received": 1,
        "nic_bytes": COMPLETION["length"].width,
    }
)
"""What happens in this cycle and is counted, other than events."""


class Monitor(wiring.Component):
    """Serves the register port, and drives the event port a cycle after `happening`."""

    now: Signal
    bus: AxiPort
    happening: data.View
    activity: data.View
    nmc_in_use: Signal
    core_status: data.View
    core_awake: Signal
    views: list[data.View]
    events: data.View
    route: data.View
    route_count: Signal
    poll_limit: Signal
    classic: data.View
    firmware: data.View
    by_firmware: Signal
    busy: Signal

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "now": In(TIME_BITS),
                "bus": In(AXI_LITE),
                "happening": In(EVENTS),
                "activity": In(ACTIVITY),
                "nmc_in_use": In(1),
                "core_status": In(layout_of(Registers.CORE_STATUS.format)),
                "core_awake": In(1),
                "views": In(VIEW).array(config.contexts),
                "events": Out(EVENTS),
                "route": Out(write_strobe(Registers.ROUTE, config.qps)),
                "route_count": Out(Registers.ROUTE_COUNT.format["value"].width),
                "poll_limit": Out(POLL_LIMIT_BITS),
                "classic": Out(layout_of(Registers.CLASSIC.format)),
                "firmware": Out(write_strobe(Registers.FIRMWARE, 1)),
                "by_firmware": Out(1),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self._config
        sizes = {"context": config.contexts, "stall cause": len(Stall), "chip-wide QP": config.qps}
        m.submodules.registers = registers = RegisterFile(Target.ENGINE, Registers, sizes)
        wiring.connect(m, wiring.flipped(self.bus), registers.bus)
        features = Registers.FEATURES.format.pack(
            data_types=sum(1 << dtype for dtype in config.data_types),
            operators=sum(1 << operator for operator in Operator),
            contexts=config.contexts,
            window=config.window,
        )
        m.d.comb += [
            registers[Registers.FEATURES].eq(features),
            self.route.eq(registers[Registers.ROUTE]),
            self.route_count.eq(registers[Registers.ROUTE_COUNT].value),
            self.poll_limit.eq(registers[Registers.POLL_LIMIT].value),
            self.classic.eq(registers[Registers.CLASSIC]),
            self.firmware.eq(registers[Registers.FIRMWARE]),
            self.by_firmware.eq(registers[Registers.SEQUENCER].firmware),
            registers[Registers.CORE_STATUS].eq(self.core_status),
            self.busy.eq(registers.busy),
        ]
        for n, view in enumerate(self.views):
            m.d.comb += [
                registers[Registers.CONTEXT_STATUS][n].eq(view.context_status),
                registers[Registers.CONTEXT_PENDING][n].eq(view.context_pending),
                registers[Registers.CONTEXT_BASE][n].eq(view.context_base),
            ]
        m.d.sync += self.events.eq(self.happening)
        self._count_work(m, registers)
        self._count_cycles(m, registers)
        return m

    def _count_work(self, m: Module, registers: RegisterFile) -> None:
        seen: Any = Signal(ACTIVITY)
        m.d.sync += seen.eq(self.activity)
        done = self.events[Lane.DONE]
        for register, when, amount in (
            (Registers.DROPPED, seen.dropped | seen.stray, seen.dropped + seen.stray),
            (Registers.SUBGRAPHS, done.valid, 1),
            (Registers.ERRORS, done.valid & (done.status != Status.OK), 1),
            (Registers.WQES, self.events[Lane.ISSUE].valid, 1),
            (Registers.NMC_BYTES, seen.to_nmc, seen.nmc_bytes),
            (Registers.SENT_BYTES, seen.sent, seen.nic_bytes),
            (Registers.RECEIVED_BYTES, seen.received, seen.nic_bytes),
        ):
            accumulate(m, registers[register].value, when, amount)

    def _count_cycles(self, m: Module, registers: RegisterFile) -> None:
        stopwatch = Stopwatch(m, self.now)
        statuses = [view.context_status for view in self.views]
        occupied = Cat(status.state != ContextState.IDLE for status in statuses).any()
        stopwatch.count(registers[Registers.BUSY_CYCLES].value, occupied, "occupied")
        stopwatch.count(registers[Registers.NMC_CYCLES].value, self.nmc_in_use, "nmc_was_in_use")
        stopwatch.count(registers[Registers.CORE_CYCLES].value, self.core_awake, "core_was_awake")
        for cause in Stall:
            total = registers[Registers.STALL_CYCLES][cause].value
            if cause is Stall.NONE:
                m.d.comb += total.eq(registers[Registers.WQES].value)
                continue
            stalled = Cat(
                (status.state == ContextState.RUNNING) & (status.stall == cause)
                for status in statuses
            )
            stopwatch.count(total, stalled.any(), f"stalled_by_{cause.name.lower()}")
