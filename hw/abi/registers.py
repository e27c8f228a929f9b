"""Register maps of the three tops.

Registers are 64 bits wide, on an AXI4-Lite port of that width. An unknown address, a partial write
or the wrong direction gets SLVERR and changes nothing. Counters start at reset and wrap.
"""

from dataclasses import dataclass
from enum import Enum

from msgengine.hw.abi.format import TIME_BITS, Code, Field, Format
from msgengine.hw.abi.memory import ADDRESS_BITS
from msgengine.hw.abi.packet import EPOCH_BITS, SEQUENCE_BITS
from msgengine.hw.abi.posted import Target
from msgengine.hw.abi.status import status_field
from msgengine.hw.abi.wqe import INDEX_BITS

REGISTER_BYTES = 8
REGISTER_ADDRESS_BITS = 20
MAGIC = int.from_bytes(b"MSGE", "little")


class Access(Enum):
    READ = "read-only"
    READ_WRITE = "read-write"
    WRITE = "write-only"


@dataclass(frozen=True, eq=False)
class Register:
    offset: int
    format: Format
    access: Access = Access.READ
    per: str | None = None
    """For an array of consecutive registers: what there is one for."""
    reset: int = 0

    @property
    def name(self) -> str:
        return self.format.name

    def address(self, index: int = 0) -> int:
        return self.offset + index * REGISTER_BYTES


def _format(name: str, description: str, *fields: Field) -> Format:
    return Format(name, 8 * REGISTER_BYTES, description, fields)


def _number(name: str, description: str, width: int = TIME_BITS) -> Format:
    return _format(name, description, Field("value", 0, width, description))


IDENTITY = Register(
    0x000,
    _format(
        "identity",
        "What this block is.",
        Field("magic", 0, 32, "The bytes 'MSGE'."),
        Field("version", 32, 8, "The format version that it reads."),
        Field("block", 40, 4, "The kind of block.", Target),
    ),
)


class ContextState(Code):
    IDLE = 0, "No subgraph."
    RUNNING = 1, "Issuing WQEs, or waiting for the last to complete."
    FLUSHING = 2, "Stopped by an error; flushing the QPs that hold its requests."
    DRAINING = 3, "Stopped by an error; waiting for what is in flight."
    REPORTING = 4, "Waiting to post DONE."


class Stall(Code):
    NONE = 0, "Not stalled."
    FETCH = 1, "The next WQE has not been fetched and decoded yet."
    WAIT = 2, "A WAIT holds the subgraph."
    FENCE = 3, "An earlier WQE with fence is not complete."
    WQE_SYNC = 4, "The WQE that wqe_sync names is not complete."
    RX_SYNC = 5, "rx_sync is set, and an earlier RECV is not complete."
    SYNC = 6, "sync is set, and an earlier WQE is not complete."
    WINDOW = 7, "The WQE one window earlier is not complete."
    UNIT = 8, "The next WQE's unit has no room."
    TAIL = 9, "Every WQE has issued, and some are not complete."
    FIRMWARE = 10, "Firmware sequences, and has not posted the next WQE yet."


class CoreState(Code):
    OFF = 0, "No firmware has been loaded."
    LOADING = 1, "Copying the image into the context SRAM."
    STARTING = 2, "Running the image's start-up code."
    READY = 3, "Asleep, or sequencing."
    CALLED = 4, "Running a routine."
    ENDING = 5, "Waiting for a routine's last accesses to memory."
    FAILED = 6, "The image cannot be read, is not an image, or failed outside any routine."


