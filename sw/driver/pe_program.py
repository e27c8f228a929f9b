"""A builder of what one PE does, one step a call."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from msgengine.hw.abi.format import TIME_BITS
from msgengine.hw.abi.wqe import SEMAPHORE_BYTES, WQES, Opcode
from msgengine.sw import pe
from msgengine.sw.checks import whole_number
from msgengine.sw.driver.arguments import checked_nic
from msgengine.sw.driver.buffer import Buffer, bytes_of
from msgengine.sw.driver.chip import Chip
from msgengine.sw.driver.trigger import DONE, RELEASED, Trigger
from msgengine.sw.driver.window import Window
from msgengine.sw.elements import Array
from msgengine.sw.errors import UsageError
from msgengine.sw.topology import Topology

_WRITE = WQES[Opcode.WRITE]
_MOST_VALUE = (1 << 8 * SEMAPHORE_BYTES) - 1
_MOST_CYCLES = 1 << TIME_BITS - 8


@dataclass(frozen=True)
class Write:
    """A request whose QP is chosen at launch. So is the source of a signal's `value`."""

    target: int
    nic: int
    fields: dict[str, int]
    value: int | None = None


@dataclass(frozen=True)
class Step:
    verb: str
    parts: tuple[pe.Instruction | Write, ...]
    element: np.dtype[np.generic] | None = None
    """Of what it loads."""


