"""Wires together the processor and the blocks around it."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from msgengine.hw.abi.posted import ADDRESS
from msgengine.hw.abi.wqe import WQES, Opcode
from msgengine.hw.config import Config
from msgengine.hw.engine.core.bus import Bus
from msgengine.hw.engine.core.cpu import Cpu
from msgengine.hw.engine.core.mailbox import Mailbox
from msgengine.hw.engine.core.mover import CORE_ACCESSES, Mover
from msgengine.hw.engine.core.relay import Relay, completions_signature
from msgengine.hw.engine.core.supervisor import CORE_STATUS, FIRMWARE, Supervisor
from msgengine.hw.engine.layouts import (
    REPLIES,
    USED_WQE_BITS,
    Layouts,
    Unit,
    steering_signature,
)
from msgengine.hw.engine.route_table import lookup_signature
from msgengine.hw.lib.axi import POSTED, AxiPort
from msgengine.hw.lib.layout import layout_of, view
from msgengine.hw.lib.queues import SramQueue, fire, pulses


class Core(wiring.Component):
    """Runs CALLs one at a time, in the order of their issue, and sequences if `by_firmware`.

    A context has at most one CALL in flight, so `calls` is never stalled. The core needs a clock
    edge only while it is `busy` or a `valid` input is high.
    """

    engine_id: Signal
    firmware: stream.Interface
    by_firmware: Signal
    calls: stream.Interface
    completion: stream.Interface
    contexts: list[Any]
    completions: Any
    m_axi: AxiPort
    posted: stream.Interface
    replies: Any
    lookup: Any
    status: data.View
    awake: Signal
    busy: Signal

    def __init__(self, config: Config) -> None:
        self._config = config
        layouts = Layouts(config)
        self._call = data.StructLayout({"tag": layouts.tag, "wqe": USED_WQE_BITS})
        super().__init__(
            {
                "engine_id": In(ADDRESS["unit"].width),
                "firmware": In(pulses(FIRMWARE)),
                "by_firmware": In(1),
                "calls": In(pulses(self._call)),
                "completion": Out(stream.Signature(layouts.completion)),
                "contexts": Out(steering_signature(config)).array(config.contexts),
                "completions": In(completions_signature(config)),
                "m_axi": Out(CORE_ACCESSES),
                "posted": Out(POSTED),
                "replies": In(REPLIES),
                "lookup": Out(lookup_signature(config)),
                "status": Out(layout_of(CORE_STATUS)),
                "awake": Out(1),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self._config
        m.submodules.cpu = cpu = Cpu()
        m.submodules.supervisor = supervisor = Supervisor(config)
        m.submodules.mover = mover = Mover()
        m.submodules.mailbox = mailbox = Mailbox(config)
        m.submodules.relay = relay = Relay(config)
        m.submodules.waiting = waiting = SramQueue(self._call, config.contexts)
        blocks = (supervisor.registers, mover.registers, mailbox.registers, relay.registers)
        m.submodules.bus = bus = Bus(len(blocks))

        # The processor and its map.
        connect(m, cpu.ibus, bus.ibus)
        connect(m, cpu.dbus, bus.dbus)
        for port, block in zip(bus.blocks, blocks, strict=True):
            connect(m, port, block)
        call = waiting.o.payload
        m.d.sync += cpu.interrupt.eq(relay.has_event)
        m.d.comb += [
            cpu.reset.eq(supervisor.halted),
            bus.halted.eq(supervisor.halted),
            bus.in_routine.eq(supervisor.in_routine),
            bus.image_lines.eq(supervisor.image_lines),
            bus.call.eq(call.wqe),
            bus.reply.eq(mailbox.oldest),
            supervisor.fault.eq(bus.fault),
            supervisor.fault_address.eq(bus.address),
        ]

        # From a CALL to its completion.
        outcome, just_called = supervisor.outcome, Signal()
        m.d.sync += just_called.eq(self.calls.valid)
        m.d.comb += [
            waiting.i.valid.eq(self.calls.valid),
            waiting.i.payload.eq(self.calls.payload),
            waiting.o.ready.eq(fire(outcome)),
            supervisor.has_call.eq(waiting.o.valid),
            supervisor.cycle_limit.eq(view(WQES[Opcode.CALL], bus.call).cycle_limit),
            supervisor.quiet.eq(mover.idle & mailbox.idle),
            self.completion.valid.eq(outcome.valid),
            self.completion.payload.tag.eq(call.tag),
            self.completion.payload.unit.eq(Unit.CORE),
            self.completion.payload.status.eq(outcome.payload),
            outcome.ready.eq(self.completion.ready),
        ]

        # Memory, and the image from it.
        connect(m, flipped(self.firmware), supervisor.firmware)
        connect(m, supervisor.load, mover.load)
        connect(m, mover.sram, bus.mover)
        connect(m, mover.m_axi, flipped(self.m_axi))
        m.d.comb += [
            supervisor.stored.valid.eq(mover.sram.write),
            supervisor.stored.payload.row.eq(mover.sram.row),
            supervisor.stored.payload.word.eq(mover.sram.write_data),
            supervisor.memory_status.eq(mover.status),
            mover.forget.eq(supervisor.forget),
        ]

        # A routine's posted writes.
        connect(m, mailbox.o, flipped(self.posted))
        connect(m, flipped(self.replies), mailbox.replies)
        connect(m, mailbox.lookup, flipped(self.lookup))
        m.d.comb += [mailbox.engine_id.eq(self.engine_id), mailbox.calling.eq(supervisor.calling)]

        # Sequencing.
        connect(m, flipped(self.completions), relay.completions)
        for inner, outer in zip(relay.contexts, self.contexts, strict=True):
            connect(m, inner, flipped(outer))
        m.d.comb += [
            relay.by_firmware.eq(self.by_firmware),
            relay.dead.eq(supervisor.dead),
            relay.take_event.eq(supervisor.take_event),
            supervisor.event.eq(relay.event),
            supervisor.has_event.eq(relay.has_event),
        ]

        m.d.comb += [
            self.status.eq(supervisor.status),
            self.awake.eq(supervisor.awake),
            self.busy.eq(Cat(supervisor.busy, relay.busy, just_called, ~supervisor.quiet).any()),
        ]
        return m
