"""Guard bytes around everything that the driver allocates."""

from msgengine.sw.device import Device
from msgengine.sw.driver import Driver
from msgengine.sw.driver.allocator import ALIGNMENT, Allocator

_GUARD = b"\xa5" * 2 * ALIGNMENT


class GuardedAllocator(Allocator):
    """Scratch, WQEs and rings get guards too, and the one behind starts at the very next byte."""

    def __init__(self, inner: Allocator, device: Device) -> None:
        super().__init__(inner.name, inner.span)
        self._inner = inner
        self._device = device
        self._sizes: dict[int, int] = {}

    def allocate(self, size: int, addr: int | None = None) -> int:
        assert addr is None
        addr = self._inner.allocate(size + 2 * len(_GUARD)) + len(_GUARD)
        self._sizes[addr] = size
        for guard in (addr - len(_GUARD), addr + size):
            self._device.write_memory(guard, _GUARD)
        return addr

    def free(self, addr: int) -> None:
        del self._sizes[addr]
        self._inner.free(addr - len(_GUARD))

    def broken_guards(self) -> list[str]:
        return [
            f"{self.name} at {guard:#x}"
            for addr, size in self._sizes.items()
            for guard in (addr - len(_GUARD), addr + size)
            if self._device.read_memory(guard, len(_GUARD)) != _GUARD
        ]

    def contents(self) -> list[bytes]:
        return [self._device.read_memory(addr, size) for addr, size in self._sizes.items()]


def guard_memory(driver: Driver) -> list[GuardedAllocator]:
    guarded = []
    for chip in map(driver.chip, range(driver.simulation.topology.ranks)):
        hbm, sram = (GuardedAllocator(each, chip.device) for each in (chip.hbm, chip.sram))
        chip.hbm, chip.sram = hbm, sram
        guarded += [hbm, sram]
    return guarded