class PeProgram:
    """Steps for one PE of one rank, in order. Each verb appends one and returns its number."""

    def __init__(self, chip: Chip, topology: Topology, number: int) -> None:
        self.rank = chip.rank
        self.pe = whole_number("pe", number, most=pe.PES - 1)
        self._chip = chip
        self._topology = topology
        self._steps: list[Step] = []
        self._buffers: set[Buffer] = set()
        self._triggers: set[Trigger] = set()

    def store(self, buffer: Buffer, data: Array | bytes, offset: int = 0) -> int:
        """As `Buffer.write`, but by the PE."""
        data = bytes_of(data)
        return self._add("store", pe.Store(self._local(buffer, offset, len(data)), data))

    def load(
        self, buffer: Buffer, dtype: DTypeLike = np.uint8, count: int | None = None, offset: int = 0
    ) -> int:
        """As `Buffer.read`, but by the PE. The array is in the result's `loaded`."""
        element, length = self._own(buffer)._extent(dtype, count, offset)
        load = pe.Load(self._local(buffer, offset, length), length)
        return self._add("load", load, element=element)

    def compute(self, cycles: int) -> int:
        """Only let time pass."""
        return self._add("compute", pe.Compute(whole_number("cycles", cycles, most=_MOST_CYCLES)))

    def put(
        self,
        window: Window,
        target: int,
        source: Buffer | None = None,
        length: int | None = None,
        *,
        offset: int = 0,
        source_offset: int = 0,
        signal: int | None = None,
        value: int | None = None,
        nic: int | None = None,
    ) -> int:
        """Start writing bytes of `source` at `offset` in rank `target`'s part of the window.

        With a `signal`, that rank's signal of this number is set to `value`, or 1, after the data.
        With no `source`, only the signal goes.
        """
        target, nic = self._route(target, nic)
        remote, writes = self._window(window).buffers[target], []
        if signal is None and (source is None or value is not None):
            raise UsageError("a put with a value, or with no source, needs a signal")
        if source is not None:
            if length is None:
                length = self._own(source)._extent(np.uint8, None, source_offset)[1]
            length = whole_number("length", length, most=_WRITE["length"].max)
            local = {"local_addr": self._local(source, source_offset, length), "lkey": source.key}
            writes.append(Write(target, nic, {**local, **self._remote(remote, offset, length)}))
        elif length or offset or source_offset:
            raise UsageError("a put with a length or an offset needs a source")
        if signal is not None:
            place = self._remote(*self._signal(window, target, signal), SEMAPHORE_BYTES)
            value = whole_number("value", 1 if value is None else value, most=_MOST_VALUE)
            writes.append(Write(target, nic, place, value))
        return self._add("put", *(writes if length else writes[-1:]))

    def put_raw(
        self,
        target: int,
        *,
        local_addr: int,
        length: int,
        lkey: int,
        remote_addr: int,
        rkey: int,
        nic: int | None = None,
    ) -> int:
        """A put by addresses and keys, which only the NICs judge."""
        local = {"local_addr": local_addr, "length": length, "lkey": lkey}
        given = {**local, "remote_addr": remote_addr, "rkey": rkey}
        fields = {name: whole_number(name, n, most=_WRITE[name].max) for name, n in given.items()}
        return self._add("put_raw", Write(*self._route(target, nic), fields))

    def flush(self) -> int:
        """Wait until the data of every earlier put is in its target's memory."""
        return self._add("flush", pe.Drain())

    def wait_signal(self, window: Window, signal: int, value: int = 1) -> int:
        """Wait until this rank's signal of that number is at least `value`."""
        addr = self._local(*self._signal(window, self.rank, signal), SEMAPHORE_BYTES)
        value = whole_number("value", value, most=_MOST_VALUE)
        return self._add("wait_signal", pe.Poll(addr, value))

    def release(self, trigger: Trigger) -> int:
        """Let this rank's next triggered work start."""
        return self._add("release", pe.Add(self._counter(trigger, RELEASED), 1))

    def wait_done(self, trigger: Trigger) -> int:
        """Wait until one more run of triggered work has ended on this rank."""
        return self._add("wait_done", pe.Poll(self._counter(trigger, DONE), 1, subtract=True))

    def _add(
        self, verb: str, *parts: pe.Instruction | Write, element: np.dtype[np.generic] | None = None
    ) -> int:
        self._steps.append(Step(verb, parts, element))
        return len(self._steps) - 1

    def _route(self, target: int, nic: int | None) -> tuple[int, int]:
        target = whole_number("target", target, most=self._topology.ranks - 1)
        if nic is not None:
            return target, checked_nic(nic, self._topology, self.rank, target)
        nics = self._topology.nics_between(self.rank, target)
        return target, nics[(self.rank + target + self.pe) % len(nics)]

    def _own(self, buffer: Buffer) -> Buffer:
        if not isinstance(buffer, Buffer) or buffer._chip is not self._chip:
            raise UsageError(f"a PE of rank {self.rank} needs a buffer of its rank, not {buffer!r}")
        return buffer

    def _local(self, buffer: Buffer, offset: int, length: int) -> int:
        addr = self._own(buffer)._locate(offset, length)
        self._buffers.add(buffer)
        return addr

    def _remote(self, buffer: Buffer, offset: int, length: int) -> dict[str, int]:
        addr = buffer._locate(offset, length)
        self._buffers.add(buffer)
        return {"remote_addr": addr, "rkey": buffer.key, "length": length}

    def _window(self, window: Window) -> Window:
        if not isinstance(window, Window) or not self._is_among(window.buffers):
            raise UsageError(f"expected a window of this cluster, not {window!r}")
        return window

    def _signal(self, window: Window, rank: int, signal: int) -> tuple[Buffer, int]:
        signals = self._window(window).signals[rank]
        offset = whole_number("signal", signal) * SEMAPHORE_BYTES
        if offset >= signals.size:
            count = signals.size // SEMAPHORE_BYTES
            raise UsageError(f"there is no signal {signal}: the window has {count}, from 0")
        return signals, offset

    def _counter(self, trigger: Trigger, offset: int) -> int:
        if not isinstance(trigger, Trigger) or not self._is_among(trigger.buffers):
            raise UsageError(f"expected a trigger of this cluster, not {trigger!r}")
        addr = self._local(trigger.buffers[self.rank], offset, SEMAPHORE_BYTES)
        self._triggers.add(trigger)
        return addr

    def _is_among(self, buffers: list[Buffer]) -> bool:
        return any(buffer._chip is self._chip for buffer in buffers)
