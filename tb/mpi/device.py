"""A rank as the driver of any process sees it."""

from collections.abc import Callable
from typing import TypeVar

from msgengine.hw.abi.posted import Target
from msgengine.sw.device import Device, Endpoint, Health, Region
from msgengine.sw.processes import Processes

_T = TypeVar("_T")


class SharedDevice(Device):
    """The rank's owner, which alone has a `chip`, makes each access and tells the others what it
    read. `rejoin` brings all processes to one cycle.
    """

    def __init__(
        self, chip: Device | None, owner: int, processes: Processes, rejoin: Callable[[], object]
    ) -> None:
        self._chip = chip
        self._owner = owner
        self._processes = processes
        self._rejoin = rejoin

    def write_memory(self, addr: int, data: bytes) -> None:
        if self._chip:
            self._chip.write_memory(addr, data)

    def read_memory(self, addr: int, length: int) -> bytes:
        data = self._chip.read_memory(addr, length) if self._chip else b""
        return self._shared("a read of memory", data) if self._processes.in_step else data

    def write_register(self, block: Target, unit: int, address: int, value: int) -> None:
        if self._chip:
            self._chip.write_register(block, unit, address, value)

    def read_register(self, block: Target, unit: int, address: int) -> int:
        value = self._chip.read_register(block, unit, address) if self._chip else 0
        self._rejoin()
        return self._shared("a read of a register", value)

    def post(self, address: int, message: bytes) -> None:
        if self._chip:
            self._chip.post(address, message)

    def add_region(self, region: Region) -> None:
        if self._chip:
            self._chip.add_region(region)

    def remove_region(self, key: int) -> bool | None:
        unsettled = self._chip.remove_region(key) if self._chip else None
        return self._shared("the removal of a region", unsettled)

    def health(self) -> Health:
        """With no fault injected, the answer need not be shared."""
        return self._chip.health() if self._chip else Health()

    def connect(self, nic: int, qp: int, peer: Endpoint, epoch: int) -> None:
        if self._chip:
            self._chip.connect(nic, qp, peer, epoch)

    def _shared(self, topic: str, value: _T) -> _T:
        return self._processes.gather(topic, value)[self._owner]
