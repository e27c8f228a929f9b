"""Issues the WQEs of all contexts to the units that run them."""

from typing import Any

from amaranth import Array, Cat, Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from msgengine.hw.abi import posted
from msgengine.hw.abi.events import EVENT
from msgengine.hw.abi.wqe import (
    INDEX_BITS,
    NMC_OPCODES,
    RDMA_OPCODES,
    SEMAPHORE_OPCODES,
    Opcode,
)
from msgengine.hw.config import Config
from msgengine.hw.engine.context import VIEW, Context, report_layout
from msgengine.hw.engine.layouts import (
    FETCH_CONTROL,
    TIMER,
    USED_WQE_BITS,
    Layouts,
    Unit,
    index_of_slot,
    steering_signature,
)
from msgengine.hw.engine.places import Places
from msgengine.hw.engine.scoreboard import ROOM
from msgengine.hw.lib.arbiter import Merge, RoundRobin, select
from msgengine.hw.lib.cells import Sram
from msgengine.hw.lib.layout import layout_of, pack
from msgengine.hw.lib.queues import pulses

ROUTER_PLACES = 4
"""Covers the round trip from an issue to the freeing of its place, and the place that is kept."""

STROBE = data.StructLayout({"wqe": 1, "router": 1, "nmc": 1, "semaphore": 1, "core": 1, "flush": 1})
"""What issues in this cycle: any WQE, a WQE for each unit, or a flush."""


