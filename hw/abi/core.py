"""What firmware sees: the memory map and the registers of an engine's RISC-V core.

The core is RV32IM. An access outside its map is a trap. Register n is the 32-bit word at
`CORE_REGISTERS` + 4 n, and takes only whole words. Those marked *per context* have a copy for each
context, `CORE_CONTEXT_STRIDE` bytes apart.

An image starts with a `core_image` header. It is copied to `CORE_IMAGE` and entered after the
header, when the `firmware` register is written and again after each trap or timeout.
"""

from msgengine.hw.abi.format import Code, Field, Format
from msgengine.hw.abi.status import status_field
from msgengine.hw.abi.wqe import VERSION_FIELD

CORE_WORD_BYTES = 4
CORE_CONTEXT_STRIDE = 128

CORE_SRAM = range(0x4_0000, 0x8_0000)
CORE_KEPT = range(CORE_SRAM.stop - 0x800, CORE_SRAM.stop)
CORE_IMAGE = range(CORE_SRAM.start + 0x4000, CORE_KEPT.start)
CORE_REGISTERS = range(0xFFFF_F800, 0xFFFF_FC00)
CORE_CALL = range(0xFFFF_FC00, 0xFFFF_FC40)
CORE_REPLY = range(0xFFFF_FC40, 0xFFFF_FC50)

CORE_MAP = {
    "CORE_SRAM": (CORE_SRAM, "The context SRAM. The stack is at its start, so an overflow traps."),
    "CORE_IMAGE": (CORE_IMAGE, "The part of it that an image and its variables may fill."),
    "CORE_KEPT": (CORE_KEPT, "Its end, for the sequencer's state. A routine's store here traps."),
    "CORE_REGISTERS": (CORE_REGISTERS, "The registers, all in reach of x0 plus an offset."),
    "CORE_CALL": (CORE_CALL, "The running CALL's WQE. Read-only."),
    "CORE_REPLY": (CORE_REPLY, "The first bytes of the oldest reply. Read-only."),
}

CORE_QUEUES = range(0x8000, 0x1_0000)
"""The `queue` numbers under which posted writes reach an engine's core. Each CALL has the next."""

FIRST_USER_ROUTINE = 0x100
"""Routine numbers below this one are kept for the shipped firmware."""


class Routine(Code):
    ECHO = 0, "Store arg1 to arg4 in the 32 bytes at arg0, which is a multiple of 4."
    CHECK_COUNTS = 1, "Write this rank's own verdict into a count table."
    PATCH_LANE = 2, "If that is FITS, set the addresses and lengths of lane arg2's WQEs, at arg3."
    JUDGE_COUNTS = (
        3,
        "Fail unless all are FITS: COUNT_RANGE if its own is greatest, else ABORTED.",
    )


class CoreRegister(Code):
    SLEEP = 0, "Read: stop the clock until a CALL starts, which gives 0, or there is a core_event."
    EVENT = 1, "Read: take a core_event, or 0. While one waits, external interrupt 0 is raised."
    RETURN = 2, "Write a status: end the CALL, as soon as its writes to memory have landed."
    TRAP = 3, "Write where a trap was: fail the CALL, restart. Read: 1 if this start is a restart."
    MEMORY_LOW = 4, "Write: bits 31:0 of a transfer's address in the chip's memory."
    MEMORY_HIGH = 5, "Write: the bits above those."
    LOCAL = 6, "Write: a transfer's address in the context SRAM."
    READ = 7, "Write a number of bytes: copy them from memory, after all earlier writes."
    WRITE = 8, "Write a number of bytes: copy them to memory. Transfers are of aligned words."
    TRANSFER = 9, "Read: a core_transfer."
    MESSAGE = 10, "Write: the next of the 16 words of a posted write."
    SEND = 11, "Write an address: post those words to it."
    REPLY_TO = 12, "Read: the address, with kind 0, that takes replies until this CALL ends."
    REPLY = 13, "Read: the kind of the oldest reply, or 0. Write: discard it. One window fits."
    ROUTE = 14, "Write a chip-wide QP number. Read: its doorbell's address with kind 0, or 0."
    HEAD = 15, "Per context. Read: a core_head."
    POST = 16, "Per context. Write: issue the next WQE once its unit has room."
    WAKE = 17, "Per context. Write: ask for one core_event when there is a next WQE."
    FINISH = 18, "Per context. Write, after `ended`: post DONE, and WAKE for the next subgraph."
    LAST_SLOT = 19, "Read: the number of slots in a window, less 1."


IMAGE = Format(
    "core_image",
    128,
    "The start of a firmware image. The engine starts none with another version or magic.",
    (
        VERSION_FIELD,
        Field("magic", 32, 32, "The bytes 'MSGE'."),
        Field("routines", 64, 32, "Where its routines are listed, as number and address."),
        Field("routines_end", 96, 32, "Where that list ends."),
    ),
)

# The core shifts one bit a cycle, so these fields lie where a mask alone makes an offset of them.
CORE_EVENT = Format(
    "core_event",
    32,
    "What firmware that sequences is told. One of the three flags is set.",
    (
        Field("slot", 0, 6, "With `completed`: the WQE's index modulo the window."),
        Field("context", 7, 3, "The context."),
        Field("completed", 10, 1, "A WQE is complete."),
        Field("woken", 11, 1, "The next WQE is here, as WAKE asked."),
        Field("ended", 31, 1, "The subgraph has ended, or failed, and has nothing in flight."),
    ),
)

HEAD = Format(
    "core_head",
    32,
    "The flow control of a context's next WQE, or 0 while there is none to post.",
    (
        Field("dependency", 0, 6, "With `has_dependency`: the slot that wqe_sync names."),
        Field("has_dependency", 6, 1, "wqe_sync names a WQE less than a window back."),
        Field("fence", 7, 1, "It has fence, or is a WAIT."),
        Field("rx_sync", 8, 1, "It has rx_sync."),
        Field("sync", 9, 1, "It has sync."),
        Field("is_recv", 10, 1, "It is a RECV."),
        Field("is_nop", 30, 1, "It is a NOP, which completes as it issues, with no event."),
        Field("valid", 31, 1, "There is such a WQE, and it is legal."),
    ),
)

TRANSFER = Format(
    "core_transfer",
    32,
    "How this CALL's transfers stand.",
    (
        status_field(0, "OK, or the first error that memory answered with. It fails the CALL."),
        Field("unfinished", 30, 1, "Some transfer has not ended, or a write has not landed."),
        Field("busy", 31, 1, "The latest one still uses the context SRAM. Start no other."),
    ),
)
