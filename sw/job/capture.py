"""Turns what the driver sets up into a job, by standing in for the hardware."""

from collections.abc import Mapping
from typing import NoReturn

from msgengine.hw.abi.format import LINE_BYTES
from msgengine.hw.abi.packet import DESCRIPTOR, WORK_PACKET
from msgengine.hw.abi.posted import ADDRESS, Target
from msgengine.hw.abi.registers import DispatcherRegisters, EngineRegisters
from msgengine.hw.config import FULL
from msgengine.sw.device import Device, Endpoint, Region, Simulation, Traffic
from msgengine.sw.errors import UsageError
from msgengine.sw.job.model import End, Image, Job, Pair, Rank
from msgengine.sw.topology import Topology

_ROUTES = range(*(EngineRegisters.ROUTE.address(qp) for qp in (0, FULL.qps)))
_ROUTE_BYTES = len(_ROUTES) // FULL.qps


class Recorder(Simulation):
    """Takes the set-up and one submission on the first stream, and runs nothing."""

    name = "recorder"
    timed = False

    def __init__(self, topology: Topology) -> None:
        super().__init__(topology)
        self.devices = self._chips = [_Chip() for _ in range(topology.ranks)]

    def job(self) -> Job:
        """What was submitted, with the regions, QPs and memory that it found."""
        pairs = []
        for rank, chip in enumerate(self._chips):
            for (nic, qp), peer in chip.peers.items():
                ours = End(rank, chip.numbers[nic, qp])
                theirs = End(peer.rank, self._chips[peer.rank].numbers[peer.nic, peer.qp])
                pairs += [Pair(ours, theirs, nic)] if ours < theirs else []
        watchdog_log2 = max(chip.watchdog_log2 for chip in self._chips)
        return Job([chip.rank() for chip in self._chips], pairs, watchdog_log2=watchdog_log2)

    @property
    def now(self) -> int:
        return 0

    def settle(self) -> None:
        """Everything takes effect at once."""

    def advance(self, cycles: int) -> None:
        _refuse()

    def wait(self, packets: Mapping[tuple[int, int], int]) -> bool:
        _refuse()

    def traffic(self) -> Traffic:
        return Traffic(0, 0)

    def close(self) -> None:
        """It holds no process and no file."""


class _Chip(Device):
    def __init__(self) -> None:
        self.peers: dict[tuple[int, int], Endpoint] = {}
        self.numbers: dict[tuple[int, int], int] = {}
        self.watchdog_log2 = 0
        self._writes: dict[int, bytes] = {}
        self._regions: dict[int, Region] = {}
        self._ring = 0
        self._subgraphs: list[bytes] = []

    def rank(self) -> Rank:
        memory = [Image.of(addr, data) for addr, data in sorted(self._writes.items()) if data]
        return Rank(self._subgraphs, dict(self._regions), memory)

    def write_memory(self, addr: int, data: bytes) -> None:
        self._writes[addr] = data

    def read_memory(self, addr: int, length: int) -> bytes:
        _refuse()

    def write_register(self, block: Target, unit: int, address: int, value: int) -> None:
        ring = DispatcherRegisters.STREAM_RING
        if block is Target.ENGINE and unit == 0 and address in _ROUTES:
            row = EngineRegisters.ROUTE.format.unpack(value)
            self.numbers[row["nic"], row["qp"]] = _ROUTES.index(address) // _ROUTE_BYTES
        elif block is Target.DISPATCHER and address == ring.address(0):
            self._ring = ring.format["addr"].get(value)

    def read_register(self, block: Target, unit: int, address: int) -> int:
        _refuse()

    def post(self, address: int, message: bytes) -> None:
        """Follow the packet to its WQEs, which the driver writes in one piece with their table."""
        if ADDRESS["queue"].get(address) or self._subgraphs:
            _refuse()
        packet = WORK_PACKET.decode(self._writes.pop(self._ring))
        table = packet["descriptor_addr"]
        image = self._writes.pop(table)
        for at in range(0, packet["subgraphs"] * LINE_BYTES, LINE_BYTES):
            descriptor = DESCRIPTOR.decode(image[at : at + LINE_BYTES])
            first = descriptor["wqe_addr"] - table
            self._subgraphs.append(image[first : first + descriptor["wqes"] * LINE_BYTES])
            self.watchdog_log2 = descriptor["watchdog_log2"]

    def add_region(self, region: Region) -> None:
        self._regions[region.key] = region

    def remove_region(self, key: int) -> None:
        del self._regions[key]

    def connect(self, nic: int, qp: int, peer: Endpoint, epoch: int) -> None:
        self.peers[nic, qp] = peer


def _refuse() -> NoReturn:
    raise UsageError("a recorder takes one submission, and runs nothing")
