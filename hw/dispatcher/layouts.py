"""What the parts of the dispatcher pass to each other.

Every structure in memory is one aligned 64-byte line, so addresses here count lines.
"""

from amaranth import Cat, Const, Value
from amaranth.hdl import ShapeLike
from amaranth.lib import data
from amaranth.utils import exact_log2

from msgengine.hw.abi import posted
from msgengine.hw.abi.format import LINE_BYTES, Format
from msgengine.hw.abi.memory import ADDRESS_BITS
from msgengine.hw.abi.packet import DESCRIPTOR, FLAG_FIELDS, RECORD, SUBGRAPH_FIELD, WORK_PACKET
from msgengine.hw.lib.axi import PAGE_BYTES

OFFSET_BITS = exact_log2(LINE_BYTES)
LINE_ADDRESS_BITS = ADDRESS_BITS - OFFSET_BITS
PAGE_LINES = PAGE_BYTES // LINE_BYTES

_STATUS_BITS = RECORD["status"].width


def _fields(format: Format, *, without: tuple[str, ...] = ("version",)) -> dict[str, int]:
    return {field.name: field.width for field in format.fields if field.name not in without}


def byte_address(line: Value) -> Value:
    return Cat(Const(0, OFFSET_BITS), line)


BURST = data.StructLayout({"line": LINE_ADDRESS_BITS, "lines": range(PAGE_LINES + 1)})

CHECKED_PACKET = data.StructLayout({"status": _STATUS_BITS, **_fields(WORK_PACKET)})
CHECKED_DESCRIPTOR = data.StructLayout({"status": _STATUS_BITS, **_fields(DESCRIPTOR)})

REPORT = data.StructLayout(_fields(posted.DONE))
"""How a subgraph ended, or why it could not start."""

FLAG_NAMES = tuple(field.name for field in FLAG_FIELDS)
ERROR = data.StructLayout(_fields(posted.DONE, without=FLAG_NAMES))

PROGRESS = data.StructLayout(
    {
        "launching": 1,  # The stream has a good packet whose subgraphs have not all stopped.
        "failed": 1,
        "subgraph": SUBGRAPH_FIELD.width,  # Position of the next descriptor.
        "contexts": posted.DONE["context"].width,  # Bit n: it owns context n.
    }
)

RECORD_FIELDS = data.StructLayout(_fields(RECORD))
RECORD_WRITE = data.StructLayout({"line": LINE_ADDRESS_BITS, "record": RECORD_FIELDS})


def of_stream(streams: int, **members: ShapeLike) -> data.StructLayout:
    """`members`, and the number of the stream that they belong to."""
    return data.StructLayout({"stream": range(max(streams, 2)), **members})
