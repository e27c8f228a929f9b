"""A NIC's way to memory. Nothing else in the transport touches memory or knows its timing."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from typing import Any, TypeVar

from msgengine.tb.models.memory import Memory, latency_cycles
from msgengine.tb.models.transport.wire import Payload, Port

_T = TypeVar("_T")


class Transfers:
    """A NIC's reads, or its writes. They finish in order, at times that may be learnt later."""

    def __init__(self, port: Port) -> None:
        self.started = 0
        self.end = 0.0
        """Of the latest one whose end is known."""
        self._finished = 0
        self._timeline = port.timeline
        self._source = port.number
        self._calls: deque[tuple[int, int, Callable[[Any], object], object]] = deque()

    @property
    def under_way(self) -> bool:
        return self._finished != self.started or self.end > self._timeline.now

    def then(self, function: Callable[[_T], object], argument: _T) -> None:
        """Make a call when those started so far have finished, after earlier such calls."""
        timeline = self._timeline
        if self._finished == self.started:
            timeline.at(max(self.end, timeline.now), self._source, function, argument)
        else:
            self._calls.append((self.started, timeline.reserve(), function, argument))

    def finish_at(self, end: float) -> None:
        """Say when the next one ends, before the timeline gets there."""
        self.end = end
        self._finished = finished = self._finished + 1
        calls = self._calls
        while calls and calls[0][0] == finished:
            _, place, function, argument = calls.popleft()
            self._timeline.at_reserved(end, self._source, place, function, argument)


class Dma(ABC):
    """A read sees memory as it is when it starts. A write changes memory when it finishes.

    Each payload that was read must be written or discarded, once, by any NIC.
    """

    def __init__(self, port: Port) -> None:
        self.reads = Transfers(port)
        self.writes = Transfers(port)

    @abstractmethod
    def read(self, addr: int, length: int) -> Payload:
        """Start one of `reads`. The length is not 0."""

    @abstractmethod
    def write(self, addr: int, length: int, payload: Payload) -> None:
        """Start one of `writes`."""

    @abstractmethod
    def discard(self, payload: Payload) -> None: ...


class LocalDma(Dma):
    """To a `Memory` of this process, with a fixed latency. A payload is its bytes."""

    def __init__(self, memory: Memory, port: Port) -> None:
        super().__init__(port)
        self._memory = memory
        self._port = port

    def read(self, addr: int, length: int) -> Payload:
        self._start(self.reads, addr)
        return self._memory.read(addr, length)

    def write(self, addr: int, length: int, payload: Payload) -> None:
        self._start(self.writes, addr)
        self._port.at(self.writes.end, self._memory.write, addr, payload)

    def discard(self, payload: Payload) -> None:
        """The garbage collector does that."""

    def _start(self, transfers: Transfers, addr: int) -> None:
        transfers.started += 1
        end = self._port.timeline.now + latency_cycles(self._port.topology, addr)
        transfers.finish_at(max(transfers.end, end))
