"""Device memory that NICs may touch."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import DTypeLike

from msgengine.sw.checks import whole_number
from msgengine.sw.device import Region
from msgengine.sw.driver.allocator import Allocator
from msgengine.sw.driver.chip import Chip
from msgengine.sw.elements import NUMPY_TYPES, Array, element_type
from msgengine.sw.errors import UsageError


class Buffer:
    """`size` bytes at `addr` on one rank. `key` is both their lkey and their rkey."""

    def __init__(
        self, chip: Chip, allocator: Allocator, size: int, addr: int | None, key: int
    ) -> None:
        device = chip.device
        self.rank = chip.rank
        self.addr = allocator.allocate(size, addr)
        self.size = size
        self.key = key
        self._chip = chip
        self._allocator = allocator
        self._freed = False
        self._queued_uses = 0
        device.add_region(Region(key, self.addr, size))

    def __repr__(self) -> str:
        return f"<buffer of {self.size} bytes at {self.addr:#x} on rank {self.rank}>"

    def write(self, data: Array | bytes, offset: int = 0) -> None:
        """Store bytes, or an array's elements in C order, `offset` bytes in."""
        data = bytes_of(data)
        self._chip.device.write_memory(self._locate(offset, len(data)), data)

    def read(self, dtype: DTypeLike = np.uint8, count: int | None = None, offset: int = 0) -> Array:
        """`count` elements from `offset` bytes in; by default, as many as there are."""
        element, length = self._extent(dtype, count, offset)
        data = self._chip.device.read_memory(self._locate(offset, length), length)
        return np.frombuffer(bytearray(data), element)

    def free(self) -> None:
        """Give the memory back. Its key is refused from now on. Freeing twice is harmless."""
        free_together([self])

    def _count_use(self, change: int) -> None:
        self._queued_uses += change

    def _extent(
        self, dtype: DTypeLike, count: int | None, offset: int
    ) -> tuple[np.dtype[np.generic], int]:
        """The element type and the bytes that `read` is asked for."""
        if isinstance(dtype, str):
            with suppress(UsageError):  # A name means what it does to `compile`, or else to numpy.
                dtype = NUMPY_TYPES[element_type(dtype)]
        try:
            element = np.dtype(dtype)
        except (TypeError, ValueError):
            element = None
        if element is None or element.hasobject or not element.itemsize:
            raise UsageError(f"{dtype!r} is not a numeric numpy type")
        if count is None:
            count = (self.size - whole_number("offset", offset, most=self.size)) // element.itemsize
        element = element.newbyteorder("<") if element.byteorder == ">" else element  # As written.
        return element, whole_number("count", count) * element.itemsize

    def _locate(self, offset: int, length: int) -> int:
        if self._freed:
            raise UsageError(f"{self} has been freed")
        offset = whole_number("offset", offset)
        if offset + length > self.size:
            raise UsageError(f"{length} bytes at offset {offset} do not fit in {self}")
        return self.addr + offset


def bytes_of(data: Array | bytes) -> bytes:
    if isinstance(data, np.ndarray | np.generic) and not data.dtype.hasobject:
        data = np.asarray(data, data.dtype.newbyteorder("<")).tobytes()
    if not isinstance(data, bytes | bytearray):
        raise UsageError(f"a buffer takes bytes or a numeric array, not {type(data).__name__}")
    return bytes(data)


def free_together(buffers: Sequence[Buffer]) -> None:
    """All of them or, if one is in use, none."""
    live = [buffer for buffer in buffers if not (buffer._freed or buffer._chip.closed)]
    for buffer in live:
        if buffer._queued_uses:
            raise UsageError(f"{buffer} is in use; wait for its stream or its PE first")
    for buffer in live:
        buffer._freed = True
        buffer._chip.remove_region(buffer.key)
        buffer._allocator.free(buffer.addr)
