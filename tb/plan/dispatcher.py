"""The dispatcher's test plan."""

from msgengine.hw.abi.events import Lane
from msgengine.hw.abi.posted import ADDRESS, Kind
from msgengine.hw.abi.status import Status
from msgengine.hw.config import FULL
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

_DONE = "subgraphs__done__valid"
_KIND = bits("m_axis_tdest", ADDRESS["kind"])

ROWS = (
    row(
        "Packets of every stream run and retire in order",
        "dispatcher.random_full,dispatcher.random_small,literal_bytes.dispatcher",
        bins("stream", event(Lane.DONE), event(Lane.DONE, "queue"), range(FULL.streams)),
        bins("posts", taken("m_axis_t"), _KIND, (Kind.LAUNCH, Kind.ABORT, Kind.RETIRED)),
        Point("empty_packet", "ends && descriptors == 0 && first_error.status == 0", "stream"),
        Point("launch_meets_done", f"subgraphs__launched && {_DONE}", "stream"),
        Point("submit_meets_retire", "accepted && retire", "stream"),
    ),
    row(
        "Rings fill, and their numbers wrap",
        "dispatcher.fills_the_ring,dispatcher.random_small",
        Point("submit_refused", "submit__valid && !accepted && active", "stream"),
        Point("restart_refused", "registers__start__valid && active", "stream"),
        Point("sequence_wraps", "retire && &head", "stream"),
        Point("epoch_wraps", "$past(ends && &epoch) && epoch == 0", "stream"),
    ),
    row(
        "Every context of the chip runs at once",
        "dispatcher.uses_every_context",
        Point("all_contexts_run", f"running == {FULL.engines * FULL.contexts}", "stream"),
        Point("burst_fills_a_page", f"{taken('m_axi_ar')} && m_axi_arlen == 63"),
    ),
    row(
        "A bad packet or descriptor gets its status",
        "dispatcher.bad_packets,dispatcher.bad_descriptors,dispatcher.engines_and_contexts",
        ends_as(
            "refused",
            Lane.DONE,
            Status.PACKET_FETCH_ERROR,
            Status.BAD_PACKET,
            Status.BAD_DESCRIPTOR,
            Status.BAD_ENGINE,
            Status.BAD_CONTEXT,
        ),
    ),
    row(
        "An engine's error aborts its packet and those behind it",
        "dispatcher.engine_error,dispatcher.random_full,dispatcher.random_small",
        ends_as("failed", Lane.DONE, Status.WATCHDOG, Status.ABORTED),
        Point(
            "second_error",
            f"{_DONE} && subgraphs__done__payload.status != 0 && first_error.status != 0",
            "stream",
        ),
        Point("abort_meets_done", "aborts && finished", "launcher"),
        Point("abort_waits_for_descriptors", "doomed != 0 && descriptors__valid", "launcher"),
    ),
    row(
        "A record names the lowest subgraph that raised a flag",
        "dispatcher.random_full",
        Point(
            "lower_subgraph_flags_later",
            f"$past({_DONE}) && flagged_subgraph < $past(flagged_subgraph)",
            "stream",
        ),
    ),
    row(
        "Records wait for memory, which may refuse them",
        "dispatcher.waits_for_slow_records,dispatcher.refused_record",
        Point("too_many_records", "o__valid && !i__ready", "recorder"),
        ends_as("record", Lane.DONE, Status.WRITE_ERROR),
    ),
    row(
        "Stray posted writes are counted",
        "dispatcher.drops_nonsense",
        Point("done_for_idle_context", "done__valid && !was_running", "launcher"),
        Point("done_for_another_stream", "was_running && !finished", "launcher"),
    ),
    row(
        "Memory stalls, and interleaves IDs",
        "dispatcher.random_full.stalled,dispatcher.random_reordered",
        stalls("stalled", "m_axis_t", "m_axi_ar", "m_axi_r", "m_axi_aw", "m_axi_w", "m_axi_b"),
        Point("reads_interleave", interleaved("m_axi")),
    ),
    row(
        "Latency, sleep, counters and reset",
        "dispatcher.latency,dispatcher.counts_time_asleep,dispatcher.after_reset,"
        "dispatcher.reset_amid_packets",
        Point("asleep_while_active", "active && !busy"),
        EDGES_LEFT_OUT,
        TIME_WRAPS,
        RESET_WHEN_BUSY,
    ),
)
