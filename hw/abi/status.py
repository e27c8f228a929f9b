"""Status codes, shared by completions, subgraphs and work packets."""

from msgengine.hw.abi.format import Code, Field


class Status(Code):
    OK = 0x00, "Success."

    # From the decoder: one for each rule in `rules`.
    BLANK_WQE = 0x01, "The WQE is all zeros."
    BAD_VERSION = 0x02, "The WQE has another format version."
    BAD_OPCODE = 0x03, "The opcode is unknown."
    RESERVED_BITS = 0x04, "A reserved bit is set."
    BAD_WQE_SYNC = 0x05, "wqe_sync points before the subgraph's first WQE."
    BAD_QP = 0x06, "The QP number is beyond the chip's QPs."
    BAD_DTYPE = 0x07, "The element type is unknown or not built in."
    BAD_OP = 0x08, "The operator is unknown."
    BAD_COMPARE = 0x09, "The comparison is unknown."
    BAD_OP_FOR_DTYPE = 0x0A, "The operator does not take this element type."
    BAD_SOURCES = 0x0B, "The number of sources is not 2 to 16."
    BAD_SCALE = 0x0C, "scale is set without SCALED_SUM, or is wider than a binary32 should be."
    BAD_STRIDE = 0x0D, "The sources after the first overlap each other."
    BAD_CYCLE_LIMIT = 0x0E, "cycle_limit is 0."
    DST_MISALIGNED = 0x10, "dst is not a multiple of the element size."
    SRC_A_MISALIGNED = 0x11, "src_a is not a multiple of the element size."
    SRC_B_MISALIGNED = 0x12, "src_b is not a multiple of the element size."
    ADDR_MISALIGNED = 0x13, "addr is not a multiple of 8."
    STRIDE_MISALIGNED = 0x14, "stride is not a multiple of the element size."
    LOCAL_ADDR_RANGE = 0x20, "The local buffer is not wholly in HBM or wholly in SRAM."
    DST_RANGE = 0x21, "The result is not wholly in HBM or wholly in SRAM."
    SRC_A_RANGE = 0x22, "The first source is not wholly in HBM or wholly in SRAM."
    SRC_B_RANGE = 0x23, "The sources after the first are not wholly in HBM or wholly in SRAM."
    SRC_RANGE = 0x24, "The source is not wholly in HBM or wholly in SRAM."
    ADDR_RANGE = 0x25, "The location is in neither HBM nor SRAM."
    SRC_A_OVERLAP = 0x30, "The result partly overlaps the first source."
    SRC_B_OVERLAP = 0x31, "The result partly overlaps a source after the first."
    SRC_OVERLAP = 0x32, "The result partly overlaps the source."

    # From the rest of the engine.
    FETCH_ERROR = 0x40, "Memory answered the read of this WQE with an error."
    QP_UNMAPPED = 0x41, "The router's table has no entry for the QP."
    READ_ERROR = 0x42, "Memory answered a read with an error."
    WRITE_ERROR = 0x43, "Memory answered a write with an error."
    ATOMIC_UNSUPPORTED = 0x44, "Memory does not support exclusive access at this location."
    WATCHDOG = 0x45, "The subgraph made no progress for a whole watchdog period."
    ABORTED = 0x46, "Stopped because of an error elsewhere in its packet or stream."

    # From the core and its routines.
    NO_FIRMWARE = 0x50, "The engine's core has no firmware, or an image that does not start."
    UNKNOWN_ROUTINE = 0x51, "The firmware has no routine with this number."
    ROUTINE_TRAP = 0x52, "The routine ran an illegal instruction, or used a bad address."
    ROUTINE_TIMEOUT = 0x53, "The routine did not return within its cycle_limit."
    ROUTINE_FAILED = 0x54, "The routine failed for a reason of its own."
    BAD_ARGUMENT = 0x55, "The routine cannot use one of its arguments."
    COUNT_RANGE = 0x56, "The routine read a count that goes beyond its buffer."

    # From the doorbell unit and the transport.
    FLUSHED = 0x60, "The QP was closed before the request completed."
    QP_CLOSED = 0x61, "The QP was never connected, or has failed and not been recovered."
    LOCAL_ACCESS = 0x62, "lkey is unknown, or its region does not hold the local buffer."
    REMOTE_ACCESS = 0x63, "rkey is unknown, or its region does not allow this write."
    LOCAL_LENGTH = 0x64, "The message is longer than this RECV's buffer."
    REMOTE_LENGTH = 0x65, "The message is longer than the peer's RECV buffer."
    REMOTE_FAILED = 0x66, "The peer's end of the QP is closed, or its RECV was at fault."
    RETRY_EXCEEDED = 0x67, "The peer did not answer, however often the NIC tried."
    REMOTE_MEMORY = 0x68, "The peer's memory answered the write of this message with an error."

    # From the driver, for a packet that left no record.
    RECORD_LOST = 0x69, "The packet has ended, but memory refused its record."
    CHIP_RESET = 0x6A, "The chip was reset before the packet had ended."
    RANK_DEAD = 0x6B, "The chip is dead."

    # From the dispatcher.
    PACKET_FETCH_ERROR = 0x80, "Memory answered the read of a packet or descriptor with an error."
    BAD_PACKET = 0x81, "The work packet has another version, a reserved bit or a bad address."
    BAD_DESCRIPTOR = 0x82, "The descriptor has another version, a reserved bit or a bad value."
    BAD_ENGINE = 0x83, "The descriptor names an engine that the chip does not have."
    BAD_CONTEXT = 0x84, "The descriptor's context is not its stream's, or is named twice."


def status_field(lsb: int, description: str) -> Field:
    return Field("status", lsb, 8, description, Status)
