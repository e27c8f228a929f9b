"""What the host and the dispatcher exchange through memory.

A stream is a ring of work packets and a ring of completion records of the same size: packet `n`
and its record both sit in slot `n` modulo that size. A packet points to an array of subgraph
descriptors, and each descriptor to an array of WQEs. All are 64 bytes and 64-byte aligned.
"""

from msgengine.hw.abi.format import LINE_BITS, TIME_BITS, Field, Format
from msgengine.hw.abi.memory import ADDRESS_BITS
from msgengine.hw.abi.status import status_field
from msgengine.hw.abi.wqe import INDEX_BITS, VERSION_FIELD

SEQUENCE_BITS = 32
"""Width of a stream's packet numbers, which wrap."""
EPOCH_BITS = 16

WORK_PACKET = Format(
    "work_packet",
    LINE_BITS,
    "A set of subgraphs that run in parallel. A failed packet advances its stream's epoch, so the "
    "packets queued behind it retire as ABORTED and launch nothing.",
    (
        VERSION_FIELD,
        Field("epoch", 16, EPOCH_BITS, "The packet runs only if this is the stream's epoch."),
        Field("subgraphs", 64, 8, "Number of descriptors; 0 is legal."),
        Field("descriptor_addr", 128, ADDRESS_BITS, "The first descriptor."),
    ),
)

ENGINE_FIELD = Field("engine", 16, 8, "The engine that runs the subgraph.")
CONTEXT_FIELD = Field("context", 24, 8, "Its context on that engine.")
WQE_INDEX_FIELD = Field("wqe_index", 64, INDEX_BITS, "On an error: the WQE at fault, from 0.")
SUBGRAPH_FIELD = Field("subgraph", 32, 8, "Position of its descriptor in the packet, from 0.")

FLAG_FIELDS = (
    Field("flagged_wqe_index", 256, INDEX_BITS, "With a flag: the first REDUCE that raised one."),
    Field("overflow", 296, 1, "In some REDUCE, finite floats gave a result out of range."),
    Field("invalid", 297, 1, "In some REDUCE, floats that were not NaN gave NaN, as inf - inf."),
)
"""Sticky flags, which are no error. Integers raise none."""

MAX_WATCHDOG_LOG2 = TIME_BITS - 1

DESCRIPTOR = Format(
    "descriptor",
    LINE_BITS,
    "One subgraph of a work packet, and where it runs.",
    (
        VERSION_FIELD,
        ENGINE_FIELD,
        CONTEXT_FIELD,
        Field("wqes", 64, INDEX_BITS, "Number of WQEs; 0 is legal."),
        Field(
            "watchdog_log2",
            96,
            6,
            f"0: no watchdog. n, up to {MAX_WATCHDOG_LOG2}: fail after between 2^n and 2^(n+1) "
            "cycles without an issue, a completion or NMC work.",
        ),
        Field("wqe_addr", 128, ADDRESS_BITS, "The first WQE."),
    ),
)

RECORD = Format(
    "record",
    LINE_BITS,
    "How a work packet ended. It is written after all of the packet's subgraphs have stopped. On "
    "an error, `engine`, `context`, `subgraph` and `wqe_index` describe the first one reported; "
    "otherwise they are 0.",
    (
        status_field(0, "OK, or the first error."),
        VERSION_FIELD,
        ENGINE_FIELD,
        CONTEXT_FIELD,
        SUBGRAPH_FIELD,
        Field("epoch", 48, EPOCH_BITS, "The stream's epoch after this packet."),
        WQE_INDEX_FIELD,
        Field("sequence", 96, SEQUENCE_BITS, "The packet's number in its stream."),
        Field("start_cycle", 128, TIME_BITS, "When the dispatcher began to read the packet."),
        Field("end_cycle", 192, TIME_BITS, "When its last subgraph had stopped."),
        FLAG_FIELDS[0],
        Field("flagged_subgraph", 288, 8, "With a flag: the lowest subgraph that raised one."),
        *FLAG_FIELDS[1:],
    ),
)
