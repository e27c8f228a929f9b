"""One subgraph's life in the engine, from its launch to its report."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi import posted
from msgengine.hw.abi.registers import ContextState, EngineRegisters, Stall
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import INDEX_BITS
from msgengine.hw.config import Config
from msgengine.hw.engine.layouts import (
    FETCH_CONTROL,
    FLAGS,
    STATUS_BITS,
    TIMER,
    Layouts,
    Unit,
    is_remote,
    steering_signature,
)
from msgengine.hw.engine.scoreboard import ROOM, Scoreboard
from msgengine.hw.lib.layout import layout_of, pack
from msgengine.hw.lib.queues import SramQueue, fire, pulses

VIEW = data.StructLayout(
    {
        register.name: layout_of(register.format)
        for register in (
            EngineRegisters.CONTEXT_STATUS,
            EngineRegisters.CONTEXT_PENDING,
            EngineRegisters.CONTEXT_BASE,
        )
    }
)
"""A context's status registers."""

OFFER = data.StructLayout({"index": INDEX_BITS, "unit": Unit, "flush": 1})
"""Asks to issue the WQE at `index`, or to flush the QP of the WQE in that index's slot."""


def report_layout(config: Config) -> data.StructLayout:
    """The WQE at fault is the one in `slot` if `in_flight`, and otherwise the next to issue."""
    layouts = Layouts(config)
    return data.StructLayout(
        {
            "status": STATUS_BITS,
            "tag": layouts.tag,
            "in_flight": 1,
            "issued": INDEX_BITS,
            "flags": FLAGS,
            "first_flagged": INDEX_BITS,
            "subgraph": posted.DONE["subgraph"].width,
            "reply_to": posted.ADDRESS.bits,
        }
    )


