"""First-fit allocation of one memory's addresses."""

from bisect import insort

from msgengine.sw.errors import UsageError

ALIGNMENT = 128
"""One beat of the NMC, which also suits everything that must be 64-byte aligned."""


class Allocator:
    """Hands out addresses. It touches no memory, so size costs nothing."""

    def __init__(self, name: str, span: range) -> None:
        self.name = name
        self.span = span
        self._used: list[tuple[int, int]] = []

    def allocate(self, size: int, addr: int | None = None) -> int:
        """The address of `size` free bytes: `addr` if it is given, else an aligned one."""
        size = max(size, 1)
        starts = [self.span.start, *(stop for _, stop in self._used)]
        stops = [*(start for start, _ in self._used), self.span.stop]
        for start, stop in zip(starts, stops, strict=True):
            first = start + -start % ALIGNMENT if addr is None else addr
            if start <= first <= stop - size:
                insort(self._used, (first, first + size))
                return first
        where = "" if addr is None else f" at {addr:#x}"
        raise UsageError(f"{self.name} has no room for {size:,} bytes{where}")

    def free(self, addr: int) -> None:
        self._used = [used for used in self._used if used[0] != addr]
