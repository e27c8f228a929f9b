"""One chip's HBM and SRAM, and the monitor behind AXI4's exclusive accesses."""

from collections.abc import Hashable, Iterator
from typing import Protocol

from msgengine.hw.abi.memory import MEMORIES, SRAM
from msgengine.sw.errors import UsageError
from msgengine.sw.topology import Topology

_PAGE_BYTES = 4096
_BLANK_PAGE = bytes(_PAGE_BYTES)


def in_memory(addr: int, length: int) -> bool:
    """Whether these bytes are wholly in HBM or wholly in SRAM."""
    return any(memory.start <= addr <= addr + length <= memory.stop for memory in MEMORIES)


def require_in_memory(addr: int, length: int) -> None:
    """Raise UsageError unless there are no bytes, or `in_memory` holds."""
    if length and not in_memory(addr, length):
        raise UsageError(f"{length} bytes at {addr:#x} are not wholly in HBM or wholly in SRAM")


def latency_cycles(topology: Topology, addr: int) -> int:
    """From a request to its data or its write response."""
    return topology.cycles(topology.sram_latency_ns if addr in SRAM else topology.hbm_latency_ns)


class Bytes(Protocol):
    """A rank's memory, as the host and the PEs use it."""

    def read(self, addr: int, length: int) -> bytes: ...

    def write(self, addr: int, data: bytes) -> None: ...


class Memory:
    """Bytes that read as zero until written. Only written pages cost host memory.

    An access that is not `in_memory` raises UsageError. Any write, whoever makes it, ends every
    reservation that it overlaps.
    """

    def __init__(self) -> None:
        self._pages: dict[int, bytearray] = {}
        self._reservations: dict[Hashable, range] = {}

    @property
    def resident_bytes(self) -> int:
        """Host memory in use for the contents."""
        return len(self._pages) * _PAGE_BYTES

    def read(self, addr: int, length: int) -> bytes:
        page, start = divmod(addr, _PAGE_BYTES)
        if page in self._pages and start <= start + length <= _PAGE_BYTES:  # most reads
            return bytes(self._pages[page][start : start + length])
        require_in_memory(addr, length)
        return b"".join(
            self._pages.get(page, _BLANK_PAGE)[start:stop]
            for page, start, stop in _pieces(addr, length)
        )

    def write(self, addr: int, data: bytes) -> None:
        require_in_memory(addr, len(data))
        done = 0
        for page, start, stop in _pieces(addr, len(data)):
            if page not in self._pages:
                self._pages[page] = bytearray(_PAGE_BYTES)
            self._pages[page][start:stop] = data[done : done + stop - start]
            done += stop - start
        if self._reservations and data:
            self._reservations = {
                owner: held
                for owner, held in self._reservations.items()
                if held.stop <= addr or addr + done <= held.start
            }

    def reserve(self, owner: Hashable, addr: int, length: int) -> None:
        """Watch these bytes for `owner`, in place of any others, as an exclusive read does."""
        self._reservations[owner] = range(addr, addr + length)

    def release(self, owner: Hashable, addr: int, length: int) -> bool:
        """End `owner`'s reservation. True if it was of these bytes, and nobody has written them."""
        return self._reservations.pop(owner, None) == range(addr, addr + length)


def _pieces(addr: int, length: int) -> Iterator[tuple[int, int, int]]:
    """Each page that the bytes touch, and where they start and stop in it."""
    while length > 0:
        page, start = divmod(addr, _PAGE_BYTES)
        size = min(length, _PAGE_BYTES - start)
        yield page, start, start + size
        addr += size
        length -= size