class EngineRegisters:
    IDENTITY = IDENTITY
    FEATURES = Register(
        0x008,
        _format(
            "features",
            "What is built in.",
            Field("data_types", 0, 32, "Bit n: the element type with value n."),
            Field("operators", 32, 16, "Bit n: the operator with value n."),
            Field("contexts", 48, 8, "Subgraphs that run at once."),
            Field("window", 56, 8, "WQEs in flight per context."),
        ),
    )
    ROUTE_COUNT = Register(
        0x010,
        _number(
            "route_count",
            "QP numbers from this one up are unmapped. The table is undefined after reset, so "
            "write every row below a new count first.",
            16,
        ),
        Access.READ_WRITE,
    )
    POLL_LIMIT = Register(
        0x018,
        _number("poll_limit", "A WAIT backs off to one read in 2^value cycles at most.", 4),
        Access.READ_WRITE,
        reset=12,
    )
    DROPPED = Register(
        0x020,
        _number("dropped", "Posted writes ignored: a launch of a busy context, or nonsense."),
    )
    CLASSIC = Register(
        0x028,
        _format(
            "classic",
            "The classic doorbell. Write it only while the engine is idle. A request's ring entry "
            "is line (engine x contexts + context) x window + slot.",
            Field("addr", 0, ADDRESS_BITS, "The chip's rings. The low 6 bits are ignored."),
            Field("enable", 56, 1, "Store each request in its entry, and post only an INDEX."),
        ),
        Access.READ_WRITE,
    )
    FIRMWARE = Register(
        0x030,
        _format(
            "firmware",
            "Start the core on an image, once it has no work. The image must stay in memory.",
            Field("addr", 0, ADDRESS_BITS, "The image. The low 6 bits are ignored."),
            Field("lines", 40, 12, "Its size, in units of 64 bytes."),
        ),
        Access.WRITE,
    )
    SEQUENCER = Register(
        0x038,
        _format(
            "sequencer",
            "1: firmware checks the flow-control fields. Write it only while the engine is idle.",
            Field("firmware", 0, 1, "Firmware sequences."),
        ),
        Access.READ_WRITE,
    )
    CORE_STATUS = Register(
        0x040,
        _format(
            "core_status",
            "Where the core is.",
            Field("state", 0, 4, "What it is doing.", CoreState),
            Field("trap_addr", 32, 32, "Of the latest trap: the instruction, or the bad address."),
        ),
    )
    SUBGRAPHS = Register(0x100, _number("subgraphs", "Subgraphs ended."))
    ERRORS = Register(0x108, _number("errors", "Subgraphs ended with an error."))
    WQES = Register(0x110, _number("wqes", "WQEs issued."))
    NMC_BYTES = Register(0x118, _number("nmc_bytes", "Result bytes of issued REDUCEs and COPYs."))
    SENT_BYTES = Register(0x120, _number("sent_bytes", "Bytes of completed sends and writes."))
    RECEIVED_BYTES = Register(0x128, _number("received_bytes", "Bytes of completed RECVs."))
    BUSY_CYCLES = Register(0x130, _number("busy_cycles", "Cycles with a subgraph in any context."))
    NMC_CYCLES = Register(0x138, _number("nmc_cycles", "Cycles with a WQE in the NMC."))
    CORE_CYCLES = Register(0x140, _number("core_cycles", "Cycles in which the core was awake."))
    STALL_CYCLES = Register(
        0x200,
        _number(
            "stall_cycles",
            "Cycles in which at least one context had this stall cause. NONE counts the cycles in "
            "which a WQE issued.",
        ),
        per="stall cause",
    )
    CONTEXT_STATUS = Register(
        0x400,
        _format(
            "context_status",
            "Where a context is. After an error, all but `state` stay as they were when it "
            "stopped, until the next launch.",
            Field("state", 0, 4, "What it is doing.", ContextState),
            Field("stall", 4, 4, "Why its next WQE does not issue.", Stall),
            status_field(8, "OK, or why it stopped."),
            Field("issued", 32, INDEX_BITS, "WQEs issued, and so the index of the next."),
        ),
        per="context",
    )
    CONTEXT_PENDING = Register(
        0x500,
        _number(
            "context_pending",
            "Bit n: the issued WQE whose index is n modulo the window is not complete. It is "
            "kept after an error, like context_status.",
            64,
        ),
        per="context",
    )
    CONTEXT_BASE = Register(
        0x600,
        _number("context_base", "Address of the latest subgraph's first WQE.", ADDRESS_BITS),
        per="context",
    )
    ROUTE = Register(
        0x20000,
        _format(
            "route",
            "Where a chip-wide QP number leads. It is read when a WQE is fetched, so change a row "
            "only between the packets that use it.",
            Field("qp", 0, 16, "The QP's number on its NIC."),
            Field("nic", 16, 8, "The NIC."),
            Field("valid", 24, 1, "The row is in use. A NIC or QP out of range counts as not."),
        ),
        Access.WRITE,
        per="chip-wide QP",
    )


