"""The boundary between the driver and whatever plays the hardware.

To plug in an FPGA or an emulator, subclass both classes and name the `Simulation` in the
entry-point group `msgengine.simulators`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

from msgengine.hw.abi.events import Lane
from msgengine.hw.abi.posted import Target
from msgengine.sw import pe
from msgengine.sw.checks import whole_number
from msgengine.sw.errors import UsageError
from msgengine.sw.faults import Fault
from msgengine.sw.processes import Processes
from msgengine.sw.topology import Topology
from msgengine.sw.waves import Waves


@dataclass(frozen=True)
class Region:
    """Memory that the NICs may touch. `key` serves as both its lkey and its rkey."""

    key: int
    addr: int
    length: int
    remote_write: bool = True


@dataclass(frozen=True)
class Endpoint:
    """One end of a connection: a QP, by its number on its NIC."""

    rank: int
    nic: int
    qp: int


@dataclass(frozen=True)
class Health:
    """What a host can learn about a chip, whether or not the chip answers."""

    alive: bool = True
    resets: int = 0
    """Since power-on. A reset clears the registers and closes the QPs; memory and regions stay."""
    dead_nics: frozenset[int] = frozenset()
    """Those that have failed, or whose link is down."""


class Device(ABC):
    """One rank, as its host sees it. Each method is one host access."""

    @abstractmethod
    def write_memory(self, addr: int, data: bytes) -> None:
        """Takes no simulated time."""

    @abstractmethod
    def read_memory(self, addr: int, length: int) -> bytes:
        """Takes no simulated time. Memory that was never written reads as zero."""

    @abstractmethod
    def write_register(self, block: Target, unit: int, address: int, value: int) -> None:
        """Queue a write. It has taken effect after `Simulation.settle`."""

    @abstractmethod
    def read_register(self, block: Target, unit: int, address: int) -> int:
        """Read after the block's queued writes. The simulation runs until the answer comes."""

    @abstractmethod
    def post(self, address: int, message: bytes) -> None:
        """Send a posted write of `hw.abi.posted`, without waiting for it to arrive."""

    @abstractmethod
    def add_region(self, region: Region) -> None:
        """Register a region with all of this rank's NICs, replacing any with the same key."""

    @abstractmethod
    def remove_region(self, key: int) -> bool | None:
        """Refuse this key from now on.

        True if a write that it allowed may yet land, by the next `Simulation.settle`.
        """

    def health(self) -> Health:
        return Health()

    @abstractmethod
    def connect(self, nic: int, qp: int, peer: Endpoint, epoch: int) -> None:
        """Flush this end of a connection and open it afresh, by the next `Simulation.settle`.

        Both ends must be given the same epoch. Packets of any other epoch are dropped.
        """

    def start_pe(self, number: int, program: Sequence[pe.Instruction]) -> None:
        """Give an idle PE a program, without waiting for it. Only if `Simulation.has_pes`."""
        raise UsageError("this device has no PEs")

    def stop_pe(self, number: int) -> None:
        """Have a PE end as ABORTED, unless it ends first. Only if `Simulation.has_pes`."""
        raise UsageError("this device has no PEs")


@dataclass(frozen=True)
class Traffic:
    """What was seen at the devices' boundaries since the simulation began."""

    host_accesses_during_run: int
    """`Device` calls made while that device's dispatcher held a packet not yet retired, or one of
    its PEs ran."""
    payload_bytes: int
    """Bytes that NICs placed in a peer's memory."""
    cross_rack_bytes: int = 0
    """Those of them that came from another rack."""


@dataclass(frozen=True)
class Event:
    """One valid lane of a top's event port, as rising edge `cycle` samples it.

    `fields` are those of `hw.abi.events.EVENT`, other than `valid`.
    """

    cycle: int
    rank: int
    block: Target
    unit: int
    lane: Lane
    fields: dict[str, int]


class Simulation(ABC):
    """Owns one `Device` a rank, and alone advances time. Every call blocks."""

    name: ClassVar[str]
    """What reports call it."""
    timed: ClassVar[bool] = True
    """Whether its cycle counts are those of the RTL. If not, they only order events."""
    has_pes: ClassVar[bool] = False
    """Whether it has `wait_for_pes`, and its devices `start_pe` and `stop_pe`."""

    devices: Sequence[Device]
    on_progress: Callable[[int, Traffic], None] | None = None
    """A simulator may call this a few times a second as it runs, with `now` and `traffic()`."""

    def __init__(self, topology: Topology, seed: int = 0) -> None:
        self.topology = topology
        self.seed = whole_number("seed", seed)

    @classmethod
    def with_waves(cls, topology: Topology, seed: int, waves: Waves) -> Self:
        """A simulation that dumps `waves.tops(topology)`, and writes the save file as it closes."""
        raise UsageError(f"{cls.name} has no signals to dump; waves need a simulator of the RTL")

    @classmethod
    def split(cls, topology: Topology, seed: int, over: Processes) -> "Simulation":
        """This process's part of a simulation whose ranks several processes share."""
        raise UsageError(
            f"{cls.name} cannot share its ranks among {over.count} processes; "
            "use the simulator native, or leave out mpiexec"
        )

    @classmethod
    def default_topology(cls, ranks: int) -> Topology:
        return Topology(ranks)

    @classmethod  # noqa: B027
    def check_job_size(cls, topology: Topology, bytes_per_rank: int) -> None:
        """Raise UsageError, with advice, if such a job would take unreasonably long."""

    @property
    @abstractmethod
    def now(self) -> int:
        """The current cycle."""

    @abstractmethod
    def settle(self) -> None:
        """Run until every queued register write and connection has taken effect."""

    @abstractmethod
    def advance(self, cycles: int) -> None:
        """Run for this many cycles."""

    @abstractmethod
    def wait(self, packets: Mapping[tuple[int, int], int]) -> bool:
        """Run until, for each `(rank, stream): sequence`, that packet has retired.

        The host sleeps until the dispatchers' RETIRED writes wake it; it accesses no device.
        Returns False if some packet has not retired and nothing can happen any more.
        """

    def wait_for_pes(self, pes: Sequence[tuple[int, int]]) -> list[pe.Report | None]:
        """Run until each `(rank, PE)` has reported on its latest program, accessing no device.

        A report is None if it has not come and nothing can happen any more.
        """
        raise UsageError(f"{self.name} has no PEs")

    @abstractmethod
    def traffic(self) -> Traffic: ...

    def inject(self, fault: Fault) -> None:
        """Make a fault happen, counting its times from the next `Device.post` or `start_pe`."""
        raise UsageError(f"{self.name} cannot inject faults")

    def repair(self) -> None:  # noqa: B027
        """End every injected fault, also those that have not begun."""

    def strikes(self) -> list[tuple[str, int]]:
        """Each injected fault as text, and how often it has struck so far."""
        return []

    def record_events(self) -> None:
        """From now on, collect the tops' events for `take_events`."""
        raise UsageError(f"{self.name} reports no events")

    def take_events(self) -> list[Event]:
        """The events since the last call, in time order. There are none unless asked for."""
        return []

    @abstractmethod
    def close(self) -> None:
        """Release processes and files. Closing twice is harmless."""
