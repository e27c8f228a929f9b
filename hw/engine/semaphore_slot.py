"""The progress of one context's SET or WAIT."""

from enum import IntEnum
from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi.registers import EngineRegisters
from msgengine.hw.abi.status import Status
from msgengine.hw.config import Config
from msgengine.hw.engine.layouts import STATUS_BITS, TIMER, Layouts, Unit
from msgengine.hw.lib.axi import Response, is_error

POLL_LIMIT_BITS = EngineRegisters.POLL_LIMIT.format["value"].width

_POLLS_PER_DOUBLING_LOG2 = 3
"""With 8 polls at each interval, backing off adds at most about an eighth to a wait."""


class SemaphoreState(IntEnum):
    IDLE = 0
    TO_READ = 1
    READING = 2
    BACKING_OFF = 3
    TO_WRITE = 4
    WRITING = 5
    COMPLETE = 6


class SemaphoreSlot(wiring.Component):
    """Steps through read, compare, write and retry. The `SemaphoreUnit` holds the operands."""

    start: Signal
    start_slot: Signal
    start_wait: Signal
    start_atomic: Signal
    stopping: Signal
    poll_limit: Signal
    wants_read: Signal
    wants_write: Signal
    sent: Signal
    answered: Signal
    read_response: Signal
    write_response: Signal
    satisfied: Signal
    atomic: Signal
    timer: Any
    completion: stream.Interface
    busy: Signal

    def __init__(self, config: Config, context: int) -> None:
        self._context = context
        layouts = Layouts(config)
        super().__init__(
            {
                "start": In(1),
                "start_slot": In(layouts.tag["slot"].shape),
                "start_wait": In(1),
                "start_atomic": In(1),
                "stopping": In(1),
                "poll_limit": In(POLL_LIMIT_BITS),
                "wants_read": Out(1),
                "wants_write": Out(1),
                "sent": In(1),
                "answered": In(1),
                "read_response": In(2),
                "write_response": In(2),
                "satisfied": In(1),
                "atomic": Out(1),
                "timer": Out(TIMER),
                "completion": Out(stream.Signature(layouts.completion)),
                "busy": Out(1),
            }
        )
        self._state = Signal(SemaphoreState, name="state")
        self._status = Signal(STATUS_BITS, name="status")

    def _complete(self, m: Module, status: Status) -> None:
        m.d.sync += [self._state.eq(SemaphoreState.COMPLETE), self._status.eq(status)]

    def elaborate(self, platform: object) -> Module:
        m = Module()
        state = self._state
        is_wait = Signal()
        slot = Signal.like(self.start_slot, name="slot")
        polls: Any = Signal(
            data.StructLayout({"low": _POLLS_PER_DOUBLING_LOG2, "log2": POLL_LIMIT_BITS})
        )

        with m.Switch(state):
            with m.Case(SemaphoreState.IDLE):
                with m.If(self.start):
                    reads = self.start_wait | self.start_atomic
                    m.d.sync += [
                        state.eq(Mux(reads, SemaphoreState.TO_READ, SemaphoreState.TO_WRITE)),
                        slot.eq(self.start_slot),
                        is_wait.eq(self.start_wait),
                        self.atomic.eq(self.start_atomic),
                        polls.eq(0),
                    ]
            with m.Case(SemaphoreState.TO_READ):
                m.d.comb += self.wants_read.eq(1)
                with m.If(self.sent):
                    m.d.sync += state.eq(SemaphoreState.READING)
            with m.Case(SemaphoreState.READING):
                with m.If(self.answered):
                    self._after_read(m, is_wait)
            with m.Case(SemaphoreState.BACKING_OFF):
                m.d.comb += [self.timer.armed.eq(1), self.busy.eq(self.stopping)]
                with m.If(self.stopping):
                    self._complete(m, Status.ABORTED)
                with m.Elif(self.timer.tick):
                    m.d.sync += state.eq(SemaphoreState.TO_READ)
                    with m.If(polls.log2 < self.poll_limit):
                        m.d.sync += polls.eq(polls.as_value() + 1)
            with m.Case(SemaphoreState.TO_WRITE):
                m.d.comb += self.wants_write.eq(1)
                with m.If(self.sent):
                    m.d.sync += state.eq(SemaphoreState.WRITING)
            with m.Case(SemaphoreState.WRITING):
                with m.If(self.answered):
                    self._after_write(m)
            with m.Case(SemaphoreState.COMPLETE):
                m.d.comb += self.completion.valid.eq(1)
                with m.If(self.completion.ready):
                    m.d.sync += state.eq(SemaphoreState.IDLE)

        with m.If(self.wants_read | self.wants_write | self.completion.valid):
            m.d.comb += self.busy.eq(1)
        m.d.comb += [
            self.timer.period_log2.eq(polls.log2),
            self.completion.payload.tag.context.eq(self._context),
            self.completion.payload.tag.slot.eq(slot),
            self.completion.payload.unit.eq(Unit.SEMAPHORE),
            self.completion.payload.status.eq(self._status),
        ]
        return m

    def _after_read(self, m: Module, is_wait: Signal) -> None:
        with m.If(is_error(self.read_response)):
            self._complete(m, Status.READ_ERROR)
        with m.Elif(self.atomic & (self.read_response != Response.EXOKAY)):
            self._complete(m, Status.ATOMIC_UNSUPPORTED)
        with m.Elif(is_wait & ~self.satisfied):
            m.d.sync += self._state.eq(SemaphoreState.BACKING_OFF)
        with m.Elif(self.atomic):
            m.d.sync += self._state.eq(SemaphoreState.TO_WRITE)
        with m.Else():
            self._complete(m, Status.OK)

    def _after_write(self, m: Module) -> None:
        with m.If(is_error(self.write_response)):
            self._complete(m, Status.WRITE_ERROR)
        with m.Elif(self.atomic & (self.write_response != Response.EXOKAY)):
            # Someone else wrote the location since our read, so ours had no effect. Backing
            # off would make all who lost collide again at the next tick.
            again = Mux(self.stopping, SemaphoreState.BACKING_OFF, SemaphoreState.TO_READ)
            m.d.sync += self._state.eq(again)
        with m.Else():
            self._complete(m, Status.OK)
