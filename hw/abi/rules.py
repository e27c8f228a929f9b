"""What makes a WQE legal, as data.

The RTL decoder and the reference interpreter each evaluate this list in their own way. A WQE gets
the status of the first rule that it breaks. The *extent* of a WQE is the number of bytes at each
of its addresses: `length`, or `count` elements, or one 64-bit location.
"""

from dataclasses import dataclass
from enum import Enum

from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import NMC_OPCODES, RDMA_OPCODES, SEMAPHORE_OPCODES, Opcode


class Check(Enum):
    """The kinds of rule. Each value says what must hold."""

    NOT_BLANK = "at least one bit must be set"
    IS_VERSION = "must be this format's version"
    IS_CODE = "must be a value of its enumeration"
    IS_BUILT_TYPE = "must be an element type that is built in"
    RESERVED_ZERO = "reserved bits must be zero"
    IN_SUBGRAPH = "must be at most the WQE's own index"
    IS_QP = "must be less than the chip's number of QPs"
    ALIGNED = "must be a multiple of the size of one element or location"
    IN_MEMORY = "its extent must be empty, wholly in HBM or wholly in SRAM"
    NO_PARTIAL_OVERLAP = "must equal dst, or its extent must not overlap that of dst"
    SUITS_TYPE = "must be an operator that takes dtype"
    IS_SOURCE_COUNT = "must be from 2 to 16"
    IS_SCALE = "must be 0 unless op is SCALED_SUM, and fit in 32 bits unless dtype is FLOAT64"
    SEPARATES_SOURCES = "must be at least the extent if there are more than 2 sources"
    ALL_IN_MEMORY = "it and the later sources must be empty, all in HBM or all in SRAM"
    NONE_PARTLY_OVERLAPS = "it and each later source must equal dst or not overlap it"
    NOT_ZERO = "must not be 0"


@dataclass(frozen=True)
class Rule:
    status: Status
    check: Check
    field: str | None = None
    """The field that is checked, or None for the whole WQE."""
    opcodes: tuple[Opcode, ...] | None = None
    """Where the rule applies, or None for any 64 bytes."""


_REDUCE = (Opcode.REDUCE,)
_COPY = (Opcode.COPY,)

RULES = (
    Rule(Status.BLANK_WQE, Check.NOT_BLANK),
    Rule(Status.BAD_VERSION, Check.IS_VERSION, "version"),
    Rule(Status.BAD_OPCODE, Check.IS_CODE, "opcode"),
    Rule(Status.RESERVED_BITS, Check.RESERVED_ZERO),
    Rule(Status.BAD_WQE_SYNC, Check.IN_SUBGRAPH, "wqe_sync"),
    Rule(Status.BAD_QP, Check.IS_QP, "qp", RDMA_OPCODES),
    Rule(Status.BAD_DTYPE, Check.IS_BUILT_TYPE, "dtype", _REDUCE),
    Rule(Status.BAD_OP, Check.IS_CODE, "op", _REDUCE),
    Rule(Status.BAD_COMPARE, Check.IS_CODE, "compare", (Opcode.WAIT,)),
    Rule(Status.BAD_OP_FOR_DTYPE, Check.SUITS_TYPE, "op", _REDUCE),
    Rule(Status.BAD_SOURCES, Check.IS_SOURCE_COUNT, "sources", _REDUCE),
    Rule(Status.BAD_SCALE, Check.IS_SCALE, "scale", _REDUCE),
    Rule(Status.BAD_STRIDE, Check.SEPARATES_SOURCES, "stride", _REDUCE),
    Rule(Status.BAD_CYCLE_LIMIT, Check.NOT_ZERO, "cycle_limit", (Opcode.CALL,)),
    Rule(Status.DST_MISALIGNED, Check.ALIGNED, "dst", _REDUCE),
    Rule(Status.SRC_A_MISALIGNED, Check.ALIGNED, "src_a", _REDUCE),
    Rule(Status.SRC_B_MISALIGNED, Check.ALIGNED, "src_b", _REDUCE),
    Rule(Status.ADDR_MISALIGNED, Check.ALIGNED, "addr", SEMAPHORE_OPCODES),
    Rule(Status.STRIDE_MISALIGNED, Check.ALIGNED, "stride", _REDUCE),
    Rule(Status.LOCAL_ADDR_RANGE, Check.IN_MEMORY, "local_addr", RDMA_OPCODES),
    Rule(Status.DST_RANGE, Check.IN_MEMORY, "dst", NMC_OPCODES),
    Rule(Status.SRC_A_RANGE, Check.IN_MEMORY, "src_a", _REDUCE),
    Rule(Status.SRC_B_RANGE, Check.ALL_IN_MEMORY, "src_b", _REDUCE),
    Rule(Status.SRC_RANGE, Check.IN_MEMORY, "src", _COPY),
    Rule(Status.ADDR_RANGE, Check.IN_MEMORY, "addr", SEMAPHORE_OPCODES),
    Rule(Status.SRC_A_OVERLAP, Check.NO_PARTIAL_OVERLAP, "src_a", _REDUCE),
    Rule(Status.SRC_B_OVERLAP, Check.NONE_PARTLY_OVERLAPS, "src_b", _REDUCE),
    Rule(Status.SRC_OVERLAP, Check.NO_PARTIAL_OVERLAP, "src", _COPY),
)
