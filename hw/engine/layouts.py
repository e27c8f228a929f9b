"""What the engine's blocks pass to each other."""

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import data, enum, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from msgengine.hw.abi import posted
from msgengine.hw.abi.core import CORE_REPLY
from msgengine.hw.abi.memory import ADDRESS_BITS
from msgengine.hw.abi.wqe import (
    ELEMENT_BYTES,
    INDEX_BITS,
    SEMAPHORE_BYTES,
    SEMAPHORE_OPCODES,
    WQES,
    Opcode,
)
from msgengine.hw.config import Config
from msgengine.hw.lib.arbiter import index_bits
from msgengine.hw.lib.layout import overlay
from msgengine.hw.nmc.command import LENGTH_BITS

WQE = overlay(*WQES.values())
"""The fields of all opcodes. Those that a WQE's opcode lacks mean nothing."""

USED_WQE_BITS = posted.REQUEST["reply_to"].lsb

STATUS_BITS = posted.DONE["status"].width

FLAGS = data.StructLayout({"overflow": 1, "invalid": 1})


class Unit(enum.Enum, shape=3):
    """Who completes a WQE. Receives are told apart from sends for `rx_sync`."""

    NONE = 0
    SEND = 1
    RECV = 2
    NMC = 3
    SEMAPHORE = 4
    CORE = 5


def is_remote(unit: enum.EnumView) -> Value:
    return Value.cast(unit).matches(Unit.SEND, Unit.RECV)


FETCH_CONTROL = wiring.Signature({"run": Out(1), "release": Out(1), "exhausted": In(1)})
"""From a context to the fetcher. `release` frees one place in the prefetch store; `exhausted` says
that every WQE asked for has been released, and that no more will be asked for."""

TIMER = wiring.Signature({"armed": Out(1), "period_log2": Out(6), "tick": In(1)})
"""From a block to the `Timers`. While armed, `tick` comes once in every 2^period_log2 cycles."""

REPLY = data.StructLayout({"kind": posted.ADDRESS["kind"].width, "data": 8 * len(CORE_REPLY)})

REPLIES = wiring.Signature(
    {
        "open": In(1),
        "queue": In(posted.ADDRESS["queue"].width),
        "arrived": Out(1),
        "reply": Out(REPLY),
    }
)
"""From the inbox to the core, which takes a COMPLETION or a DONE for `queue` while it is `open`."""


class Layouts:
    """The layouts whose widths depend on the configuration."""

    def __init__(self, config: Config) -> None:
        context = index_bits(config.contexts)
        slot = exact_log2(config.window)
        struct = data.StructLayout

        self.tag = struct({"slot": slot, "context": context})
        self.route = struct({"qp": index_bits(config.qps_per_nic), "nic": index_bits(config.nics)})
        self.start = struct({"context": context, "addr": ADDRESS_BITS, "wqes": INDEX_BITS})
        self.fetched = struct({"context": context, "index": INDEX_BITS, "failed": 1, "wqe": WQE})
        decoded = {"context": context, "index": INDEX_BITS, "status": STATUS_BITS, "wqe": WQE}
        self.decoded = struct(decoded)
        self.routed = struct({**decoded, "route": self.route})
        self.control = struct(
            {
                "status": STATUS_BITS,
                "unit": Unit,
                "fence": 1,
                "rx_sync": 1,
                "sync": 1,
                "has_dependency": 1,
                "dependency": slot,
                "is_wait": 1,
                "no_watchdog": 1,
            }
        )
        """All that a context needs to know of a WQE to decide when it may issue."""
        self.issued = struct({"tag": self.tag, "route": self.route, "wqe": WQE})
        self.completion = struct(
            {"tag": self.tag, "unit": Unit, "status": STATUS_BITS, "flags": FLAGS}
        )


def steering_signature(config: Config) -> wiring.Signature:
    """From the core to a context, for sequencing by firmware. With all outputs low, it is off."""
    return wiring.Signature(
        {
            "by_firmware": Out(1),
            "unserved": Out(1),  # there is no firmware to do it
            "has_head": In(1),  # the next WQE is here, legal and not yet posted
            "head": In(Layouts(config).control),
            "post": Out(1),
            "ended": In(1),  # only `finish` holds the report back
            "finish": Out(1),
        }
    )


def element_bytes_log2(m: Module, wqe: data.View) -> Signal:
    """Size of what a WQE's addresses point to: an element, a 64-bit location or a byte."""
    size = Signal(2, name="element_bytes_log2")
    with m.If(wqe.opcode == Opcode.REDUCE):
        with m.Switch(wqe.dtype):
            for dtype, size_bytes in ELEMENT_BYTES.items():
                with m.Case(dtype):
                    m.d.comb += size.eq(exact_log2(size_bytes))
    with m.Elif(wqe.opcode.matches(*SEMAPHORE_OPCODES)):
        m.d.comb += size.eq(exact_log2(SEMAPHORE_BYTES))
    return size


def extent_bytes(m: Module, wqe: data.View, element_log2: Value) -> Signal:
    """Bytes at each of a WQE's addresses."""
    extent = Signal(LENGTH_BITS, name="extent")
    with m.If(wqe.opcode.matches(*SEMAPHORE_OPCODES)):
        m.d.comb += extent.eq(SEMAPHORE_BYTES)
    with m.Else():
        # `length` is in the same bits as `count`.
        m.d.comb += extent.eq(wqe["count"] << element_log2)
    return extent


def index_of_slot(slot: Value, issued: Value) -> Value:
    """Index of the latest WQE in a window slot, when `issued` WQEs have issued."""
    lap, next_slot = issued[len(slot) :], issued[: len(slot)]
    return Cat(slot, (lap - (slot >= next_slot))[: len(lap)])
