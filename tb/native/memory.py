"""The ways of the host and of the NICs to a memory that is in the kernel."""

import ctypes

from msgengine.tb.models.memory import require_in_memory
from msgengine.tb.models.transport.dma import Dma
from msgengine.tb.models.transport.wire import Payload, Port
from msgengine.tb.native.bridge import Kernel
from msgengine.tb.native.exchange import DMA_REQUEST, DmaKind

_pack = DMA_REQUEST.pack

# Makes a `bytes` to be filled in, which spares a large read a second copy.
_blank_bytes = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_ssize_t)(
    ("PyBytes_FromStringAndSize", ctypes.pythonapi)
)


class KernelMemory:
    """The host's accesses, which take no simulated time."""

    def __init__(self, kernel: Kernel, rank: int) -> None:
        self._kernel = kernel
        self._rank = rank

    def read(self, addr: int, length: int) -> bytes:
        require_in_memory(addr, length)
        data: bytes = _blank_bytes(None, length)
        self._kernel.call("read_memory", self._rank, addr, data, length)
        return data

    def write(self, addr: int, data: bytes) -> None:
        data = bytes(data)
        require_in_memory(addr, len(data))
        self._kernel.call("write_memory", self._rank, addr, data, len(data))


class KernelDma(Dma):
    """The bytes stay in the kernel, and a payload is a ticket for them."""

    def __init__(self, kernel: Kernel, port: Port) -> None:
        super().__init__(port)
        self._timeline = port.timeline
        self._request = kernel.dma_requests.append
        self._tickets = kernel.tickets
        self._read_lane, self._write_lane, self._discard_lane = (
            len(DmaKind) * port.number + kind for kind in DmaKind
        )
        kernel.dma_listeners[self._read_lane] = self.reads.finish_at
        kernel.dma_listeners[self._write_lane] = self.writes.finish_at

    def read(self, addr: int, length: int) -> Payload:
        ticket = next(self._tickets)
        self._request(_pack(self._timeline.now, addr, ticket, length, self._read_lane))
        self.reads.started += 1
        return ticket

    def write(self, addr: int, length: int, payload: Payload) -> None:
        self._request(_pack(self._timeline.now, addr, payload, length, self._write_lane))
        self.writes.started += 1

    def discard(self, payload: Payload) -> None:
        self._request(_pack(self._timeline.now, 0, payload, 0, self._discard_lane))
