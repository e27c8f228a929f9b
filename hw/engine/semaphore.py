"""Runs SET and WAIT."""

from typing import Any

from amaranth import Array, Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi.memory import ADDRESS_BITS
from msgengine.hw.abi.wqe import SEMAPHORE_BYTES, Compare, Opcode
from msgengine.hw.config import Config
from msgengine.hw.engine.layouts import TIMER, Layouts
from msgengine.hw.engine.semaphore_slot import POLL_LIMIT_BITS, SemaphoreSlot
from msgengine.hw.lib.arbiter import Merge, RoundRobin, index_bits
from msgengine.hw.lib.axi import AxiPort, AxiSignature, full_width_bursts
from msgengine.hw.lib.queues import fire

_VALUE_BITS = 8 * SEMAPHORE_BYTES
_OPERANDS = data.StructLayout(
    {"addr": ADDRESS_BITS, "value": _VALUE_BITS, "compare": Compare, "subtract": 1}
)


def semaphore_signature(config: Config) -> AxiSignature:
    return AxiSignature(SEMAPHORE_BYTES, id_bits=index_bits(config.contexts))


class SemaphoreUnit(wiring.Component):
    """Holds one SET or WAIT per context; they share one adder, comparator and memory port.

    An add or subtract is an AXI exclusive read and write, tried again until it succeeds, which
    makes it atomic against every other writer of the chip. The AXI ID is the context. A WAIT polls
    at growing intervals, and gives up between two polls if its context is `stopping`.
    """

    issued: data.View
    strobe: Signal
    stopping: Signal
    poll_limit: Signal
    timers: list[Any]
    m_axi: AxiPort
    completion: stream.Interface
    busy: Signal

    def __init__(self, config: Config) -> None:
        self._config = config
        self._layouts = layouts = Layouts(config)
        super().__init__(
            {
                "issued": In(layouts.issued),
                "strobe": In(1),
                "stopping": In(config.contexts),
                "poll_limit": In(POLL_LIMIT_BITS),
                "timers": Out(TIMER).array(config.contexts),
                "m_axi": Out(semaphore_signature(config)),
                "completion": Out(stream.Signature(layouts.completion)),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        contexts, wqe, tag = self._config.contexts, self.issued.wqe, self.issued.tag
        m.submodules.completions = completions = Merge(self._layouts.completion, contexts)
        wiring.connect(m, completions.o, wiring.flipped(self.completion))
        operands: Memory = Memory(shape=_OPERANDS, depth=contexts, init=[])
        results: Memory = Memory(shape=_VALUE_BITS, depth=contexts, init=[])
        m.submodules.operands, m.submodules.results = operands, results

        is_wait = wqe.opcode == Opcode.WAIT
        new = operands.write_port()
        m.d.comb += [
            new.en.eq(self.strobe),
            new.addr.eq(tag.context),
            new.data.addr.eq(wqe.addr),
            new.data.value.eq(wqe.value),
            new.data.compare.eq(wqe.compare),
            new.data.subtract.eq(is_wait),
        ]

        slots = [SemaphoreSlot(self._config, n) for n in range(contexts)]
        for n, slot in enumerate(slots):
            m.submodules[f"slot{n}"] = slot
            wiring.connect(m, slot.timer, wiring.flipped(self.timers[n]))
            wiring.connect(m, slot.completion, completions.i[n])
            m.d.comb += [
                slot.start.eq(self.strobe & (tag.context == n)),
                slot.start_slot.eq(tag.slot),
                slot.start_wait.eq(is_wait),
                slot.start_atomic.eq(Mux(is_wait, wqe.subtract, wqe.add)),
                slot.stopping.eq(self.stopping[n]),
                slot.poll_limit.eq(self.poll_limit),
            ]

        sending = self._send(m, slots, operands, results)
        answering = self._answer(m, slots, operands, results)
        working = Cat(slot.busy for slot in slots).any()
        m.d.comb += self.busy.eq(working | sending | answering | self.completion.valid)
        return m

    def _send(
        self, m: Module, slots: list[SemaphoreSlot], operands: Memory, results: Memory
    ) -> Signal:
        """Offer one read or write at a time. `context`'s operands do not change meanwhile."""
        ar, aw, w = self.m_axi.ar, self.m_axi.aw, self.m_axi.w
        m.submodules.turn = turn = RoundRobin(len(slots))
        reads = Cat(slot.wants_read for slot in slots)
        writes = Cat(slot.wants_write for slot in slots)
        sending = Signal()
        context = Signal.like(turn.index, name="sending_context")
        m.d.comb += [
            sending.eq(ar.valid | aw.valid | w.valid),
            turn.requests.eq(reads | writes),
            turn.advance.eq(~sending),
        ]
        for channel in (ar, aw, w):
            with m.If(fire(channel)):
                m.d.sync += channel.valid.eq(0)
        with m.If(turn.advance):
            m.d.comb += Cat(slot.sent for slot in slots).eq(turn.grant)
            m.d.sync += [
                context.eq(turn.index),
                ar.valid.eq((turn.grant & reads).any()),
                aw.valid.eq((turn.grant & writes).any()),
                w.valid.eq((turn.grant & writes).any()),
            ]

        operand, result = operands.read_port(domain="comb"), results.read_port(domain="comb")
        atomic = Signal(name="sending_atomic")
        m.d.comb += [
            operand.addr.eq(context),
            result.addr.eq(context),
            atomic.eq(Array(slot.atomic for slot in slots)[context]),
            w.payload.data.eq(Mux(atomic, result.data, operand.data.value)),
            w.payload.strb.eq(-1),
            w.payload.last.eq(1),
        ]
        for channel in (ar, aw):
            full_width_bursts(m, channel, SEMAPHORE_BYTES)
            m.d.comb += [
                channel.payload.id.eq(context),
                channel.payload.addr.eq(operand.data.addr),
                channel.payload.lock.eq(atomic),
            ]
        return sending

    def _answer(
        self, m: Module, slots: list[SemaphoreSlot], operands: Memory, results: Memory
    ) -> Signal:
        r, b = self.m_axi.r, self.m_axi.b
        read = Signal.like(r.payload, name="read", reset_less=True)
        written = Signal.like(b.payload, name="written", reset_less=True)
        read_valid = Signal()
        written_valid = Signal()
        m.d.comb += [r.ready.eq(1), b.ready.eq(1)]
        m.d.sync += [read_valid.eq(r.valid), written_valid.eq(b.valid)]
        with m.If(r.valid):
            m.d.sync += read.eq(r.payload)
        with m.If(b.valid):
            m.d.sync += written.eq(b.payload)

        operand, result = operands.read_port(domain="comb"), results.write_port()
        value, subtract = operand.data.value, operand.data.subtract
        equal = Signal()
        less = Signal()
        satisfied = Signal()
        m.d.comb += [
            operand.addr.eq(read.id),
            equal.eq(read.data == value),
            less.eq(read.data < value),
            result.en.eq(read_valid),
            result.addr.eq(read.id),
            result.data.eq(read.data + Mux(subtract, ~value, value) + subtract),
        ]
        outcomes = {
            Compare.EQ: equal,
            Compare.NE: ~equal,
            Compare.LT: less,
            Compare.LE: less | equal,
            Compare.GT: ~less & ~equal,
            Compare.GE: ~less,
        }
        with m.Switch(operand.data.compare):
            for compare in Compare:
                with m.Case(compare):
                    m.d.comb += satisfied.eq(outcomes[compare])

        for n, slot in enumerate(slots):
            m.d.comb += [
                slot.answered.eq(read_valid & (read.id == n) | written_valid & (written.id == n)),
                slot.read_response.eq(read.resp),
                slot.write_response.eq(written.resp),
                slot.satisfied.eq(satisfied),
            ]
        answering = Signal()
        m.d.comb += answering.eq(read_valid | written_valid)
        return answering
