"""Work-queue entries: one 64-byte format per opcode.

Every field is naturally aligned, and fields with the same role sit at the same place in every
opcode. The last 64-bit word stays reserved in memory: the router puts a reply address there.
"""

from msgengine.hw.abi.format import LINE_BITS, Code, Field, Format
from msgengine.hw.abi.memory import ADDRESS_BITS

INDEX_BITS = 24
"""Width of a WQE's position in its subgraph."""


class Opcode(Code):
    NOP = 0x01, "Do nothing but its flow control."
    SEND = 0x10, "Send a message into the peer's oldest RECV."
    RECV = 0x11, "Offer a buffer to the QP's next SEND or WRITE_IMM."
    WRITE = 0x12, "Write to the peer's memory."
    WRITE_IMM = 0x13, "Write to the peer's memory, then complete its oldest RECV."
    REDUCE = 0x20, "Combine arrays in order on the NMC, and round each element once."
    COPY = 0x21, "Copy bytes on the NMC."
    SET = 0x30, "Store to, or atomically add to, a 64-bit location."
    WAIT = 0x31, "Hold this subgraph until a comparison on a 64-bit location is true."
    CALL = 0x40, "Run a firmware routine on the engine's RISC-V core."


RDMA_OPCODES = (Opcode.SEND, Opcode.RECV, Opcode.WRITE, Opcode.WRITE_IMM)
NMC_OPCODES = (Opcode.REDUCE, Opcode.COPY)
SEMAPHORE_OPCODES = (Opcode.SET, Opcode.WAIT)


class DataType(Code):
    FLOAT32 = 1, "IEEE 754 binary32."
    BFLOAT16 = 2, "The upper half of a binary32: 8 exponent bits, 7 fraction bits."
    FLOAT16 = 3, "IEEE 754 binary16."
    INT32 = 4, "32-bit two's complement."
    FLOAT64 = 5, "IEEE 754 binary64."
    FLOAT8_E4M3FN = 6, "4 exponent and 3 fraction bits, with no infinity: overflow gives NaN."
    FLOAT8_E5M2 = 7, "The upper half of a binary16: 5 exponent bits, 2 fraction bits."
    INT8 = 8, "8-bit two's complement."
    UINT8 = 9, "8-bit unsigned."
    UINT32 = 10, "32-bit unsigned."
    INT64 = 11, "64-bit two's complement."
    UINT64 = 12, "64-bit unsigned."


ELEMENT_BYTES = {
    DataType.FLOAT32: 4,
    DataType.BFLOAT16: 2,
    DataType.FLOAT16: 2,
    DataType.INT32: 4,
    DataType.FLOAT64: 8,
    DataType.FLOAT8_E4M3FN: 1,
    DataType.FLOAT8_E5M2: 1,
    DataType.INT8: 1,
    DataType.UINT8: 1,
    DataType.UINT32: 4,
    DataType.INT64: 8,
    DataType.UINT64: 8,
}

FLOAT_TYPES = tuple(dtype for dtype in DataType if "FLOAT" in dtype.name)
INTEGER_TYPES = tuple(dtype for dtype in DataType if dtype not in FLOAT_TYPES)

SOURCES = range(2, 17)
"""How many arrays one REDUCE may combine."""

SEMAPHORE_BYTES = 8

CALL_ARGUMENTS = 5


class Operator(Code):
    SUM = 1, "Sum. Integers wrap."
    MIN = 2, "Least. A NaN wins, and -0 is less than +0."
    MAX = 3, "Greatest. A NaN wins, and +0 is greater than -0."
    PROD = 4, "Product. Integers wrap."
    AND = 5, "Bitwise and, of integers."
    OR = 6, "Bitwise or, of integers."
    XOR = 7, "Bitwise exclusive or, of integers."
    SCALED_SUM = 8, "Sum of floats that are each first multiplied by `scale`."


OPERAND_TYPES = {
    **dict.fromkeys((Operator.SUM, Operator.MIN, Operator.MAX, Operator.PROD), tuple(DataType)),
    **dict.fromkeys((Operator.AND, Operator.OR, Operator.XOR), INTEGER_TYPES),
    Operator.SCALED_SUM: FLOAT_TYPES,
}
"""The element types that each operator takes."""


