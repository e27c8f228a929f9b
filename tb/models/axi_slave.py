"""What an AXI4 port of the memory does, beat by beat, apart from its handshakes."""

import re
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

from msgengine.tb.models.memory import Memory, in_memory
from msgengine.tb.models.timeline import Timeline

Beat = dict[str, int]
"""The fields of one transfer, by their AXI names without the channel's: `addr`, `data`, `last`."""

# From the AXI4 specification, and not shared with the RTL that they are used to check.
_INCR = 0b01
_PAGE_BYTES = 4096
_EXCLUSIVE_SIZES = [1 << power for power in range(8)]
_EXCLUSIVE_BEATS = 16


class Response(IntEnum):
    OKAY = 0
    EXOKAY = 1
    SLVERR = 2
    DECERR = 3


class ProtocolError(AssertionError):
    """The design broke a rule of AXI4 or AXI-Stream."""


@dataclass(slots=True)
class _Burst:
    id: int
    addr: int
    beats: int
    size: int
    exclusive: bool

    @property
    def length(self) -> int:
        return self.beats * self.size - self.addr % self.size

    def extent(self, beat: int) -> tuple[int, int]:
        """Where the bytes of a beat start and stop in memory."""
        aligned = self.addr - self.addr % self.size + beat * self.size
        return max(aligned, self.addr), aligned + self.size