class Sequencer(wiring.Component):
    """One issue a cycle, from any one context or from several in turn.

    Only a few control bits of each WQE go to its context; the rest waits in one prefetch store and
    is read by the grant. A context offers a WQE only if its unit has room, so nothing after the
    grant can stall, and a blocked subgraph never holds up another.

    A cycle after its grant a WQE is on `issued`, with a strobe for its unit; a `flush` has only a
    tag. The unit says when its place is `freed`.
    """

    launch: Signal
    launch_message: data.View
    abort: Signal
    routed: stream.Interface
    completion: stream.Interface
    freed: data.View
    flushing: Signal
    steering: list[Any]
    fetch: list[Any]
    watchdogs: list[Any]
    nmc_in_use: Signal
    issued: data.View
    strobe: data.View
    reports: stream.Interface
    stopping: Signal
    views: list[data.View]
    issue_event: data.View
    completion_event: data.View
    busy: Signal

    def __init__(self, config: Config) -> None:
        self._config = config
        self._layouts = layouts = Layouts(config)
        contexts = config.contexts
        super().__init__(
            {
                "launch": In(contexts),
                "launch_message": In(layout_of(posted.LAUNCH)),
                "abort": In(contexts),
                "routed": In(pulses(layouts.routed)),
                "completion": In(pulses(layouts.completion)),
                "freed": In(ROOM),
                "flushing": In(1),
                "steering": In(steering_signature(config)).array(contexts),
                "fetch": Out(FETCH_CONTROL).array(contexts),
                "watchdogs": Out(TIMER).array(contexts),
                "nmc_in_use": Out(1),
                "issued": Out(layouts.issued),
                "strobe": Out(STROBE),
                "reports": Out(stream.Signature(report_layout(config))),
                "stopping": Out(contexts),
                "views": Out(VIEW).array(contexts),
                "issue_event": Out(layout_of(EVENT)),
                "completion_event": Out(layout_of(EVENT)),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self._config
        control = self._control_of_routed(m)
        m.submodules.reports = reports = Merge(report_layout(config), config.contexts)
        wiring.connect(m, reports.o, wiring.flipped(self.reports))

        contexts = [Context(config, n) for n in range(config.contexts)]
        for n, context in enumerate(contexts):
            m.submodules[f"context{n}"] = context
            wiring.connect(m, wiring.flipped(self.steering[n]), context.steering)
            wiring.connect(m, context.fetch, wiring.flipped(self.fetch[n]))
            wiring.connect(m, context.watchdog, wiring.flipped(self.watchdogs[n]))
            wiring.connect(m, context.report, reports.i[n])
            completion = self.completion
            m.d.comb += [
                context.launch.eq(self.launch[n]),
                context.launch_message.eq(self.launch_message),
                context.abort.eq(self.abort[n]),
                context.flushing.eq(self.flushing),
                context.controls.valid.eq(self.routed.valid & (self.routed.payload.context == n)),
                context.controls.payload.eq(control),
                context.completion.valid.eq(
                    completion.valid & (completion.payload.tag.context == n)
                ),
                context.completion.payload.eq(completion.payload),
                self.stopping[n].eq(context.stopping),
                self.views[n].eq(context.view),
            ]

        self._issue(m, contexts)
        self._number_completions(m, contexts)
        router = self._share(m, contexts, "router", ROUTER_PLACES)
        nmc = self._share(m, contexts, "nmc", config.nmc_commands)
        m.d.comb += self.nmc_in_use.eq(nmc.in_use)
        working = Cat(
            self.strobe.wqe, router.busy, nmc.busy, *(context.busy for context in contexts)
        ).any()
        m.d.comb += self.busy.eq(working | self.routed.valid | self.reports.valid)
        return m

    def _share(self, m: Module, contexts: list[Context], unit: str, size: int) -> Places:
        m.submodules[f"{unit}_places"] = places = Places(size, len(contexts))
        m.d.comb += places.freed.eq(self.freed[unit])
        for n, context in enumerate(contexts):
            m.d.comb += [
                places.wanted[n].eq(context.wants[unit] & context.unblocked),
                places.taken[n].eq(context.wants[unit] & context.granted),
                context.room[unit].eq(places.room[n]),
            ]
        return places

    def _control_of_routed(self, m: Module) -> Any:
        routed = self.routed.payload
        wqe = routed.wqe
        control: Any = Signal(self._layouts.control)
        with m.If(wqe.opcode == Opcode.RECV):
            m.d.comb += control.unit.eq(Unit.RECV)
        with m.Elif(wqe.opcode.matches(*RDMA_OPCODES)):
            m.d.comb += control.unit.eq(Unit.SEND)
        with m.Elif(wqe.opcode.matches(*NMC_OPCODES)):
            m.d.comb += control.unit.eq(Unit.NMC)
        with m.Elif(wqe.opcode.matches(*SEMAPHORE_OPCODES)):
            m.d.comb += control.unit.eq(Unit.SEMAPHORE)
        with m.Elif(wqe.opcode == Opcode.CALL):
            m.d.comb += control.unit.eq(Unit.CORE)
        is_wait = wqe.opcode == Opcode.WAIT
        m.d.comb += [
            control.status.eq(routed.status),
            control.fence.eq(wqe.fence | is_wait),
            control.rx_sync.eq(wqe.rx_sync),
            control.sync.eq(wqe.sync),
            control.has_dependency.eq(wqe.wqe_sync.any() & (wqe.wqe_sync < self._config.window)),
            control.dependency.eq(routed.index - wqe.wqe_sync),
            control.is_wait.eq(is_wait),
            control.no_watchdog.eq(is_wait & wqe.no_watchdog),
        ]
        return control

    def _issue(self, m: Module, contexts: list[Context]) -> None:
        config, routed = self._config, self.routed.payload
        m.submodules.turn = turn = RoundRobin(config.contexts)
        index = Signal(INDEX_BITS, name="granted_index")
        m.d.comb += [
            turn.requests.eq(Cat(context.offering for context in contexts)),
            turn.advance.eq(1),
            Cat(context.granted for context in contexts).eq(turn.grant),
            index.eq(select(turn.grant, (context.offer.index for context in contexts))),
        ]
        strobe: Any = Signal(STROBE, name="next_strobe")
        m.d.comb += [
            strobe.eq(select(turn.grant, (_strobe_of(m, context) for context in contexts))),
        ]

        place_bits = exact_log2(config.prefetch)
        rows = data.StructLayout({"wqe": USED_WQE_BITS, "route": self._layouts.route})
        m.submodules.prefetch_store = store = Sram(rows, config.contexts * config.prefetch)
        m.d.comb += [
            store.write.eq(self.routed.valid),
            store.write_addr.eq(Cat(routed.index[:place_bits], routed.context)),
            store.write_data.wqe.eq(routed.wqe),
            store.write_data.route.eq(routed.route),
            store.read.eq(strobe.wqe),
            store.read_addr.eq(Cat(index[:place_bits], turn.index)),
        ]

        context = Signal.like(turn.index, name="issued_context")
        issued_index = Signal(INDEX_BITS)
        m.d.sync += [self.strobe.eq(strobe), context.eq(turn.index), issued_index.eq(index)]
        m.d.comb += [
            self.issued.tag.context.eq(context),
            self.issued.tag.slot.eq(issued_index),
            self.issued.route.eq(store.read_data.route),
            self.issued.wqe.eq(store.read_data.wqe),
        ]
        with m.If(self.strobe.wqe):
            opcode = self.issued.wqe.opcode
            event = pack(EVENT, valid=1, queue=context, opcode=opcode, index=issued_index)
            m.d.comb += self.issue_event.eq(event)

    def _number_completions(self, m: Module, contexts: list[Context]) -> None:
        completion = self.completion.payload
        issued = Signal.like(contexts[0].offer.index, name="issued_in_completing_context")
        counts = Array(context.view.context_status.issued for context in contexts)
        index = Signal.like(issued, name="completion_index")
        m.d.comb += [
            issued.eq(counts[completion.tag.context]),
            index.eq(index_of_slot(completion.tag.slot, issued)),
            *(context.completion_index.eq(index) for context in contexts),
        ]
        with m.If(Cat(context.completed for context in contexts).any()):
            event = pack(
                EVENT,
                valid=1,
                status=completion.status,
                queue=completion.tag.context,
                index=index,
                overflow=completion.flags.overflow,
                invalid=completion.flags.invalid,
            )
            m.d.comb += self.completion_event.eq(event)


def _strobe_of(m: Module, context: Context) -> Any:
    """Worked out for every context, so that only a selection comes after the grant."""
    offer = context.offer
    strobe: Any = Signal(STROBE, name="offered_strobe")
    m.d.comb += [
        strobe.wqe.eq(~offer.flush),
        strobe.flush.eq(offer.flush),
        strobe.router.eq(context.wants.router & ~offer.flush),
        strobe.nmc.eq(context.wants.nmc),
        strobe.semaphore.eq(offer.unit == Unit.SEMAPHORE),
        strobe.core.eq(offer.unit == Unit.CORE),
    ]
    return strobe
