"""Wires together everything of an engine but the NMC."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from msgengine.hw.abi import posted
from msgengine.hw.abi.events import EVENT, Lane
from msgengine.hw.abi.registers import ContextState
from msgengine.hw.config import Config
from msgengine.hw.engine.completion_queue import CompletionQueue
from msgengine.hw.engine.core.mover import CORE_ACCESSES
from msgengine.hw.engine.core.top import Core
from msgengine.hw.engine.decoder import Decoder
from msgengine.hw.engine.fetcher import Fetcher, fetch_signature
from msgengine.hw.engine.inbox import Inbox
from msgengine.hw.engine.layouts import Unit
from msgengine.hw.engine.monitor import Monitor
from msgengine.hw.engine.nmc_port import NmcPort
from msgengine.hw.engine.outbox import Outbox
from msgengine.hw.engine.ring_writer import RING_WRITES, RingWriter
from msgengine.hw.engine.route_table import RouteTable
from msgengine.hw.engine.router import Router
from msgengine.hw.engine.semaphore import SemaphoreUnit, semaphore_signature
from msgengine.hw.engine.sequencer import Sequencer
from msgengine.hw.engine.timers import Timers
from msgengine.hw.lib.axi import AxiPort
from msgengine.hw.lib.cells import Library
from msgengine.hw.lib.layout import pack
from msgengine.hw.lib.queues import fire
from msgengine.hw.lib.sleep import TOP_PORTS, clock_on_demand, linger
from msgengine.hw.nmc.command import command_layout, done_layout

_SETTLING_CYCLES = 4
"""The longest run of registers that change with no `busy` of their own: a fetched WQE's way
through a context's queue to its head, and from there to its issue or its stall cause. Staying awake
that long keeps the deep issue logic out of `busy`."""


def control_ports(config: Config) -> dict[str, wiring.Member]:
    return {
        **TOP_PORTS,
        "engine_id": In(posted.ADDRESS["unit"].width),
        "m_axi_fetch": Out(fetch_signature(config)),
        "m_axi_semaphore": Out(semaphore_signature(config)),
        "m_axi_request": Out(RING_WRITES),
        "m_axi_core": Out(CORE_ACCESSES),
        "core_awake": Out(1),
    }


class EngineControl(wiring.Component):
    """All of an engine but its NMC, which attaches to `nmc_command` and `nmc_done`."""

    now: Signal
    busy: Signal
    wake_at: Signal
    events: data.View
    engine_id: Signal
    s_axil: AxiPort
    s_axis: stream.Interface
    m_axis: stream.Interface
    m_axi_fetch: AxiPort
    m_axi_semaphore: AxiPort
    m_axi_request: AxiPort
    m_axi_core: AxiPort
    core_awake: Signal
    nmc_command: stream.Interface
    nmc_done: stream.Interface

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                **control_ports(config),
                "nmc_command": Out(stream.Signature(command_layout(config))),
                "nmc_done": In(stream.Signature(done_layout(config))),
            }
        )

    def elaborate(self, platform: Library) -> Module:
        m = Module()
        config = self._config
        m.submodules.inbox = inbox = Inbox(config)
        m.submodules.fetcher = fetcher = Fetcher(config)
        m.submodules.decoder = decoder = Decoder(config)
        m.submodules.route_table = table = RouteTable(config)
        m.submodules.sequencer = sequencer = Sequencer(config)
        m.submodules.router = router = Router(config)
        m.submodules.ring_writer = ring = RingWriter(config)
        m.submodules.nmc_port = nmc = NmcPort(config)
        m.submodules.semaphore = semaphore = SemaphoreUnit(config)
        m.submodules.completion_queue = completions = CompletionQueue(config)
        m.submodules.outbox = outbox = Outbox(config)
        m.submodules.timers = timers = Timers(2 * config.contexts)
        m.submodules.monitor = monitor = Monitor(config)
        core = Core(config)
        clock_on_demand(m, platform, "core", core, core.busy)

        # From a launch to the sequencer.
        connect(m, flipped(self.s_axis), inbox.i)
        connect(m, inbox.start, fetcher.start)
        connect(m, fetcher.m_axi, flipped(self.m_axi_fetch))
        connect(m, fetcher.o, decoder.i)
        connect(m, decoder.o, table.i)
        connect(m, table.o, sequencer.routed)
        for context, control in zip(sequencer.fetch, fetcher.control, strict=True):
            connect(m, context, control)
        states = (view.context_status.state for view in sequencer.views)
        m.d.comb += [
            inbox.idle.eq(Cat(state == ContextState.IDLE for state in states)),
            sequencer.launch.eq(inbox.launch),
            sequencer.launch_message.eq(inbox.launch_message),
            sequencer.abort.eq(inbox.abort),
        ]

        # The units.
        connect(m, nmc.command, flipped(self.nmc_command))
        connect(m, flipped(self.nmc_done), nmc.done)
        connect(m, semaphore.m_axi, flipped(self.m_axi_semaphore))
        connect(m, router.o, ring.i)
        connect(m, ring.m_axi, flipped(self.m_axi_request))
        connect(m, ring.express, outbox.doorbells)
        connect(m, ring.indexes, outbox.indexes)
        m.d.comb += [
            *(unit.issued.eq(sequencer.issued) for unit in (router, nmc, semaphore)),
            router.strobe.eq(sequencer.strobe),
            router.engine_id.eq(self.engine_id),
            ring.engine_id.eq(self.engine_id),
            ring.classic.eq(monitor.classic),
            nmc.strobe.eq(sequencer.strobe.nmc),
            semaphore.strobe.eq(sequencer.strobe.semaphore),
            semaphore.stopping.eq(sequencer.stopping),
            sequencer.freed.router.eq(router.freed),
            sequencer.flushing.eq(router.flushing),
            sequencer.freed.nmc.eq(nmc.freed),
        ]

        # From a completion to the report.
        connect(m, inbox.completion, completions.nics)
        connect(m, nmc.completion, completions.nmc)
        connect(m, semaphore.completion, completions.semaphore)
        connect(m, core.completion, completions.core)
        m.d.comb += [
            sequencer.completion.valid.eq(fire(completions.o)),
            sequencer.completion.payload.eq(completions.o.payload),
            completions.o.ready.eq(core.completions.take),
        ]
        connect(m, sequencer.reports, outbox.reports)
        connect(m, outbox.o, flipped(self.m_axis))
        m.d.comb += outbox.engine_id.eq(self.engine_id)

        # The core.
        connect(m, core.m_axi, flipped(self.m_axi_core))
        connect(m, core.posted, outbox.from_core)
        connect(m, inbox.replies, core.replies)
        connect(m, core.lookup, table.lookup)
        for steering, context in zip(core.contexts, sequencer.steering, strict=True):
            connect(m, steering, context)
        m.d.comb += [
            core.engine_id.eq(self.engine_id),
            core.firmware.valid.eq(monitor.firmware.valid),
            core.firmware.payload.eq(monitor.firmware.data),
            core.by_firmware.eq(monitor.by_firmware),
            core.calls.valid.eq(sequencer.strobe.core),
            core.calls.payload.tag.eq(sequencer.issued.tag),
            core.calls.payload.wqe.eq(sequencer.issued.wqe),
            core.completions.waits.eq(completions.o.valid),
            core.completions.tag.eq(completions.o.payload.tag),
            core.completions.counts.eq(sequencer.completion_event.valid),
            monitor.core_status.eq(core.status),
            monitor.core_awake.eq(core.awake),
            self.core_awake.eq(core.awake),
        ]

        # Time and sleep.
        clients = [*sequencer.watchdogs, *semaphore.timers]
        for client, timer in zip(clients, timers.clients, strict=True):
            connect(m, client, timer)
        blocks = (inbox, fetcher, decoder, sequencer, router, ring, semaphore, completions, timers)
        active = Signal()
        m.d.comb += [
            timers.now.eq(self.now),
            self.wake_at.eq(timers.wake_at),
            active.eq(Cat(*(block.busy for block in blocks), core.busy, self.m_axis.valid).any()),
            self.busy.eq(active | monitor.busy | linger(m, active, _SETTLING_CYCLES)),
        ]

        # Registers, counters and events.
        connect(m, flipped(self.s_axil), monitor.bus)
        launch = pack(EVENT, valid=1, queue=inbox.start.payload.context)
        from_nic = inbox.completion
        m.d.comb += [
            table.write.eq(monitor.route),
            table.row_count.eq(monitor.route_count),
            semaphore.poll_limit.eq(monitor.poll_limit),
            monitor.now.eq(self.now),
            *(shown.eq(view) for shown, view in zip(monitor.views, sequencer.views, strict=True)),
            monitor.happening[Lane.LAUNCH].eq(Mux(inbox.start.valid, launch, 0)),
            monitor.happening[Lane.ISSUE].eq(sequencer.issue_event),
            monitor.happening[Lane.COMPLETION].eq(sequencer.completion_event),
            monitor.happening[Lane.DONE].eq(outbox.done_event),
            monitor.activity.dropped.eq(inbox.dropped),
            monitor.activity.stray.eq(fire(completions.o) & ~sequencer.completion_event.valid),
            monitor.activity.to_nmc.eq(nmc.command.valid),
            monitor.activity.nmc_bytes.eq(nmc.command.payload.length),
            monitor.activity.sent.eq(from_nic.valid & (from_nic.payload.unit == Unit.SEND)),
            monitor.activity.received.eq(from_nic.valid & (from_nic.payload.unit == Unit.RECV)),
            monitor.activity.nic_bytes.eq(inbox.completion_bytes),
            monitor.nmc_in_use.eq(sequencer.nmc_in_use),
            self.events.eq(monitor.events),
        ]
        return m
