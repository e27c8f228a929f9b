"""Starts the processor, hands it CALLs, and ends those that it does not end."""

from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi.core import CORE_IMAGE, CORE_SRAM, CORE_WORD_BYTES, IMAGE, CoreRegister
from msgengine.hw.abi.format import LINE_BYTES, VERSION
from msgengine.hw.abi.registers import MAGIC, CoreState, EngineRegisters
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import WQES, Opcode
from msgengine.hw.config import Config
from msgengine.hw.engine.core.cpu import WORD_BITS
from msgengine.hw.engine.core.mover import LOAD
from msgengine.hw.engine.core.ports import REGISTERS, ROW_BITS, reads, writes
from msgengine.hw.engine.layouts import STATUS_BITS
from msgengine.hw.lib.layout import layout_of, pack
from msgengine.hw.lib.queues import fire, pulses

FIRMWARE = layout_of(EngineRegisters.FIRMWARE.format)
CORE_STATUS = EngineRegisters.CORE_STATUS.format

STORED = data.StructLayout({"row": ROW_BITS, "word": WORD_BITS})
"""A word that the mover puts in the context SRAM."""

_IMAGE_ROW = (CORE_IMAGE.start - CORE_SRAM.start) // CORE_WORD_BYTES
_WORDS_IN_LINE = LINE_BYTES // CORE_WORD_BYTES
_SIGNATURE = IMAGE.pack(version=VERSION, magic=MAGIC)
_SIGNATURE_WORDS = 2


