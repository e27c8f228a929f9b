"""A `Simulation` whose state lives in another process: the proxy, and the loop that serves it."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

from msgengine.hw.abi.posted import Target
from msgengine.sw import pe
from msgengine.sw.device import Device, Endpoint, Health, Region, Simulation, Traffic
from msgengine.sw.errors import UsageError
from msgengine.sw.faults import Fault
from msgengine.sw.topology import Topology


@dataclass(frozen=True)
class Call:
    """A method of the simulation, or of the device of `rank`."""

    method: str
    arguments: tuple[object, ...] = ()
    rank: int | None = None


@dataclass(frozen=True)
class Reply:
    now: int
    result: Any = None
    refusal: str | None = None
    """The message of a UsageError, after which the simulation goes on."""


def serve(simulation: Simulation, connection: Connection) -> None:
    """Answer calls until `close`. An error other than UsageError is left to the caller."""
    while True:
        call: Call = connection.recv()
        target = simulation if call.rank is None else simulation.devices[call.rank]
        try:
            result = getattr(target, call.method)(*call.arguments)
        except UsageError as error:
            connection.send(Reply(simulation.now, refusal=str(error)))
        else:
            connection.send(Reply(simulation.now, result))
        if call.method == "close":
            return


class RemoteSimulation(Simulation):
    """A subclass says how a call reaches `serve`."""

    def __init__(self, topology: Topology, seed: int = 0) -> None:
        super().__init__(topology, seed)
        self.devices = [_RemoteDevice(rank, self._call) for rank in range(topology.ranks)]
        self._now = 0

    @abstractmethod
    def _exchange(self, call: Call) -> Reply: ...

    def _call(self, call: Call) -> Any:
        reply = self._exchange(call)
        self._now = reply.now
        if reply.refusal is not None:
            raise UsageError(reply.refusal)
        return reply.result

    @property
    def now(self) -> int:
        return self._now

    def settle(self) -> None:
        self._call(Call("settle"))

    def advance(self, cycles: int) -> None:
        self._call(Call("advance", (cycles,)))

    def wait(self, packets: Mapping[tuple[int, int], int]) -> bool:
        return bool(self._call(Call("wait", (dict(packets),))))

    def wait_for_pes(self, pes: Sequence[tuple[int, int]]) -> list[pe.Report | None]:
        return list(self._call(Call("wait_for_pes", (list(pes),))))

    def traffic(self) -> Traffic:
        traffic: Traffic = self._call(Call("traffic"))
        return traffic

    def inject(self, fault: Fault) -> None:
        self._call(Call("inject", (fault,)))

    def repair(self) -> None:
        self._call(Call("repair"))

    def strikes(self) -> list[tuple[str, int]]:
        return list(self._call(Call("strikes")))


class _RemoteDevice(Device):
    def __init__(self, rank: int, call: Callable[[Call], Any]) -> None:
        self._rank = rank
        self._send = call

    def _call(self, method: str, *arguments: object) -> Any:
        return self._send(Call(method, arguments, self._rank))

    def write_memory(self, addr: int, data: bytes) -> None:
        self._call("write_memory", addr, bytes(data))

    def read_memory(self, addr: int, length: int) -> bytes:
        return bytes(self._call("read_memory", addr, length))

    def write_register(self, block: Target, unit: int, address: int, value: int) -> None:
        self._call("write_register", block, unit, address, value)

    def read_register(self, block: Target, unit: int, address: int) -> int:
        return int(self._call("read_register", block, unit, address))

    def post(self, address: int, message: bytes) -> None:
        self._call("post", address, bytes(message))

    def add_region(self, region: Region) -> None:
        self._call("add_region", region)

    def remove_region(self, key: int) -> bool:
        return bool(self._call("remove_region", key))

    def health(self) -> Health:
        health: Health = self._call("health")
        return health

    def connect(self, nic: int, qp: int, peer: Endpoint, epoch: int) -> None:
        self._call("connect", nic, qp, peer, epoch)

    def start_pe(self, number: int, program: Sequence[pe.Instruction]) -> None:
        self._call("start_pe", number, list(program))

    def stop_pe(self, number: int) -> None:
        self._call("stop_pe", number)
