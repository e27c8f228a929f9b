"""A NIC's way to memory. Nothing else in the transport touches memory or knows its timing."""

from collections.abc import Callable, Mapping

from msgengine.sw.device import Region
from msgengine.sw.topology import Topology
from msgengine.tb.models.memory import Memory, latency_cycles
from msgengine.tb.models.transport.wire import Port


class Dma:
    """Reads finish in order, and so do writes. A write changes memory when it finishes."""

    def __init__(
        self, topology: Topology, memory: Memory, regions: Mapping[int, Region], port: Port
    ) -> None:
        self.placed_bytes = self.cross_rack_bytes = 0
        self._topology = topology
        self._memory = memory
        self._regions = regions
        self._port = port
        self._reads_end = self._writes_end = 0.0

    def allows(self, key: int, addr: int, length: int, *, remote: bool = False) -> bool:
        """Whether the region of `key` holds these bytes, and lets a peer write them if `remote`."""
        region = self._regions.get(key)
        return (
            region is not None
            and region.addr <= addr <= region.addr + region.length - length
            and (region.remote_write or not remote)
        )

    def read(self, addr: int, length: int, done: Callable[[bytes], None]) -> None:
        self._reads_end = self._end(self._reads_end, addr, length)
        self._port.at(self._reads_end, done, self._memory.read(addr, length))

    def write(self, addr: int, data: bytes, *, crossed_racks: bool) -> None:
        self.cross_rack_bytes += crossed_racks * len(data)
        self._writes_end = self._end(self._writes_end, addr, len(data))
        self._port.at(self._writes_end, self._place, addr, data)

    def after_writes(self, done: Callable[[], None]) -> None:
        """Call `done` when the writes started so far have finished, after earlier such calls."""
        self._port.at(max(self._writes_end, self._port.now), done)

    def _end(self, previous: float, addr: int, length: int) -> float:
        return max(previous, self._port.now + (length and latency_cycles(self._topology, addr)))

    def _place(self, addr: int, data: bytes) -> None:
        self._memory.write(addr, data)
        self.placed_bytes += len(data)