class Supervisor(wiring.Component):
    """Every CALL gets an `outcome`, whatever the firmware does.

    A trap or a timeout resets the processor and loads the image afresh, which undoes whatever the
    routine did to it. What the sequencing code knows lies outside the image, and must be whole
    then. So a routine's time stands still from the taking of an event to the read that finds no
    more, and no timeout falls in between.
    """

    firmware: stream.Interface
    has_call: Signal
    cycle_limit: Signal
    outcome: stream.Interface
    registers: Any
    event: Signal
    has_event: Signal
    take_event: Signal
    fault: Signal
    fault_address: Signal
    load: stream.Interface
    stored: stream.Interface
    memory_status: Signal
    forget: Signal
    quiet: Signal
    halted: Signal
    image_lines: Signal
    calling: Signal
    in_routine: Signal
    dead: Signal
    awake: Signal
    status: data.View
    busy: Signal

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "firmware": In(pulses(FIRMWARE)),
                "has_call": In(1),
                "cycle_limit": In(WQES[Opcode.CALL]["cycle_limit"].width),
                "outcome": Out(stream.Signature(STATUS_BITS)),
                "registers": In(REGISTERS),
                "event": In(WORD_BITS),
                "has_event": In(1),
                "take_event": Out(1),
                "fault": In(1),
                "fault_address": In(WORD_BITS),
                "load": Out(pulses(LOAD)),
                "stored": In(pulses(STORED)),
                "memory_status": In(STATUS_BITS),
                "forget": Out(1),  # the memory status
                "quiet": In(1),  # no transfer or message is under way
                "halted": Out(1, init=1),
                "image_lines": Out(FIRMWARE["lines"].shape),
                "calling": Out(1),
                "in_routine": Out(1),  # calling, and not interrupted to sequence
                "dead": Out(1),
                "awake": Out(1),
                "status": Out(layout_of(CORE_STATUS)),
                "busy": Out(1),
            }
        )
        self._state = Signal(CoreState, name="state")
        self._image: Any = Signal(FIRMWARE, name="image")
        self._new_image = Signal(name="new_image")
        self._restarted = Signal(name="restarted")
        self._broken = Signal(name="broken")
        self._serving = Signal(name="serving")
        self._time_left = Signal.like(self.cycle_limit, name="time_left")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        state, broken, access = self._state, self._broken, self.registers.access
        trap_addr = Signal(WORD_BITS)
        trapped = Signal()
        asleep = Signal()
        stopped = Signal()
        with m.If(self.fault | writes(access, CoreRegister.TRAP)):
            m.d.comb += trapped.eq(1)
            m.d.sync += trap_addr.eq(Mux(self.fault, self.fault_address, access.data))
        signed = self._check_signature(m)
        wants_work = reads(access, CoreRegister.SLEEP)
        starts_call = wants_work & (state == CoreState.READY) & self.has_call & ~self._new_image
        self._give_events(m, starts_call, asleep)
        lost = self._lose_patience(m)
        with m.If((trapped | lost) & (self._serving | (state != CoreState.CALLED))):
            m.d.sync += [broken.eq(1), self.halted.eq(1)]
        with m.If(fire(self.outcome)):
            m.d.sync += self.outcome.valid.eq(0)

        with m.Switch(state):
            with m.Case(CoreState.OFF, CoreState.FAILED):
                m.d.comb += stopped.eq(1)
                m.d.sync += broken.eq(0)
                with m.If(self._new_image & self.quiet & ~self.outcome.valid):
                    self._load(m)
                with m.Elif(self.has_call & ~self._new_image & ~self.outcome.valid):
                    m.d.sync += [
                        self.outcome.valid.eq(1),
                        self.outcome.payload.eq(Status.NO_FIRMWARE),
                    ]
            with m.Case(CoreState.LOADING), m.If(self.quiet & ~self.load.valid):
                with m.If(signed & (self.memory_status == Status.OK)):
                    m.d.sync += [state.eq(CoreState.STARTING), self.halted.eq(0)]
                with m.Else():
                    m.d.sync += state.eq(CoreState.FAILED)
            with m.Case(CoreState.STARTING, CoreState.READY):
                with m.If(broken):
                    m.d.sync += state.eq(CoreState.FAILED)
                with m.Elif(starts_call):
                    m.d.comb += self.forget.eq(1)
                    m.d.sync += [state.eq(CoreState.CALLED), self._time_left.eq(self.cycle_limit)]
                with m.Elif(wants_work & self._new_image & self.quiet):
                    self._load(m)
                with m.Elif(wants_work):
                    m.d.sync += state.eq(CoreState.READY)
            with m.Case(CoreState.CALLED):
                self._watch_routine(m, trapped | broken)
            with m.Case(CoreState.ENDING):
                self._end_call(m)

        with m.If(self.load.valid):
            m.d.sync += self.load.valid.eq(0)
        with m.If(self.firmware.valid):
            m.d.sync += [self._image.eq(self.firmware.payload), self._new_image.eq(1)]
        m.d.comb += [
            self.load.payload.word.eq(self._image.addr // LINE_BYTES * _WORDS_IN_LINE),
            self.load.payload.row.eq(_IMAGE_ROW),
            self.load.payload.words.eq(self.image_lines * _WORDS_IN_LINE),
            self.calling.eq(state == CoreState.CALLED),
            self.in_routine.eq(self.calling & ~self._serving),
            self.dead.eq(stopped & ~self._new_image),
            self.awake.eq(~stopped & ~asleep),
            self.status.eq(pack(CORE_STATUS, state=state, trap_addr=trap_addr)),
            self.busy.eq(self.awake | self._new_image | self.has_call),
        ]
        return m

    def _load(self, m: Module) -> None:
        m.d.comb += self.forget.eq(1)
        m.d.sync += [
            self._state.eq(CoreState.LOADING),
            self.halted.eq(1),
            self.load.valid.eq(1),
            self.image_lines.eq(self._image.lines),
            self._restarted.eq(~self._new_image),
            self._new_image.eq(0),
            self._broken.eq(0),
        ]

    def _check_signature(self, m: Module) -> Value:
        seen, stored = Signal(_SIGNATURE_WORDS, name="signature_seen"), self.stored.payload
        for n, bit in enumerate(seen):
            with m.If(self.load.valid):
                m.d.sync += bit.eq(0)
            with m.Elif(self.stored.valid & (stored.row == _IMAGE_ROW + n)):
                m.d.sync += bit.eq(stored.word == _SIGNATURE >> n * WORD_BITS & 2**WORD_BITS - 1)
        return seen.all()

    def _give_events(self, m: Module, starts_call: Value, asleep: Signal) -> None:
        registers, access = self.registers, self.registers.access
        waits = reads(access, CoreRegister.SLEEP) & ~starts_call
        with m.If(waits | reads(access, CoreRegister.EVENT)):
            m.d.comb += [
                self.take_event.eq(1),
                registers.value.eq(Mux(self.has_event, self.event, 0)),
                registers.hold.eq(waits & ~self.has_event),
            ]
            m.d.sync += self._serving.eq(self.has_event)
        with m.If(starts_call | self.halted):
            m.d.sync += self._serving.eq(0)
        with m.If(access.number == CoreRegister.TRAP):
            m.d.comb += registers.value.eq(self._restarted)
        m.d.sync += asleep.eq(registers.hold & (self._state == CoreState.READY) & ~self._new_image)

    def _lose_patience(self, m: Module) -> Value:
        away = Signal(self._config.core_patience_log2 + 1)
        asks = reads(self.registers.access, CoreRegister.SLEEP, CoreRegister.EVENT)
        m.d.sync += away.eq(Mux(asks | self.halted | self.in_routine, 0, away + 1))
        return away[-1]

    def _watch_routine(self, m: Module, trapped: Value) -> None:
        access, state, status = self.registers.access, self._state, self.outcome.payload
        own_time = ~self._serving & ~(self.take_event & self.has_event)
        with m.If(trapped):
            m.d.sync += [state.eq(CoreState.ENDING), status.eq(Status.ROUTINE_TRAP)]
            m.d.sync += self.halted.eq(1)
        with m.Elif(writes(access, CoreRegister.RETURN)):
            known = access.data.matches(*Status)
            m.d.sync += state.eq(CoreState.ENDING)
            m.d.sync += status.eq(Mux(known, access.data, Status.ROUTINE_FAILED))
        with m.Elif(own_time & ~self._time_left.any()):
            m.d.sync += [state.eq(CoreState.ENDING), status.eq(Status.ROUTINE_TIMEOUT)]
            m.d.sync += self.halted.eq(1)
        with m.Elif(own_time):
            m.d.sync += self._time_left.eq(self._time_left - 1)

    def _end_call(self, m: Module) -> None:
        status = self.outcome.payload
        with m.If(fire(self.outcome)):
            with m.If(self.halted & ~self._broken):
                self._load(m)
            with m.Else():
                m.d.sync += self._state.eq(CoreState.READY)
        with m.Elif(self.quiet & ~self.outcome.valid):
            m.d.sync += self.outcome.valid.eq(1)
            with m.If(status == Status.OK):
                m.d.sync += status.eq(self.memory_status)
