"""Python's end of the kernel."""

import ctypes
import itertools
import weakref
from collections.abc import Callable
from ctypes import byref

from msgengine.hw.abi import posted
from msgengine.hw.abi.format import LINE_BYTES
from msgengine.hw.abi.memory import HBM, SRAM
from msgengine.hw.abi.posted import Kind
from msgengine.sw.errors import UsageError
from msgengine.sw.topology import Topology
from msgengine.tb.models.axi_slave import Beat, ProtocolError
from msgengine.tb.models.memory import latency_cycles
from msgengine.tb.native.exchange import DMA_END, MESSAGE, Bank, Report, Settings
from msgengine.tb.native.libraries import kernel_library

Listener = Callable[[int, Beat], None]
"""Takes a cycle, and the beat that moved in it."""

_WATCHED_KINDS = (Kind.LAUNCH, Kind.DONE)  # `Liveness` learns of watchdogs from these


class KernelFault(ProtocolError):
    def __init__(self, cycle: int, cause: str) -> None:
        super().__init__(cause)
        self.cycle = cycle


class Kernel:
    """Collects what is for the kernel, and hands it over when a quantum starts."""

    def __init__(self, topology: Topology, threads: int) -> None:
        self.report = Report()
        """Of the latest quantum."""
        self.dma_requests: list[bytes] = []
        self.dma_listeners: dict[int, Callable[[float], None]] = {}
        self.tickets = itertools.count()
        self._messages: list[bytes] = []
        self._dma_ends = b""  # that the listeners have not heard of
        self._listeners: list[Listener | None] = []  # by channel
        self._tops = itertools.count()
        self._library = kernel_library()
        self.handle = ctypes.c_void_p()
        self._library.call("create", byref(_settings(topology, threads)), byref(self.handle))
        self._release = weakref.finalize(self, self._library.call, "destroy", self.handle)

    def call(self, function: str, *arguments: object) -> None:
        """One of kernel/api.cpp."""
        self.require_open()
        self._library.call(function, self.handle, *arguments)

    def require_open(self) -> None:
        if not self._release.alive:
            raise UsageError("this native simulation has ended; start a new one")

    def close(self) -> None:
        self._release()

    def add_top(self, rank: int, name: str, make: object) -> int:
        """Returns its number."""
        self.call("add_top", rank, name.encode(), make)
        return next(self._tops)

    def new_channel(self, listener: Listener | None = None) -> int:
        """A number for an input channel, or for an output whose beats go to `listener`."""
        self._listeners.append(listener)
        return len(self._listeners) - 1

    def send(self, cycle: int, channel: int, beat: Beat) -> None:
        """Offer a beat from `cycle` on, after those sent before. Fields left out are zero."""
        field = beat.get
        data = field("data", 0).to_bytes(LINE_BYTES, "little")
        addr, dest, user = field("addr", 0), field("dest", 0), field("user", 0)
        self._messages.append(
            MESSAGE.pack(cycle, channel, addr, dest, user, 0, field("strb", 0), data)
        )

    def send_word(self, cycle: int, channel: int, data: int) -> None:
        """The same, more quickly, for a beat that has only `data`."""
        line = data.to_bytes(LINE_BYTES, "little")
        self._messages.append(MESSAGE.pack(cycle, channel, 0, 0, 0, 0, 0, line))

    @property
    def next_cycle(self) -> int:
        """Nothing happens in the kernel before it."""
        waiting = self._messages or self.dma_requests or self._dma_ends
        return 0 if waiting else int(self.report.next_cycle)

    def start(self, first: int, end: int, *, in_parallel: bool) -> None:
        """Begin the cycles from `first` to before `end`. In parallel, helper threads start now."""
        messages, requests = self._messages, self.dma_requests
        handed = b"".join(messages), len(messages), b"".join(requests), len(requests)
        messages.clear()
        requests.clear()
        self.call("start", *handed, first, end, in_parallel)

    def finish(self) -> None:
        """Help to finish the quantum, and give its beats to their listeners."""
        report = self.report
        self.call("finish", byref(report))
        if report.fault:
            raise KernelFault(report.fault_cycle, report.fault.decode())
        if count := report.dma_end_count:
            self._dma_ends += ctypes.string_at(report.dma_ends, count * DMA_END.size)
        if count := report.message_count:
            self._deliver(ctypes.string_at(report.messages, count * MESSAGE.size))

    def tell_dma_ends(self) -> None:
        """Call this before the transport runs on. It may overlap with the next quantum."""
        listeners, ends, self._dma_ends = self.dma_listeners, self._dma_ends, b""
        for time, lane in DMA_END.iter_unpack(ends):
            listeners[lane](time)

    def _deliver(self, messages: bytes) -> None:
        for cycle, channel, _, dest, user, resp, _, line in MESSAGE.iter_unpack(messages):
            listener, data = self._listeners[channel], int.from_bytes(line, "little")
            assert listener
            listener(cycle, {"dest": dest, "user": user, "resp": resp, "data": data})


def _settings(topology: Topology, threads: int) -> Settings:
    def bank(span: range, tb_per_s: float) -> Bank:
        cycles_per_byte = topology.bandwidth_limits * topology.clock_ghz / (1000 * tb_per_s)
        return Bank(span.start, span.stop, latency_cycles(topology, span.start), cycles_per_byte)

    return Settings(
        banks=(bank(HBM, topology.hbm_tb_per_s), bank(SRAM, topology.sram_tb_per_s)),
        posted_cycles=topology.cycles(topology.posted_write_ns),
        ranks=topology.ranks,
        nics=topology.nics,
        threads=threads,
        block_mask=posted.ADDRESS["target"].mask | posted.ADDRESS["unit"].mask,
        kind_shift=posted.ADDRESS["kind"].lsb,
        copied_kinds=sum(1 << kind for kind in _WATCHED_KINDS),
    )
