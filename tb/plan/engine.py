"""The test plan of the engine's control half, and of the logic around its RISC-V core."""

from msgengine.hw.abi.core import CORE_KEPT
from msgengine.hw.abi.events import Lane
from msgengine.hw.abi.posted import ADDRESS, Kind
from msgengine.hw.abi.registers import ContextState, CoreState, Stall
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import Opcode
from msgengine.hw.config import FULL
from msgengine.hw.engine.semaphore_slot import SemaphoreState
from msgengine.tb.plan.rows import (
    EDGES_LEFT_OUT,
    RESET_WHEN_BUSY,
    TIME_WRAPS,
    Point,
    bins,
    bits,
    ends_as,
    event,
    interleaved,
    row,
    stalls,
    taken,
)

_CONTEXT, _BOARD = "sequencer.context", "sequencer.context.scoreboard"
_SLOT, _SUPERVISOR = "semaphore.slot", "core.supervisor"
_BUS, _MAILBOX = "core.bus", "core.mailbox"
_RUNNING_STATES = (CoreState.READY, CoreState.CALLED)
_RUNNING = f"state == {ContextState.RUNNING:d}"
_POSTED_KIND = bits("m_axis_tdest", ADDRESS["kind"])
_STALLS = [cause for cause in Stall if cause is not Stall.FIRMWARE]
_WAITING = (SemaphoreState.TO_READ, SemaphoreState.READING, SemaphoreState.BACKING_OFF)
_WRITING = (SemaphoreState.TO_WRITE, SemaphoreState.WRITING)

_CONTROL = (
    row(
        "Every kind of WQE issues in order, from every context",
        "engine.random_subgraphs,engine.issue_rate,engine.latencies,literal_bytes.engine",
        bins(
            "issues",
            event(Lane.ISSUE),
            event(Lane.ISSUE, "opcode"),
            [opcode for opcode in Opcode if opcode is not Opcode.CALL],
        ),
        bins("context", event(Lane.ISSUE), event(Lane.ISSUE, "queue"), range(FULL.contexts)),
        Point("issue_meets_completion", "takes_slot && completed", _BOARD),
    ),
    row(
        "Each flow-control field waits for what it names, and for nothing else",
        "engine.waits_for,engine.fence_holds_later_wqes,engine.window_holds_64,"
        "engine.random_subgraphs",
        bins("stall", _RUNNING, "view.context_status.stall", _STALLS, _CONTEXT),
        Point("window_is_full", "&pending", _BOARD),
    ),
    row(
        "A blocked subgraph blocks no other",
        "engine.blocked_subgraphs_block_no_other,engine.full_unit_is_shared",
        Point("waits_for.nmc", "unblocked && !room.nmc && !has_room", _BOARD),
        Point("waits_for.router", "unblocked && !room.router && !has_room", _BOARD),
    ),
    row(
        "SET and WAIT",
        "engine.comparisons,engine.arithmetic_wraps,engine.counting_semaphore,"
        "engine.wait_backs_off,engine.waiters_wake_together,engine.memory_errors",
        bins("exclusive_write", "m_axi_semaphore_bvalid", "m_axi_semaphore_bresp", range(3)),
        Point("poll_at_limit", "timer__tick && polls.log2 == poll_limit", _SLOT),
        ends_as(
            "semaphore", Lane.DONE, Status.READ_ERROR, Status.WRITE_ERROR, Status.ATOMIC_UNSUPPORTED
        ),
    ),
    row(
        "An error stops its subgraph, flushes its QPs and names the WQE",
        "engine.bad_wqe,engine.failed_completion,engine.abort,engine.watchdog,engine.rerouting,"
        "engine.contexts_stick_apart,engine.done_follows_its_flushes",
        ends_as(
            "stops",
            Lane.DONE,
            Status.BAD_QP,
            Status.QP_UNMAPPED,
            Status.FETCH_ERROR,
            Status.LOCAL_LENGTH,
            Status.WATCHDOG,
            Status.ABORTED,
        ),
        bins("context_state", "1", "state", ContextState, _CONTEXT),
        Point("flushes", f"{taken('m_axis_t')} && {_POSTED_KIND} == {Kind.FLUSH:d}"),
    ),
    row(
        "An abort may land at any moment",
        "engine.abort,engine.aborts_at_random,engine.aborts_amid_semaphores,"
        "engine.contexts_abort_before_a_read",
        bins("stopped_in", "stopping", "state", (*_WAITING, *_WRITING), _SLOT),
    ),
    row(
        "Flags, stray writes and registers",
        "engine.flags_are_sticky,engine.nonsense_is_dropped,engine.register_",
        Point("flag.overflow", event(Lane.COMPLETION, "overflow")),
        Point("flag.invalid", event(Lane.COMPLETION, "invalid")),
        Point("stray_completion", "seen.stray", "monitor"),
        Point("dropped_write", "seen.dropped", "monitor"),
        Point("refused.read", "s_axil_rvalid && s_axil_rresp != 0"),
        Point("refused.write", "s_axil_bvalid && s_axil_bresp != 0"),
    ),
    row(
        "The classic doorbell",
        "engine.classic",
        Point("posts_an_index", f"{taken('m_axis_t')} && {_POSTED_KIND} == {Kind.INDEX:d}"),
        Point("entry_refused", "m_axi_request_bvalid && m_axi_request_bresp[1]"),
        stalls("stalled", "m_axi_request_aw", "m_axi_request_w"),
    ),
    row(
        "Memory stalls, and interleaves IDs",
        "engine.random_subgraphs",
        stalls("stalled", "m_axis_t", "m_axi_fetch_ar"),
        stalls("stalled", "m_axi_semaphore_ar", "m_axi_semaphore_aw", "m_axi_semaphore_w"),
        Point("fetches_interleave", interleaved("m_axi_fetch")),
    ),
    row(
        "Sleep, counters and reset",
        "engine.sleeps,engine.counters,engine.reset_amid_subgraphs",
        Point("woken_by_a_timer", "!busy && now == wake_at && !(&now)"),
        Point("woken_by_wqes", "!busy && m_axi_fetch_rvalid"),
        EDGES_LEFT_OUT,
        TIME_WRAPS,
        RESET_WHEN_BUSY,
    ),
)

