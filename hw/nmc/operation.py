"""What the lanes are told to do, and how many steps each kind of command takes."""

from amaranth import Mux, Value
from amaranth.lib import data, enum

from msgengine.hw.abi.wqe import ELEMENT_BYTES, FLOAT_TYPES, DataType, Operator

DTYPE_BITS = max(DataType).bit_length()
OP_BITS = max(Operator).bit_length()
SCALE_BITS = 64

UNTYPED = 0
"""In place of an element type: the bytes of a copy."""
PASS = 0
"""In place of an operator: the result is the first operand."""

WORD_BYTES = 4
WORD_FLOATS = tuple(dtype for dtype in FLOAT_TYPES if ELEMENT_BYTES[dtype] <= WORD_BYTES)
"""The types that are accumulated in binary32."""


class Route(enum.IntEnum, shape=2):
    """What a step goes through on its way to a lane's tail."""

    DIRECT = 0
    HEAD = 1
    PRODUCT = 2


OPERATION = data.StructLayout({"route": Route, "dtype": DTYPE_BITS, "op": OP_BITS, "parts_log2": 2})
"""A command's arithmetic. A beat with more elements than there are lanes is cut into parts."""

CONTROL = data.StructLayout(
    {
        "valid": 1,
        "route": Route,
        "dtype": DTYPE_BITS,
        "head_op": OP_BITS,
        "tail_op": OP_BITS,
        "scaled": 1,
        "skip": range(WORD_BYTES),
    }
)
"""One step, as the lanes see it. `skip` counts the bytes of each word above the part's element."""

FLAGS = data.StructLayout({"overflow": 1, "invalid": 1})


def sized(types: tuple[DataType, ...], *sizes: int) -> tuple[DataType, ...]:
    """Those of `types` whose elements have one of `sizes`, in bytes."""
    return tuple(dtype for dtype in types if ELEMENT_BYTES[dtype] in sizes)


def parts_log2(dtype: Value, multiplies: Value) -> Value:
    """Each word has two binary32 adders and one multiplier. Other types have a lane an element."""
    bytes_, halves = (dtype.matches(*sized(WORD_FLOATS, size)) for size in (1, 2))
    return Mux(bytes_, 1 + multiplies, halves & multiplies)


def skipped_bytes(dtype: Value, later_parts: Value) -> Value:
    """A word's parts run from its lowest element to its highest."""
    return Mux(dtype.matches(*sized(WORD_FLOATS, 2)), later_parts << 1, later_parts)
