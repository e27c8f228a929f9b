"""What a rank is on every simulator: the host's accesses to the models."""

from abc import abstractmethod
from collections.abc import Sequence

from msgengine.hw.abi.format import LINE_BYTES
from msgengine.hw.abi.posted import Target
from msgengine.hw.abi.registers import DispatcherRegisters
from msgengine.hw.abi.status import Status
from msgengine.hw.config import FULL
from msgengine.sw import pe
from msgengine.sw.device import Device, Endpoint, Health, Region
from msgengine.sw.errors import UsageError
from msgengine.tb.models.host import Host
from msgengine.tb.models.memory import Bytes
from msgengine.tb.models.pe_grid import PeGrid
from msgengine.tb.models.transport import Transport

_START = DispatcherRegisters.STREAM_START
_STREAM_STARTED_AT = {_START.address(stream): stream for stream in range(FULL.streams)}


class ModelledDevice(Device):
    """A rank whose memory and NICs are the models. A subclass supplies the three blocks."""

    pes: PeGrid

    def __init__(self, rank: int, host: Host, memory: Bytes, transport: Transport) -> None:
        self.rank = rank
        self.condition = Health()
        self._host = host
        self._memory = memory
        self._transport = transport

    @property
    @abstractmethod
    def active(self) -> bool:
        """Whether the dispatcher holds a packet not yet retired."""

    @abstractmethod
    def _write_register(self, block: Target, unit: int, address: int, value: int) -> None: ...

    @abstractmethod
    def _read_register(self, block: Target, unit: int, address: int) -> int: ...

    @abstractmethod
    def _post(self, address: int, message: bytes) -> None: ...

    def write_memory(self, addr: int, data: bytes) -> None:
        self._count()
        self._memory.write(addr, data)

    def read_memory(self, addr: int, length: int) -> bytes:
        self._count()
        return self._memory.read(addr, length)

    def write_register(self, block: Target, unit: int, address: int, value: int) -> None:
        self._count()
        self._write_register(block, unit, address, value)
        if block == Target.DISPATCHER and address in _STREAM_STARTED_AT:
            sequence = _START.format["sequence"].get(value)
            self._host.set_head(self.rank, _STREAM_STARTED_AT[address], sequence)

    def read_register(self, block: Target, unit: int, address: int) -> int:
        self._count()
        return self._read_register(block, unit, address)

    def post(self, address: int, message: bytes) -> None:
        if len(message) != LINE_BYTES:
            raise UsageError(f"a posted write has {LINE_BYTES} bytes, not {len(message)}")
        self._count()
        self._host.note_start()
        if self.condition.alive:
            self._post(address, message)

    def add_region(self, region: Region) -> None:
        self._count()
        self._transport.add_region(self.rank, region)

    def remove_region(self, key: int) -> bool:
        self._count()
        return self._transport.remove_region(self.rank, key)

    def health(self) -> Health:
        self._count()
        return self.condition

    def connect(self, nic: int, qp: int, peer: Endpoint, epoch: int) -> None:
        self._count()
        self._transport.connect(Endpoint(self.rank, nic, qp), peer, epoch)

    def start_pe(self, number: int, program: Sequence[pe.Instruction]) -> None:
        self._count()
        self._host.note_start()
        self.pes.start(number, program)
        if not self.condition.alive:
            self.pes.reset(Status.RANK_DEAD)

    def stop_pe(self, number: int) -> None:
        self._count()
        self.pes.stop(number)

    def _count(self) -> None:
        self._host.accesses_during_run += self.active or self.pes.active
