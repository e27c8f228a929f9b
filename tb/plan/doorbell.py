"""The doorbell unit's test plan."""

from msgengine.hw.abi.events import Lane
from msgengine.hw.abi.link import ANSWER, COMMAND, Answer, Command
from msgengine.hw.abi.posted import ADDRESS, Kind
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import RDMA_OPCODES
from msgengine.hw.doorbell.layouts import Action
from msgengine.tb.plan.rows import (
    EDGES_LEFT_OUT,
    RESET_WHEN_BUSY,
    TIME_WRAPS,
    Point,
    bins,
    bits,
    ends_as,
    event,
    row,
    stalled,
    stalls,
    taken,
)

_KIND = bits("s_axis_tdest", ADDRESS["kind"])
_MAY_BE_DROPPED = (Action.NONSENSE, Action.OPEN, Action.RESUME, Action.COMPLETE, Action.PULL_SEND)

ROWS = (
    row(
        "Each kind of request is stored, handed over and completed",
        "doorbell.random_small,doorbell.random_full,literal_bytes.doorbell",
        bins("stored", event(Lane.LAUNCH), event(Lane.LAUNCH, "opcode"), RDMA_OPCODES),
        bins("taken", event(Lane.ISSUE), event(Lane.ISSUE, "opcode"), RDMA_OPCODES),
        ends_as("completes", Lane.COMPLETION, Status.OK, Status.REMOTE_FAILED),
    ),
    row(
        "The link protocol",
        "doorbell.random_small,doorbell.random_full",
        bins(
            "command",
            taken("s_axis_link_t"),
            bits("s_axis_link_tdata", COMMAND["command"]),
            Command,
        ),
        bins("answer", taken("m_axis_link_t"), bits("m_axis_link_tuser", ANSWER["answer"]), Answer),
        Point(
            "rewinds_taken_sends", "do.rewind && queue.taken.any && queue.waiting.any", "executor"
        ),
    ),
    row(
        "Operations on one QP follow each other with no gap",
        "doorbell.random_small,doorbell.latency_and_rate",
        Point("state_forwarded", "writes_selected && $past(select)", "executor.table"),
        Point(
            "state_overwritten",
            "overwritten && !writes_selected && $past(select)",
            "executor.table",
        ),
        Point(
            "pops_twice", "pop_waiting && popped_waiting && operation.qp == write_qp", "executor"
        ),
    ),
    row(
        "QPs take turns, and a held one keeps nobody waiting",
        "doorbell.qps_take_turns,doorbell.random_small",
        Point("three_sources_compete", "can_write && can_command && can_send", "scheduler"),
        Point("joins_a_line", "turns__valid && o__valid", "scheduler"),
    ),
    row(
        "Bad requests are refused, and nonsense is counted",
        "doorbell.refuses_bad_requests,doorbell.random_small,doorbell.owes_at_most_255",
        ends_as("refused", Lane.COMPLETION, Status.BAD_OPCODE, Status.BAD_QP, Status.QP_CLOSED),
        bins("dropped", "do.drop", "operation.action", _MAY_BE_DROPPED, "executor"),
    ),
    row(
        "CLOSE flushes both queues at once",
        "doorbell.reopens_empty,doorbell.closes_behind_stalled_completions,doorbell.random_small",
        ends_as("closed", Lane.COMPLETION, Status.FLUSHED),
        Point("flushes_taken", "closing && pop_taken", "executor"),
        Point("flushes_waiting", "closing && pop_waiting", "executor"),
        Point("flush_waits_for_room", "closing && !completion_room", "executor"),
    ),
    row(
        "A full store pushes back, and still takes a FLUSH",
        "doorbell.fills_full,doorbell.fills_small,doorbell.flushes_when_full",
        Point("full_at_published_size", "occupancy == 24576 && put__valid", "store"),
        Point("reuses_an_entry", "write && o__valid", "store"),
        Point(
            "flush_passes_full_store", "needs_no_entry && writes__ready && !put__ready", "writes"
        ),
    ),
    row(
        "Back-pressure on every port",
        "doorbell.random_small.stalled,doorbell.classic_random.stalled,"
        "doorbell.fills_behind_stalled_answers",
        stalls("stalled", "s_axis_t", "m_axis_t", "s_axis_link_t", "m_axis_link_t"),
        stalls("stalled", "m_axi_ring_ar", "m_axi_ring_r"),
        Point("no_room_for_a_notice", "!room.notice", "scheduler"),
    ),
    row(
        "The classic doorbell",
        "doorbell.classic",
        bins("posted", taken("s_axis_t"), _KIND, (Kind.REQUEST, Kind.INDEX, Kind.FLUSH)),
        ends_as("lost_entry", Lane.COMPLETION, Status.READ_ERROR, Status.WRITE_ERROR),
        Point("index_waits", f"{stalled('s_axis_t')} && {_KIND} == {Kind.INDEX:d}"),
    ),
    row(
        "Sleep, counters and reset",
        "doorbell.counts_time_asleep,doorbell.after_reset,doorbell.reset_amid_requests",
        EDGES_LEFT_OUT,
        TIME_WRAPS,
        RESET_WHEN_BUSY,
    ),
)
