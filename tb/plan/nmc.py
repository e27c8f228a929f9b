"""The NMC's test plan."""

from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import OPERAND_TYPES, SOURCES
from msgengine.tb.plan.rows import RESET_WHEN_BUSY, Point, bins, row, stalled, stalls, taken

_COMMAND, _DONE = taken("command_"), taken("done_")
_REDUCE = f"{_COMMAND} && !command_copy && command_length != 0"
_WRITE = taken("m_axi_s_w")

ROWS = (
    row(
        "Every operator on every type that it takes, bit for bit",
        "nmc.every_operator,nmc.softfloat,nmc.every_leading_one,nmc.hard_cases",
        *(
            bins(op.name.lower(), f"{_REDUCE} && command_op == {op:d}", "command_dtype", types)
            for op, types in OPERAND_TYPES.items()
        ),
    ),
    row(
        "A flag belongs to its own command",
        "nmc.flags_of_one_element,nmc.every_operator",
        bins("invalid_and_overflow", _DONE, "{done_invalid, done_overflow}", range(4)),
    ),
    row(
        "2 to 16 sources, also in place",
        "nmc.every_source_count,nmc.full_queues",
        bins("sources", _REDUCE, "command_sources", SOURCES),
        Point("in_place.first", f"{_REDUCE} && command_dst == command_src_a"),
        Point("in_place.second", f"{_REDUCE} && command_dst == command_src_b"),
        Point("tile_joins_the_ring", "tile__valid && tile__ready && lap != 0", "scheduler"),
        Point("tile_waits_for_the_ring", "tile__valid && !welcome", "scheduler"),
    ),
    row(
        "Any length, alignment and address",
        "nmc.mixed,nmc.every_shift,nmc.every_edge,nmc.high_addresses,nmc.least_sizes",
        bins("shift", "feed__take", "feed__shift", range(128), "reader_a"),
        Point("empty_command", f"{_COMMAND} && command_length == 0"),
        Point(
            "beat_cut_at_both_ends",
            f"{_WRITE} && !m_axi_s_wstrb[0] && m_axi_s_wstrb[1] && !(&m_axi_s_wstrb[7:1])",
        ),
        Point("above_4_gib.read", f"{taken('m_axi_b_ar')} && m_axi_b_araddr[39:32] != 0"),
        Point("above_4_gib.write", f"{taken('m_axi_s_aw')} && m_axi_s_awaddr[39:32] != 0"),
    ),
    row(
        "Full rate under slow memory",
        "nmc.long_reduction,nmc.small_commands,nmc.one_cycle_memory,nmc.many_sources,"
        "nmc.small_many_sources,nmc.every_rate",
        Point("all_ports_move", f"m_axi_a_rvalid && m_axi_b_rvalid && {_WRITE}"),
        Point("ends_every_cycle", f"{_DONE} && $past({_DONE})"),
        Point("read_ahead_is_full", "pending && room == 0", "reader_a"),
    ),
    row(
        "Every queue fills, and no port is blocked",
        "nmc.full_command_queue,nmc.full_queues,nmc.blocks_no_port,nmc.writes_back_up",
        stalls("stalled", "command_", "done_", "m_axi_a_ar", "m_axi_b_ar"),
        stalls("stalled", "m_axi_s_aw", "m_axi_s_w", "m_axi_s_b"),
        Point("no_room_for_results", stalled("place__"), "writer"),
    ),
    row(
        "A failed beat fails its own command, and is never written",
        "nmc.error_responses",
        bins("ends", _DONE, "done_status", (Status.OK, Status.READ_ERROR, Status.WRITE_ERROR)),
        Point("beat_without_strobes", f"{_WRITE} && m_axi_s_wstrb == 0"),
        Point("both_errors", "answered && marks.failed && write_failed", "retirer"),
    ),
    row(
        "Sleep and reset",
        "nmc.sleeps,nmc.huge_then_reset,nmc.reset_amid_commands",
        Point("woken_by_read_data", "!busy && m_axi_a_rvalid"),
        Point("woken_by_a_write_response", "!busy && m_axi_s_bvalid"),
        Point("longest_command", f"{_COMMAND} && command_length[34]"),
        RESET_WHEN_BUSY,
    ),
)