class AxiSlave:
    """A pipelined, in-order port of fixed latency, with any number of bursts outstanding.

    Give it each beat that the manager hands over, at that time on `timeline`. It passes beats to
    `respond("r" or "b", beat)` in the first cycle in which they may be taken: `latency(addr)`
    cycles after a read's address, or after a write's last beat and address.

    A read sees memory as it is when its address is taken, and a write changes memory only with its
    response. Both are as unkind as AXI allows, so that a read that did not wait for a write shows.

    Bursts outside HBM and SRAM get DECERR. Beats that touch a range in `faulty` get SLVERR, and a
    burst with one writes nothing. With `exclusive` off, exclusive accesses act as plain ones.
    """

    def __init__(
        self,
        name: str,
        data_bytes: int,
        memory: Memory,
        timeline: Timeline,
        latency: Callable[[int], int],
        respond: Callable[[str, Beat], None],
    ) -> None:
        self.faulty: list[range] = []
        self.errors_owed = {False: 0, True: 0}
        """How many of the next reads, and writes, get SLVERR wherever they are."""
        self.exclusive = True
        self._name = name
        self._width = data_bytes
        self._memory = memory
        self._timeline = timeline
        self._latency = latency
        self._respond = respond
        self._addresses: deque[_Burst] = deque()  # of writes that await data
        self._data: deque[Beat] = deque()  # that is not yet part of a whole write
        self._latest: dict[str, float] = {"r": 0, "b": 0}

    def take_ar(self, beat: Beat) -> None:
        burst = self._burst("ar", beat)
        resp = Response.EXOKAY if burst.exclusive else Response.OKAY
        if not in_memory(burst.addr, burst.length):
            words, resp = [0] * burst.beats, Response.DECERR
        elif self._owes_error(write=False):
            words, resp = [0] * burst.beats, Response.SLVERR
        else:
            words = self._read_words(burst)
        if burst.exclusive:
            self._memory.reserve((self, burst.id), burst.addr, burst.length)
        beats = [{"id": burst.id, "data": word, "resp": resp, "last": 0} for word in words]
        beats[-1]["last"] = 1
        for index in range(burst.beats) if self.faulty else ():
            if self._is_faulty(*burst.extent(index)):
                beats[index].update(data=0, resp=Response.SLVERR)
        self._timeline.at(self._due("r", burst), 0, self._finish_read, beats)

    def take_aw(self, beat: Beat) -> None:
        self._addresses.append(self._burst("aw", beat))
        self._pair()

    def take_w(self, beat: Beat) -> None:
        self._data.append(beat)
        self._pair()

    def _burst(self, channel: str, beat: Beat) -> _Burst:
        size, beats, addr = 1 << beat["size"], beat["len"] + 1, beat["addr"]
        burst = _Burst(beat["id"], addr, beats, size, bool(beat["lock"]) and self.exclusive)
        where = f"{self._name}_{channel}: the burst of {beats} x {size} bytes at {addr:#x}"
        if beat["burst"] != _INCR:
            raise ProtocolError(f"{where} is not INCR")
        if size > self._width:
            raise ProtocolError(f"{where} is wider than the bus")
        if addr % _PAGE_BYTES + burst.length > _PAGE_BYTES:
            raise ProtocolError(f"{where} crosses 4 KB")
        total = beats * size
        if beat["lock"] and (
            total not in _EXCLUSIVE_SIZES or addr % total or beats > _EXCLUSIVE_BEATS
        ):
            raise ProtocolError(f"{where} has a size or alignment that cannot be exclusive")
        return burst

    def _read_words(self, burst: _Burst) -> list[int]:
        """For each beat, the whole width of the bus around its address."""
        width, skipped = self._width, burst.addr % self._width
        end = skipped + burst.length
        data = self._memory.read(burst.addr - skipped, end + -end % width)
        offsets = (at - at % width for at in range(skipped - skipped % burst.size, end, burst.size))
        return [int.from_bytes(data[offset : offset + width], "little") for offset in offsets]

    def _owes_error(self, *, write: bool) -> bool:
        owed = self.errors_owed[write] > 0
        self.errors_owed[write] -= owed
        return owed

    def _is_faulty(self, start: int, stop: int) -> bool:
        return any(start < bad.stop and bad.start < stop for bad in self.faulty)

    def _due(self, channel: str, burst: _Burst) -> float:
        due = max(self._latest[channel], self._timeline.now + self._latency(burst.addr))
        self._latest[channel] = due
        return due

    def _finish_read(self, beats: list[Beat]) -> None:
        for beat in beats:
            self._respond("r", beat)

    def _pair(self) -> None:
        while self._addresses and self._data:
            burst = self._addresses[0]
            if len(self._data) < burst.beats and not self._data[-1]["last"]:
                return
            self._addresses.popleft()
            pieces: list[tuple[int, bytes]] = []
            for index in range(burst.beats):
                for addr, data in self._strobed(burst, index, self._data.popleft()):
                    if pieces and pieces[-1][0] + len(pieces[-1][1]) == addr:
                        pieces[-1] = (pieces[-1][0], pieces[-1][1] + data)
                    else:
                        pieces.append((addr, data))
            self._timeline.at(self._due("b", burst), 0, self._finish_write, burst, pieces)

    def _strobed(self, burst: _Burst, index: int, beat: Beat) -> list[tuple[int, bytes]]:
        """The address and bytes of each run of strobes."""
        start, stop = burst.extent(index)
        base = start - start % self._width
        allowed = (1 << stop - base) - (1 << start - base)
        if beat["last"] != (index == burst.beats - 1):
            raise ProtocolError(
                f"{self._name}_w: wlast is wrong on beat {index + 1} of {burst.beats}"
            )
        if beat["strb"] & ~allowed:
            raise ProtocolError(f"{self._name}_w: a strobe is outside the beat at {start:#x}")
        data = beat["data"].to_bytes(self._width, "little")
        if beat["strb"] == allowed:
            return [(start, data[start - base : stop - base])]
        runs = re.finditer("1+", f"{beat['strb']:b}"[::-1])
        return [(base + run.start(), data[run.start() : run.end()]) for run in runs]

    def _finish_write(self, burst: _Burst, pieces: list[tuple[int, bytes]]) -> None:
        resp, writes = Response.OKAY, True
        if not in_memory(burst.addr, burst.length):
            resp, writes = Response.DECERR, False
        elif self._owes_error(write=True) or self._is_faulty(burst.addr, burst.addr + burst.length):
            resp, writes = Response.SLVERR, False
        elif burst.exclusive:
            writes = self._memory.release((self, burst.id), burst.addr, burst.length)
            resp = Response.EXOKAY if writes else Response.OKAY
        for addr, data in pieces if writes else ():
            self._memory.write(addr, data)
        self._respond("b", {"id": burst.id, "resp": resp})
