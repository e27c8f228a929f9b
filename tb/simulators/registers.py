"""The host's AXI4-Lite manager for one top."""

from collections import deque
from collections.abc import Callable

from msgengine.hw.abi.registers import REGISTER_ADDRESS_BITS, REGISTER_BYTES
from msgengine.sw.errors import UsageError
from msgengine.tb.models.axi_slave import Beat, ProtocolError, Response

_ALL_STROBES = (1 << REGISTER_BYTES) - 1


class RegisterPort:
    """Pipelines writes. `check` reports those that were refused."""

    def __init__(
        self,
        name: str,
        send: Callable[[str, Beat], None],
        listen: Callable[[str, Callable[[Beat], None]], None],
    ) -> None:
        self._name = name
        self._send = send
        self._writes: deque[int] = deque()
        self._reads: deque[int] = deque()
        self._refusals: list[str] = []
        self.value = 0
        """What the latest read returned."""
        listen("s_axil_b", self._on_write_response)
        listen("s_axil_r", self._on_read_response)

    def unanswered(self) -> int:
        """Reads and writes are never under way together, so one is answered a cycle at most."""
        return len(self._writes) + len(self._reads)

    def write(self, address: int, value: int) -> None:
        self._require_address(address)
        if not 0 <= value < 1 << 8 * REGISTER_BYTES:
            raise UsageError(f"{self._name}: {value:#x} does not fit in a register")
        self._writes.append(address)
        self._send("s_axil_aw", {"addr": address})
        self._send("s_axil_w", {"data": value, "strb": _ALL_STROBES})

    def read(self, address: int) -> None:
        self._require_address(address)
        self._reads.append(address)
        self._send("s_axil_ar", {"addr": address})

    def abandon(self) -> None:
        """Expect no answer to what is under way. A read returns 0."""
        self._writes.clear()
        self._reads.clear()
        self.value = 0

    def check(self) -> None:
        """Raise UsageError if an access has been refused since the last check."""
        refusals, self._refusals = self._refusals, []
        if refusals:
            raise UsageError(f"{self._name} has no {refusals[0]}")

    def _require_address(self, address: int) -> None:
        if not 0 <= address < 1 << REGISTER_ADDRESS_BITS:
            raise UsageError(f"{self._name} has no register at {address:#x}")

    def _on_write_response(self, beat: Beat) -> None:
        self._on_response(self._writes, "writable", beat)

    def _on_read_response(self, beat: Beat) -> None:
        self._on_response(self._reads, "readable", beat)
        self.value = beat["data"]

    def _on_response(self, addresses: deque[int], kind: str, beat: Beat) -> None:
        if not addresses:
            raise ProtocolError(f"{self._name} s_axil: a response to no request")
        address = addresses.popleft()
        if beat["resp"] != Response.OKAY:
            self._refusals.append(f"{kind} register at {address:#x}")