_CORE = (
    row(
        "The core starts from an image in memory, and runs CALLs",
        "engine.core_calls,engine.core_waits_for_the_queue,engine.core_no_firmware,engine.core_needs_a_signature,engine.core_statuses",
        bins("core_state", "1", "state", CoreState, _SUPERVISOR),
        Point("calls_queue_up", "i__valid && o__valid", "core.waiting"),
        Point("image_never_asks_for_work", "broken && !$past(broken || trapped)", _SUPERVISOR),
        ends_as(
            "call",
            Lane.COMPLETION,
            Status.NO_FIRMWARE,
            Status.UNKNOWN_ROUTINE,
            Status.BAD_ARGUMENT,
            Status.ROUTINE_FAILED,
        ),
    ),
    row(
        "A new image takes over between CALLs",
        "engine.image_replaced",
        bins("image_given", "firmware__valid", "state", _RUNNING_STATES, _SUPERVISOR),
    ),
    row(
        "A routine that traps or loops fails only its own WQE",
        "engine.core_crashes,engine.core_wrecked_image,engine.core_takes_whole_words,"
        "engine.core_runs_only_its_image",
        ends_as("crash", Lane.COMPLETION, Status.ROUTINE_TRAP, Status.ROUTINE_TIMEOUT),
        Point("refused_access.unmapped", f"fault && address < {CORE_KEPT.start}", _BUS),
        Point("refused_access.kept", f"fault && address == {CORE_KEPT.start}", _BUS),
        Point("fetch_outside_the_image", "ibus__ack && !in_image", _BUS),
    ),
    row(
        "A routine moves memory, posts WQEs and launches subgraphs",
        "engine.core_moves_memory,engine.transfers_,engine.core_posts,engine.core_launches",
        Point("longest_burst.read", "m_axi_core_arvalid && &m_axi_core_arlen"),
        Point("longest_burst.write", "m_axi_core_awvalid && &m_axi_core_awlen"),
        Point("read_waits_for_writes", "asking && !writing && unanswered != 0", "core.mover"),
        Point("mover_waits_for_sram", "mover__read && !mover__granted", _BUS),
        stalls("stalled", "m_axi_core_ar", "m_axi_core_aw", "m_axi_core_w"),
        bins("route_found", "lookup__answered", "lookup__found", range(2), _MAILBOX),
        Point("reply_is_kept", "replies__arrived", _MAILBOX),
        Point("launches", f"{taken('m_axis_t')} && {_POSTED_KIND} == {Kind.LAUNCH:d}"),
        ends_as("transfer", Lane.COMPLETION, Status.READ_ERROR, Status.WRITE_ERROR),
    ),
    row(
        "Firmware sequences with the same order and errors as hardware",
        "engine.firmware_",
        bins("stall", _RUNNING, "view.context_status.stall", [Stall.FIRMWARE], _CONTEXT),
        Point("event_interrupts_a_routine", "calling && serving", _SUPERVISOR),
        Point("completion_meets_news", "has_event && has_news", "core.relay"),
    ),
)

ROWS = (*_CONTROL, *_CORE)