class Context(wiring.Component):
    """Offers the WQEs of one subgraph in order, one a cycle, and reports when all are complete.

    An illegal WQE at the head, a failed completion, the watchdog or an abort stops it. It then
    walks the window, oldest slot first, and offers a flush for each WQE still in flight. It reports
    only when all of them have completed, so nothing of a failed subgraph outlives its report.

    `offer` is a request to an arbiter, not a stream: it may be withdrawn.
    """

    launch: Signal
    launch_message: data.View
    abort: Signal
    controls: stream.Interface
    completion: stream.Interface
    completion_index: Signal
    wants: data.View
    unblocked: Signal
    room: data.View
    flushing: Signal
    steering: Any
    fetch: Any
    watchdog: Any
    offer: data.View
    offering: Signal
    granted: Signal
    report: stream.Interface
    completed: Signal
    stopping: Signal
    view: data.View
    busy: Signal

    def __init__(self, config: Config, number: int) -> None:
        self._config = config
        self._number = number
        layouts = Layouts(config)
        super().__init__(
            {
                "launch": In(1),
                "launch_message": In(layout_of(posted.LAUNCH)),
                "abort": In(1),
                "controls": In(pulses(layouts.control)),
                "completion": In(pulses(layouts.completion)),
                "completion_index": In(INDEX_BITS),
                "wants": Out(ROOM),  # the unit that its next offer is for
                "unblocked": Out(1),  # nothing but that unit's room holds the offer back
                "room": In(ROOM),
                "flushing": In(1),
                "steering": In(steering_signature(config)),
                "fetch": Out(FETCH_CONTROL),
                "watchdog": Out(TIMER),
                "offer": Out(OFFER),
                "offering": Out(1),
                "granted": In(1),
                "report": Out(stream.Signature(report_layout(config))),
                "completed": Out(1),
                "stopping": Out(1),
                "view": Out(VIEW),
                "busy": Out(1),
            }
        )
        self._state = Signal(ContextState, name="state")
        self._status = Signal(STATUS_BITS, name="status")
        self._stall = Signal(Stall, name="stall")
        self._last_pending = Signal(config.window, name="last_pending")
        self._blamed = Signal(name="blamed")
        self._blamed_slot = Signal(layouts.tag["slot"].shape, name="blamed_slot")
        self._blame_oldest = Signal(name="blame_oldest")
        self._scanned = Signal(range(config.window + 1), name="scanned")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.scoreboard = board = Scoreboard(self._config)
        wiring.connect(m, wiring.flipped(self.completion), board.completion)
        m.d.comb += [
            board.clear.eq(self.launch),
            board.room.eq(self.room),
            self.completed.eq(board.completed),
            self.fetch.run.eq((self._state == ContextState.RUNNING) & (self._status == Status.OK)),
        ]
        self._queue_controls(m, board)
        expired = self._watch(m, board)
        may_report = self._be_steered(m, board)
        drained = Signal()
        m.d.comb += drained.eq(self.fetch.exhausted & ~board.pending.any())

        with m.Switch(self._state):
            with m.Case(ContextState.IDLE):
                with m.If(self.launch):
                    m.d.sync += [
                        self._state.eq(ContextState.RUNNING),
                        self._status.eq(Status.OK),
                        self._stall.eq(Stall.FETCH),
                        self._blamed.eq(0),
                        self._blame_oldest.eq(0),
                    ]
            with m.Case(ContextState.RUNNING):
                self._run(m, board, expired, drained)
            with m.Case(ContextState.FLUSHING):
                self._flush(m, board)
            with m.Case(ContextState.DRAINING):
                m.d.comb += [self.stopping.eq(1), self.busy.eq(board.head_valid)]
                # A flush that left after the report could hit the next subgraph's QP.
                with m.If(drained & ~self.flushing):
                    m.d.sync += self._state.eq(ContextState.REPORTING)
            with m.Case(ContextState.REPORTING):
                m.d.comb += [self.report.valid.eq(may_report), self.busy.eq(1)]
                with m.If(fire(self.report)):
                    m.d.sync += self._state.eq(ContextState.IDLE)
        self._keep_flags(m, board)
        self._show(m, board)
        return m

    def _queue_controls(self, m: Module, board: Scoreboard) -> None:
        """The head sits in flip-flops, which keeps the RAM's access time out of the issue loop."""
        shape = self.controls.payload.shape()
        m.submodules.controls = queue = SramQueue(shape, self._config.prefetch)
        discard = board.head_valid & self.stopping
        m.d.comb += [
            queue.i.valid.eq(self.controls.valid),
            queue.i.payload.eq(self.controls.payload),
            board.issue.eq(self.granted & ~self.offer.flush),
            self.fetch.release.eq(board.issue | discard),
            queue.o.ready.eq(self.fetch.release | ~board.head_valid),
        ]
        with m.If(queue.o.ready):
            m.d.sync += board.head_valid.eq(queue.o.valid)
        with m.If(fire(queue.o)):
            m.d.sync += board.head.eq(queue.o.payload)

    def _be_steered(self, m: Module, board: Scoreboard) -> Signal:
        """Firmware that sequences posts each WQE, and must see the end before it is reported."""
        steering = self.steering
        finished = Signal()
        may_report = Signal()
        legal = board.head_valid & (board.head.status == Status.OK)
        m.d.comb += [
            may_report.eq(finished | ~steering.by_firmware),
            board.by_firmware.eq(steering.by_firmware),
            steering.head.eq(board.head),
            steering.has_head.eq(legal & self.fetch.run & ~board.posted),
            steering.ended.eq((self._state == ContextState.REPORTING) & ~may_report),
        ]
        m.d.sync += board.posted.eq(steering.post | board.posted & ~board.issue & ~self.launch)
        with m.If(steering.ended):
            m.d.sync += finished.eq(steering.finish | steering.unserved)
        with m.Elif(self.launch):
            m.d.sync += finished.eq(0)
        return may_report

    def _watch(self, m: Module, board: Scoreboard) -> Signal:
        """The watchdog expires at a tick if nothing has happened since the tick before."""
        progress = Signal()
        expired = Signal()
        watchdog = self.watchdog
        m.d.comb += [
            watchdog.armed.eq(self.fetch.run & watchdog.period_log2.any() & ~board.unwatched),
            expired.eq(watchdog.tick & ~progress),
        ]
        with m.If(self.launch):
            m.d.sync += watchdog.period_log2.eq(self.launch_message.watchdog_log2)
        with m.If(self.launch | board.issue | board.completed):
            m.d.sync += progress.eq(1)
        with m.Elif(watchdog.tick):
            m.d.sync += progress.eq(0)
        return expired

    def _run(self, m: Module, board: Scoreboard, expired: Signal, drained: Signal) -> None:
        completion = self.completion.payload
        illegal = Signal()
        all_issued = self.fetch.exhausted & (board.stall == Stall.FETCH)
        m.d.comb += [
            illegal.eq(board.head_valid & (board.head.status != Status.OK)),
            self.offering.eq(board.ready & self.fetch.run),
            self.offer.index.eq(board.issued),
            self.offer.unit.eq(board.head.unit),
            self.wants.router.eq(is_remote(board.head.unit)),
            self.wants.nmc.eq(board.head.unit == Unit.NMC),
            self.unblocked.eq(board.unblocked & self.fetch.run),
            self.busy.eq(~self.fetch.run),
        ]
        m.d.sync += self._last_pending.eq(board.pending)
        with m.If(~self.fetch.run):
            m.d.sync += [self._state.eq(ContextState.FLUSHING), self._scanned.eq(0)]
        with m.Else():
            m.d.sync += self._stall.eq(Mux(all_issued, Stall.TAIL, board.stall))
            with m.If(drained):
                m.d.sync += [self._state.eq(ContextState.REPORTING), self._stall.eq(Stall.NONE)]
            with m.Elif(board.completed & (completion.status != Status.OK)):
                m.d.sync += [
                    self._status.eq(completion.status),
                    self._blamed.eq(1),
                    self._blamed_slot.eq(completion.tag.slot),
                ]
            with m.Elif(illegal):
                m.d.sync += [self._status.eq(board.head.status), self._stall.eq(Stall.NONE)]
            with m.Elif(self.abort | expired):
                m.d.sync += [
                    self._status.eq(Mux(self.abort, Status.ABORTED, Status.WATCHDOG)),
                    self._blame_oldest.eq(1),
                ]
            with m.Elif(self.steering.unserved):
                m.d.sync += [self._status.eq(Status.NO_FIRMWARE), self._blame_oldest.eq(1)]

    def _flush(self, m: Module, board: Scoreboard) -> None:
        """Each slot takes a cycle to test, and more if it has to be offered."""
        slot = Signal.like(self._blamed_slot, name="scan_slot")
        offered_slot = Signal.like(slot, name="offered_slot")
        has_offer = Signal()
        m.d.comb += [
            slot.eq(board.issued + self._scanned),
            self.stopping.eq(1),
            self.busy.eq(1),
            self.offering.eq(has_offer & self.room.router),
            self.wants.router.eq(1),
            self.unblocked.eq(has_offer),
            self.offer.flush.eq(1),
            self.offer.index.eq(offered_slot),
        ]
        with m.If(has_offer):
            m.d.sync += has_offer.eq(~self.granted)
        with m.Elif(self._scanned == self._config.window):
            m.d.sync += self._state.eq(ContextState.DRAINING)
        with m.Else():
            m.d.sync += [
                has_offer.eq(board.pending.bit_select(slot, 1)),
                offered_slot.eq(slot),
                self._scanned.eq(self._scanned + 1),
            ]
            with m.If(self._blame_oldest & ~self._blamed & self._last_pending.bit_select(slot, 1)):
                m.d.sync += [self._blamed.eq(1), self._blamed_slot.eq(slot)]

    def _keep_flags(self, m: Module, board: Scoreboard) -> None:
        """The NMC completes in order, so the first WQE to raise a flag is also the earliest."""
        flags = Signal(FLAGS.size)
        first_flagged = Signal(INDEX_BITS)
        raised = self.completion.payload.flags.as_value()
        with m.If(self.launch):
            m.d.sync += [flags.eq(0), first_flagged.eq(0)]
        with m.Elif(board.completed & raised.any()):
            m.d.sync += flags.eq(flags | raised)
            with m.If(~flags.any()):
                m.d.sync += first_flagged.eq(self.completion_index)
        report = self.report.payload
        m.d.comb += [report.flags.eq(flags), report.first_flagged.eq(first_flagged)]

    def _show(self, m: Module, board: Scoreboard) -> None:
        report, launch = self.report.payload, self.launch_message
        subgraph = Signal.like(launch.subgraph, name="subgraph")
        reply_to = Signal.like(launch.reply_to, name="reply_to")
        base = Signal.like(launch.wqe_addr, name="base")
        with m.If(self.launch):
            m.d.sync += [
                subgraph.eq(launch.subgraph),
                reply_to.eq(launch.reply_to),
                base.eq(launch.wqe_addr),
            ]
        status = pack(
            EngineRegisters.CONTEXT_STATUS.format,
            state=self._state,
            stall=self._stall,
            status=self._status,
            issued=board.issued,
        )
        m.d.comb += [
            report.status.eq(self._status),
            report.tag.context.eq(self._number),
            report.tag.slot.eq(self._blamed_slot),
            report.in_flight.eq(self._blamed),
            report.issued.eq(board.issued),
            report.subgraph.eq(subgraph),
            report.reply_to.eq(reply_to),
            self.view.context_status.eq(status),
            self.view.context_pending.eq(self._last_pending),
            self.view.context_base.eq(base),
        ]
