"""The host's side of a simulation: what it has been told, and how often it touched a device."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from msgengine.hw.abi import posted
from msgengine.hw.abi.packet import RECORD, SEQUENCE_BITS
from msgengine.hw.abi.posted import Kind, Target
from msgengine.hw.abi.registers import DispatcherRegisters
from msgengine.hw.abi.status import Status
from msgengine.hw.config import FULL
from msgengine.sw import pe
from msgengine.sw.device import Device, Endpoint, Health, Region, Traffic
from msgengine.tb.models.pe_grid import PeGrid
from msgengine.tb.models.transport import Transport

_SEQUENCES = 1 << SEQUENCE_BITS
_START = DispatcherRegisters.STREAM_START
_STREAM_STARTED_AT = {_START.address(stream): stream for stream in range(FULL.streams)}


class Bytes(Protocol):
    """A rank's memory, as far as the host is concerned."""

    def read(self, addr: int, length: int) -> bytes: ...

    def write(self, addr: int, data: bytes) -> None: ...


class Host:
    """One for a whole cluster. It serves `Simulation.wait` and `Simulation.traffic`."""

    def __init__(self) -> None:
        self.accesses_during_run = 0
        self.at_next_start: list[Callable[[], None]] = []
        self._heads: dict[tuple[int, int], int] = {}  # by rank and stream: the next to retire

    def receive(self, rank: int, address: int, message: int) -> None:
        """Take a posted write whose target is the host. Only RETIRED means anything."""
        if posted.ADDRESS["kind"].get(address) == Kind.RETIRED:
            stream = posted.ADDRESS["queue"].get(address)
            self.set_head(rank, stream, RECORD["sequence"].get(message) + 1)

    def note_start(self) -> None:
        """The host is starting some work."""
        while self.at_next_start:
            self.at_next_start.pop(0)()

    def traffic(self, transport: Transport) -> Traffic:
        return Traffic(
            self.accesses_during_run, transport.payload_bytes, transport.cross_rack_bytes
        )

    def set_head(self, rank: int, stream: int, sequence: int) -> None:
        self._heads[rank, stream] = sequence

    def has_retired(self, packets: Mapping[tuple[int, int], int]) -> bool:
        """Whether, for each `(rank, stream): sequence`, that packet has. Numbers wrap."""
        return all(
            0 < (self._heads.get(stream, 0) - sequence) % _SEQUENCES <= _SEQUENCES // 2
            for stream, sequence in packets.items()
        )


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


def wait_for_pes(
    devices: Sequence[ModelledDevice],
    pes: Sequence[tuple[int, int]],
    run_until: Callable[[Callable[[], bool]], object],
) -> list[pe.Report | None]:
    """Serves `Simulation.wait_for_pes`."""
    run_until(lambda: all(number in devices[rank].pes.reports for rank, number in pes))
    return [devices[rank].pes.reports.get(number) for rank, number in pes]