class DoorbellRegisters:
    IDENTITY = IDENTITY
    FEATURES = Register(
        0x008,
        _format(
            "features",
            "What is built in.",
            Field("entries", 0, 32, "Requests that the store holds."),
            Field("qps", 32, 16, "QPs that share it."),
        ),
    )
    DROPPED = Register(
        0x020, _number("dropped", "Posted writes and link commands ignored as nonsense.")
    )
    OCCUPANCY = Register(0x028, _number("occupancy", "Entries in use.", 32))
    PEAK_OCCUPANCY = Register(0x030, _number("peak_occupancy", "Most entries ever in use.", 32))
    RINGS = Register(
        0x038,
        _number(
            "rings", "Where INDEX writes count from. The low 6 bits are ignored.", ADDRESS_BITS
        ),
        Access.READ_WRITE,
    )
    REQUESTS = Register(0x100, _number("requests", "Requests written."))
    COMPLETIONS = Register(0x108, _number("completions", "Completions posted."))
    ERRORS = Register(0x110, _number("errors", "Completions with an error."))
    SENT_BYTES = Register(0x118, _number("sent_bytes", "Bytes of completed sends and writes."))
    RECEIVED_BYTES = Register(0x120, _number("received_bytes", "Bytes of completed RECVs."))
    NO_RECV = Register(0x128, _number("no_recv", "NO_RECV answers."))
    BUSY_CYCLES = Register(0x130, _number("busy_cycles", "Cycles with an entry in use."))
    FULL_CYCLES = Register(0x138, _number("full_cycles", "Cycles with every entry in use."))
    MEMORY_READS = Register(0x140, _number("memory_reads", "Reads on the unit's memory port."))


MAX_RING_LOG2 = 15


class DispatcherRegisters:
    IDENTITY = IDENTITY
    FEATURES = Register(
        0x008,
        _format(
            "features",
            "What is built in.",
            Field("streams", 0, 8, "Streams."),
            Field("engines", 8, 8, "Engines on this chip."),
        ),
    )
    DROPPED = Register(0x020, _number("dropped", "Posted writes ignored as nonsense."))
    PACKETS = Register(0x100, _number("packets", "Packets retired."))
    ERRORS = Register(0x108, _number("errors", "Packets retired with an error."))
    LAUNCHES = Register(0x110, _number("launches", "Subgraphs launched."))
    BUSY_CYCLES = Register(0x130, _number("busy_cycles", "Cycles with a packet not yet retired."))
    STREAM_RING = Register(
        0x400,
        _format(
            "stream_ring",
            "A stream's packet ring. Like all set-up, write it only while the stream is idle.",
            Field("addr", 0, ADDRESS_BITS, "First slot. The low 6 bits are ignored."),
            Field("slots_log2", 40, 4, "The ring has 2^slots_log2 slots, and all may be in use."),
            Field("contexts", 48, 8, "Bit n: the stream owns context n of every engine."),
            Field("enable", 56, 1, "SUBMIT writes are accepted."),
        ),
        Access.READ_WRITE,
        per="stream",
    )
    STREAM_RECORDS = Register(
        0x500,
        _number("stream_records", "Its record ring. The low 6 bits are ignored.", ADDRESS_BITS),
        Access.READ_WRITE,
        per="stream",
    )
    STREAM_START = Register(
        0x600,
        _format(
            "stream_start",
            "Restart an idle stream, empty.",
            Field("sequence", 0, SEQUENCE_BITS, "Number of its next packet."),
            Field("epoch", 32, EPOCH_BITS, "Its epoch."),
        ),
        Access.WRITE,
        per="stream",
    )
    STREAM_STATUS = Register(
        0x700,
        _format(
            "stream_status",
            "Where a stream is.",
            Field("head", 0, SEQUENCE_BITS, "Number of the oldest packet not yet retired."),
            Field("epoch", 32, EPOCH_BITS, "Its epoch."),
            Field("running", 48, 8, "Subgraphs launched and not yet done."),
            Field("active", 56, 1, "A packet is not yet retired."),
        ),
        per="stream",
    )


def registers_of(block: type) -> list[Register]:
    """The registers of one of the three maps above, by offset."""
    found = [value for value in vars(block).values() if isinstance(value, Register)]
    return sorted(found, key=lambda register: register.offset)