class Compare(Code):
    EQ = 1, "location == value"
    NE = 2, "location != value"
    LT = 3, "location < value"
    LE = 4, "location <= value"
    GT = 5, "location > value"
    GE = 6, "location >= value"


VERSION_FIELD = Field("version", 8, 8, "Format version.")

HEADER = Format(
    "header",
    LINE_BITS,
    "The fields that every WQE starts with. The four flow-control fields combine.",
    (
        Field("opcode", 0, 8, "What to do.", Opcode),
        VERSION_FIELD,
        Field("fence", 16, 1, "Later WQEs wait until this one is complete."),
        Field("rx_sync", 17, 1, "Wait until every earlier RECV is complete."),
        Field("sync", 18, 1, "Wait until every earlier WQE is complete."),
        Field("wqe_sync", 32, 16, "Wait until the WQE this many places back is complete; 0: none."),
    ),
)


def _address(name: str, word: int, description: str) -> Field:
    return Field(name, 64 * word, ADDRESS_BITS, description)


_LENGTH = Field("length", 64, 32, "Bytes; 0 is legal.")
_LOCAL = (
    _LENGTH,
    Field("qp", 96, 16, "Chip-wide QP number, which the router maps to a NIC."),
    _address("local_addr", 2, "First byte of the local buffer."),
    Field("lkey", 256, 32, "Key of the local region that holds the buffer."),
)
_REMOTE = (
    _address("remote_addr", 3, "First byte to write in the peer's memory."),
    Field("rkey", 288, 32, "Key of the peer's region that holds those bytes."),
)
_DST = _address("dst", 2, "First byte of the result. It may equal a source.")
_LOCATION = _address("addr", 2, "The 64-bit location.")

_BODIES: dict[Opcode, tuple[Field, ...]] = {
    Opcode.NOP: (),
    Opcode.SEND: _LOCAL,
    Opcode.RECV: _LOCAL,
    Opcode.WRITE: (*_LOCAL, *_REMOTE),
    Opcode.WRITE_IMM: (
        *_LOCAL,
        *_REMOTE,
        Field("imm", 320, 32, "Value for the completion of the peer's RECV."),
    ),
    Opcode.REDUCE: (
        Field("count", 64, 32, "Elements; 0 is legal."),
        Field("dtype", 96, 8, "Element type of the sources and the result.", DataType),
        Field("op", 104, 8, "Operator.", Operator),
        Field("sources", 112, 8, f"Number of sources, {SOURCES[0]} to {SOURCES[-1]}."),
        _DST,
        _address("src_a", 3, "First byte of the first source."),
        _address("src_b", 4, "First byte of the second source."),
        _address("stride", 5, "Bytes from the second source to the third, and so on."),
        Field("scale", 384, 64, "For SCALED_SUM: a binary64 if dtype is FLOAT64, else a binary32."),
    ),
    Opcode.COPY: (_LENGTH, _DST, _address("src", 3, "First byte of the source.")),
    Opcode.SET: (
        Field("add", 104, 1, "Add the value, wrapping, instead of storing it."),
        _LOCATION,
        Field("value", 192, 64, "What to store or add."),
    ),
    Opcode.WAIT: (
        Field("compare", 96, 8, "Unsigned comparison that ends the wait.", Compare),
        Field("subtract", 104, 1, "On success, atomically subtract the value, wrapping."),
        Field("no_watchdog", 105, 1, "Stop the watchdog while this WAIT holds the subgraph."),
        _LOCATION,
        Field("value", 192, 64, "What to compare with."),
    ),
    Opcode.CALL: (
        Field("cycle_limit", 64, 32, "The routine fails if it runs for more cycles than this."),
        Field("routine", 96, 16, "The routine's number."),
        *(Field(f"arg{n}", 128 + 64 * n, 64, "An argument.") for n in range(CALL_ARGUMENTS)),
    ),
}

WQES = {
    opcode: Format(
        opcode.name,
        LINE_BITS,
        opcode.description,
        tuple(sorted((*HEADER.fields, *body), key=lambda field: field.lsb)),
    )
    for opcode, body in _BODIES.items()
}
"""The whole format of each opcode, header included."""
