"""The classic doorbell: a request goes through a ring in memory, and only its index is posted."""

from msgengine.hw.abi.format import LINE_BYTES
from msgengine.hw.abi.posted import ADDRESS, INDEX, REQUEST, Kind
from msgengine.hw.abi.registers import Register
from msgengine.hw.abi.status import Status
from msgengine.hw.config import FULL
from msgengine.tb.models.memory import in_memory
from msgengine.tb.reference.block import Ports
from msgengine.tb.reference.doorbell import Doorbell
from msgengine.tb.reference.units import Fields

_REPLY = REQUEST["reply_to"].mask | REQUEST["tag"].mask


def _entry_address(base: int, index: int) -> int:
    return (base // LINE_BYTES + index) * LINE_BYTES


class RingWriter:
    """Stands between an engine and its posted writes. `base` is None in express mode."""

    def __init__(self, ports: Ports) -> None:
        self.base: int | None = None
        self._ports = ports

    def post(self, address: int, message: int) -> None:
        if self.base is None or ADDRESS["kind"].get(address) != Kind.REQUEST:
            self._ports.post(address, message)
        else:
            self._ports.order.in_turn("ring write", self, self._store, self.base, address, message)

    def _store(self, base: int, address: int, request: int) -> None:
        fields = REQUEST.unpack(request)
        reply = ADDRESS.unpack(fields["reply_to"])
        index = (reply["unit"] * FULL.contexts + reply["queue"]) * FULL.window + fields["tag"]
        addr = _entry_address(base, index)
        if written := in_memory(addr, LINE_BYTES):
            self._ports.memory.write(addr, (request & ~_REPLY).to_bytes(LINE_BYTES, "little"))
        message = INDEX.pack(opcode=fields["opcode"], index=index, unwritten=not written)
        self._ports.post(ADDRESS["kind"].put(address, Kind.INDEX), message | request & _REPLY)


class RingReader:
    """Stands between posted writes and a doorbell unit."""

    def __init__(self, doorbell: Doorbell, ports: Ports) -> None:
        self._base = 0
        self._doorbell = doorbell
        self._ports = ports
        self._reads = 0

    @property
    def counters(self) -> dict[str, int]:
        return {**self._doorbell.counters, "memory_reads": self._reads}

    def write_register(self, register: Register, index: int, fields: Fields) -> None:
        self._base = fields["value"]

    def write(self, address: int, message: int) -> None:
        if ADDRESS["kind"].get(address) == Kind.INDEX:
            self._reads += 1
            self._ports.order.in_turn("ring read", self, self._fetch, address, message)
        else:
            self._doorbell.write(address, message)

    def _fetch(self, address: int, message: int) -> None:
        fields, reply = INDEX.unpack(message), message & _REPLY
        addr = _entry_address(self._base, fields["index"])
        if fields["unwritten"] or not in_memory(addr, LINE_BYTES):
            status = Status.WRITE_ERROR if fields["unwritten"] else Status.READ_ERROR
            self._doorbell.refuse(reply | REQUEST.pack(opcode=fields["opcode"]), status)
            self._doorbell.write(ADDRESS["kind"].put(address, Kind.FLUSH), 0)
        else:
            entry = int.from_bytes(self._ports.memory.read(addr, LINE_BYTES), "little")
            request = entry & ~_REPLY | reply
            self._doorbell.write(ADDRESS["kind"].put(address, Kind.REQUEST), request)
