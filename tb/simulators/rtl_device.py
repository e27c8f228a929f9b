"""What a rank is on every simulator of the RTL: its tops, and the host's ways to them."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from msgengine.hw.abi import posted
from msgengine.hw.abi.format import NEVER
from msgengine.hw.abi.posted import Target
from msgengine.sw.checks import whole_number
from msgengine.sw.errors import RunError, UsageError
from msgengine.sw.pe import PES
from msgengine.sw.topology import Topology
from msgengine.tb.models.axi_slave import Beat
from msgengine.tb.models.device import ModelledDevice
from msgengine.tb.models.host import Host
from msgengine.tb.models.memory import Bytes
from msgengine.tb.models.pe import Ports
from msgengine.tb.models.pe_grid import PeGrid
from msgengine.tb.models.timeline import Timeline
from msgengine.tb.models.transport import Transport
from msgengine.tb.simulators.liveness import Liveness
from msgengine.tb.simulators.pe_clock import PeClock
from msgengine.tb.simulators.registers import RegisterPort
from msgengine.tb.simulators.tops import Place


def end_of_advance(now: int, cycles: int) -> int:
    return now + whole_number("cycles", cycles, most=NEVER - 2 - now)


@dataclass(frozen=True)
class Surroundings:
    """What all ranks share.

    `run(left)` advances the simulation until `left()` is 0. That takes at least `left()` cycles.
    """

    topology: Topology
    timeline: Timeline
    transport: Transport
    host: Host
    liveness: Liveness
    run: Callable[[Callable[[], int]], None]
    pe_clock: PeClock

    def settle(self, devices: Iterable["RtlDevice"]) -> None:
        ports = [port for device in devices for port in device.registers.values()]
        for port in ports:
            if port.unanswered():
                self.run(port.unanswered)
        self.run(lambda: not self.transport.settled)
        for port in ports:
            port.check()


class RtlDevice(ModelledDevice):
    def __init__(self, rank: int, memory: Bytes, around: Surroundings) -> None:
        super().__init__(rank, around.host, memory, around.transport)
        self.registers: dict[Place, RegisterPort] = {}
        self._around = around
        self._timeline = around.timeline
        self._posted_cycles = around.topology.cycles(around.topology.posted_write_ns)
        self.pes = PeGrid(Ports(around.topology, around.pe_clock, memory, self._post_from_pe))

    @abstractmethod
    def _carry(self, place: Place, arrival: int, beat: Beat) -> None:
        """Offer a posted write to a top, from the cycle `arrival` on."""

    def flood(self, place: Place, beat: Beat, count: int) -> None:
        """For faults: post the same write many times."""
        arrival = int(self._timeline.now) + self._posted_cycles
        for _ in range(count):
            self._carry(place, arrival, beat)

    def forget_accesses(self) -> None:
        """The tops have been reset, and will not answer the register accesses under way."""
        for port in self.registers.values():
            port.abandon()

    def _write_register(self, block: Target, unit: int, address: int, value: int) -> None:
        self._register_port(block, unit).write(address, value)

    def _read_register(self, block: Target, unit: int, address: int) -> int:
        port = self._register_port(block, unit)
        self._around.run(port.unanswered)
        port.read(address)
        self._around.run(port.unanswered)
        port.check()
        return port.value

    def _register_port(self, block: Target, unit: int) -> RegisterPort:
        if (block, unit) not in self.registers:
            raise UsageError(f"rank {self.rank} has no {Target(block).name.lower()} {unit}")
        return self.registers[block, unit]

    def _post(self, address: int, message: bytes) -> None:
        if not self._leads_somewhere(address):
            raise UsageError(f"rank {self.rank} has no block at the address {address:#010x}")
        beat = {"dest": address, "data": int.from_bytes(message, "little")}
        self._route("the host", int(self._timeline.now), beat)

    def _post_from_pe(self, number: int, address: int, message: int) -> None:
        self._route(f"PE {number}", self._around.pe_clock.now, {"dest": address, "data": message})

    def _route(self, origin: str, cycle: int, beat: Beat) -> None:
        """Start a posted write on its way."""
        self._accept_posted(origin, cycle, beat)
        block, unit = _place_of(beat["dest"])
        if block not in (Target.HOST, Target.PE):
            self._carry((Target(block), unit), cycle + self._posted_cycles, beat)

    def _accept_posted(self, origin: str, cycle: int, beat: Beat) -> None:
        """All that a posted write needs, other than being carried to a top."""
        address, message = beat["dest"], beat["data"]
        if not self._leads_somewhere(address):
            raise RunError(
                f"{origin} posted a write to {address:#010x}, where its rank has no "
                "block; check the routes and reply addresses that it was given"
            )
        if _place_of(address)[0] == Target.HOST:
            arrival = cycle + self._posted_cycles
            self._timeline.at(arrival, 0, self._host.receive, self.rank, address, message)
        elif _place_of(address)[0] == Target.PE:
            deliver = partial(self.pes.write, address, message)
            self._around.pe_clock.at(cycle + self._posted_cycles, deliver)
        self._around.liveness.note_posted(self.rank, address, message)

    def _leads_somewhere(self, address: int) -> bool:
        place = _place_of(address)
        is_pe = place[0] == Target.PE and place[1] < PES
        is_known = place[0] == Target.HOST or is_pe or place in self.registers
        return is_known and not address >> posted.ADDRESS.bits

    def _on_answer(self, nic: int, cycle: int, beat: Beat) -> None:
        self._transport.answer(cycle, self.rank, nic, beat["user"], beat["data"])


def _place_of(address: int) -> tuple[int, int]:
    return posted.ADDRESS["target"].get(address), posted.ADDRESS["unit"].get(address)
