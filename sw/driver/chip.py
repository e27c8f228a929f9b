"""What the driver keeps about one rank."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from msgengine.hw.abi.format import LINE_BYTES
from msgengine.hw.abi.memory import HBM, SRAM
from msgengine.hw.abi.posted import ADDRESS, Kind, Target
from msgengine.hw.abi.registers import (
    DispatcherRegisters,
    DoorbellRegisters,
    EngineRegisters,
    Register,
    Stall,
    registers_of,
)
from msgengine.hw.config import FULL
from msgengine.sw.device import Device, Endpoint, Health, Simulation
from msgengine.sw.driver.allocator import Allocator
from msgengine.sw.driver.records import Record
from msgengine.sw.errors import UsageError

_COUNTER_OFFSETS = range(0x100, 0x200)


class Chip:
    """A rank's device, with its free memory and its QP numbers."""

    def __init__(self, simulation: Simulation, rank: int) -> None:
        self.rank = rank
        self.closed = False
        self.hbm = Allocator(f"rank {rank}'s HBM", HBM)
        self.sram = Allocator(f"rank {rank}'s SRAM", SRAM)
        self.endpoints: dict[int, Endpoint] = {}
        """Where each chip-wide QP number leads."""
        self.peers: dict[Endpoint, Endpoint] = {}
        self.on_retired: Callable[[Record, Any], None] | None = None
        """Is told of each packet's record and `work.Image`, while the image is still in memory."""
        self.idle_qps = defaultdict[int, dict[int, Callable[[], None]]](dict)
        """By NIC and number, longest idle first: how to disconnect the QPs that nobody holds."""
        self.topology = simulation.topology
        self.drained_nics: set[int] = set()
        self.health = Health()
        """As `health.examine` last found it."""
        self.life = 0
        """How many resets it had had when its registers were last set up."""
        self.changes = 0
        self.epoch = 0
        """The latest of any of its connections."""
        self._settings: dict[tuple[Target, int, int], int] = {}  # by block, unit and address
        self._routes: dict[int, dict[str, int]] = {}
        self.firmware_addr: int | None = None
        """Of the image that its cores run, once they have been started."""
        self._spare_qps = defaultdict[int, list[int]](list)
        self._simulation = simulation
        self._qps_on_nic = Counter[int]()
        self._route_count = 0
        self._adding_routes = False

    @property
    def device(self) -> Device:
        self.require_open()
        return self._simulation.devices[self.rank]

    def require_open(self) -> None:
        if self.closed:
            raise UsageError("the cluster is closed")

    def write_register(
        self, block: Target, unit: int, register: Register, index: int = 0, **fields: int
    ) -> None:
        self._write_units(block, [unit], register, index, fields)

    def _write_units(
        self,
        block: Target,
        units: Iterable[int],
        register: Register,
        index: int,
        fields: Mapping[str, int],
    ) -> None:
        device, address, value = (
            self.device,
            register.address(index),
            register.format.pack(**fields),
        )
        is_setting = register is not EngineRegisters.ROUTE and register.per != "stream"
        for unit in units:
            device.write_register(block, unit, address, value)
            if is_setting:
                self._settings[block, unit, address] = value

    def write_setting_again(self, block: Target, unit: int, register: Register) -> None:
        place = block, unit, register.address()
        self.device.write_register(*place, self._settings[place])

    def write_settings_again(self) -> None:
        """After a reset: every register but those of the streams, which see to their own."""
        for register, value in self._settings.items():
            self.device.write_register(*register, value)
        for number, row in self._routes.items():
            self.route(number, **row)

    def abort(self, placements: Iterable[tuple[int, int]]) -> None:
        """Stop whatever runs on these engines and contexts."""
        for engine, context in placements:
            to = ADDRESS.pack(target=Target.ENGINE, kind=Kind.ABORT, unit=engine, queue=context)
            self.device.post(to, bytes(LINE_BYTES))

    def new_qp(self, nic: int, number: int | None = None) -> tuple[int, Endpoint]:
        """Take a QP of this NIC, and route a chip-wide number to it: by default, the next."""
        number, qp = self._route_count if number is None else number, self._qps_on_nic[nic]
        if qp == FULL.qps_per_nic:
            raise UsageError(f"all {qp} QPs of rank {self.rank}'s NIC {nic} are in use")
        self._qps_on_nic[nic] += 1
        self.route(number, qp=qp, nic=nic, valid=1)
        self.endpoints[number] = Endpoint(self.rank, nic, qp)
        return number, self.endpoints[number]

    def take_qp(self, nic: int) -> int:
        """A routed QP's number. When the NIC has no more, its longest idle connection gives way."""
        spare, idle = self._spare_qps[nic], self.idle_qps[nic]
        if not spare and idle and self._qps_on_nic[nic] == FULL.qps_per_nic:
            next(iter(idle.values()))()
        return spare.pop() if spare else self.new_qp(nic)[0]

    def swap_qps(self, a: int, b: int) -> None:
        """Route each of two numbers to the other's QP."""
        self.endpoints[a], self.endpoints[b] = self.endpoints[b], self.endpoints[a]
        for number in (a, b):
            self.route(
                number, qp=self.endpoints[number].qp, nic=self.endpoints[number].nic, valid=1
            )

    def remove_region(self, key: int) -> None:
        """When this returns, nothing more is written under that key."""
        if self.device.remove_region(key):
            self._simulation.settle()

    def give_back_qp(self, number: int) -> None:
        nic = self.endpoints[number].nic
        self.idle_qps[nic].pop(number, None)
        self._spare_qps[nic].append(number)

    def connect(self, end: Endpoint, peer: Endpoint, epoch: int) -> None:
        self.peers[end] = peer
        self.device.connect(end.nic, end.qp, peer, epoch)

    def route(self, number: int, **row: int) -> None:
        """Write a row of every engine's table. No WQE may name a lower one that was skipped."""
        self._routes[number] = row
        self._route_count = max(self._route_count, number + 1)
        engines = range(self.topology.engines)
        self._write_units(Target.ENGINE, engines, EngineRegisters.ROUTE, number, row)
        if not self._adding_routes:
            self._write_route_count()

    @contextmanager
    def adding_routes(self) -> Iterator[None]:
        """The engines learn of the new rows only at the end, which halves the register writes."""
        before, self._adding_routes = self._route_count, True
        try:
            yield
        finally:
            self._adding_routes = False
            if self._route_count != before:
                self._write_route_count()

    def _write_route_count(self) -> None:
        engines, count = range(self.topology.engines), {"value": self._route_count}
        self._write_units(Target.ENGINE, engines, EngineRegisters.ROUTE_COUNT, 0, count)

    def use_classic_doorbell(self) -> None:
        """Give every context a ring, and tell the engines and the NICs where the rings are."""
        topology = self._simulation.topology
        addr = self.hbm.allocate(topology.engines * FULL.contexts * FULL.window * LINE_BYTES)
        for nic in range(topology.nics):
            self.write_register(Target.NIC, nic, DoorbellRegisters.RINGS, value=addr)
        for engine in range(topology.engines):
            self.write_register(Target.ENGINE, engine, EngineRegisters.CLASSIC, addr=addr, enable=1)

    def counters(self) -> dict[str, int]:
        topology = self._simulation.topology
        blocks = (
            ("dispatcher", Target.DISPATCHER, DispatcherRegisters, 1),
            ("engine", Target.ENGINE, EngineRegisters, topology.engines),
            ("doorbell", Target.NIC, DoorbellRegisters, topology.nics),
        )
        return {
            f"{prefix}.{name}": sum(
                self.device.read_register(block, unit, address) for unit in range(units)
            )
            for prefix, block, registers, units in blocks
            for name, address in _counter_addresses(registers).items()
            if self._simulation.timed or "_cycles" not in name
        }


def _counter_addresses(block: type) -> dict[str, int]:
    found = {r.name: r.address() for r in registers_of(block) if r.offset in _COUNTER_OFFSETS}
    if block is EngineRegisters:
        stalls = EngineRegisters.STALL_CYCLES
        found |= {f"{stalls.name}.{cause.name.lower()}": stalls.address(cause) for cause in Stall}
    return found
