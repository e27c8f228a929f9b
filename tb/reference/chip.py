"""One rank: its blocks, the posted writes between them, and the registers that the driver uses."""

from functools import partial

from msgengine.hw.abi.posted import ADDRESS, Target
from msgengine.hw.abi.registers import (
    REGISTER_BYTES,
    DispatcherRegisters,
    DoorbellRegisters,
    EngineRegisters,
    Register,
    registers_of,
)
from msgengine.hw.config import FULL
from msgengine.sw.errors import UsageError
from msgengine.sw.topology import Topology
from msgengine.tb.models import pe
from msgengine.tb.models.device import ModelledDevice
from msgengine.tb.models.host import Host
from msgengine.tb.models.memory import Memory
from msgengine.tb.models.pe_grid import PeGrid
from msgengine.tb.models.transport import Transport
from msgengine.tb.reference.block import Ports
from msgengine.tb.reference.dispatcher import Dispatcher
from msgengine.tb.reference.doorbell import Doorbell
from msgengine.tb.reference.engine import Engine
from msgengine.tb.reference.order import Order
from msgengine.tb.reference.pe_clock import PeClock
from msgengine.tb.reference.ring import RingReader

_WRITABLE: dict[Target, dict[Register, int]] = {
    Target.ENGINE: {
        EngineRegisters.ROUTE: FULL.qps,
        EngineRegisters.ROUTE_COUNT: 1,
        EngineRegisters.CLASSIC: 1,
        EngineRegisters.POLL_LIMIT: 1,
        EngineRegisters.FIRMWARE: 1,
        EngineRegisters.SEQUENCER: 1,
    },
    Target.NIC: {DoorbellRegisters.RINGS: 1},
    Target.DISPATCHER: {
        DispatcherRegisters.STREAM_RING: FULL.streams,
        DispatcherRegisters.STREAM_RECORDS: FULL.streams,
        DispatcherRegisters.STREAM_START: FULL.streams,
    },
}
_COUNTED = {
    *("packets", "launches", "subgraphs", "wqes", "requests", "completions", "errors", "no_recv"),
    *("nmc_bytes", "sent_bytes", "received_bytes", "memory_reads"),
}
_READABLE = {
    (block, register.address()): register.name
    for block, registers in (
        (Target.DISPATCHER, DispatcherRegisters),
        (Target.ENGINE, EngineRegisters),
        (Target.NIC, DoorbellRegisters),
    )
    for register in registers_of(registers)
    if register.name in _COUNTED
}
_OF_CONTEXTS = {
    register.address(context): (register, context)
    for register in registers_of(EngineRegisters)
    for context in range(FULL.contexts)
    if register.per == "context"
}


class Chip(ModelledDevice):
    """Streams and routes can be set up, and contexts and counters of things read. Others refuse."""

    def __init__(
        self,
        rank: int,
        topology: Topology,
        host: Host,
        memory: Memory,
        transport: Transport,
        order: Order,
    ) -> None:
        super().__init__(rank, host, memory, transport)
        self._order = order
        self.pes = PeGrid(pe.Ports(topology, PeClock(order), memory, self._post_from_pe))

        def ports(block: Target, unit: int) -> Ports:
            return Ports(memory, order, partial(self._carry, (block, unit)))

        self._dispatcher = Dispatcher(topology.engines, ports(Target.DISPATCHER, 0))
        self.engines = [Engine(n, ports(Target.ENGINE, n)) for n in range(topology.engines)]
        self.doorbells = [
            Doorbell(partial(self._answer, n), ports(Target.NIC, n).post)
            for n in range(topology.nics)
        ]
        self._blocks: dict[tuple[int, int], Dispatcher | Engine | RingReader] = {
            (Target.DISPATCHER, 0): self._dispatcher,
            **{(Target.ENGINE, n): engine for n, engine in enumerate(self.engines)},
            **{
                (Target.NIC, n): RingReader(doorbell, ports(Target.NIC, n))
                for n, doorbell in enumerate(self.doorbells)
            },
        }

    @property
    def active(self) -> bool:
        return self._dispatcher.active

    def _write_register(self, block: Target, unit: int, address: int, value: int) -> None:
        found = self._blocks.get((block, unit))
        for register, count in _WRITABLE.get(block, {}).items():
            addresses = range(register.address(), register.address(count), REGISTER_BYTES)
            if address in addresses and found:
                fields = register.format.unpack(value)
                found.write_register(register, addresses.index(address), fields)
                return
        raise UsageError(_no_register("write", block, unit, address))

    def _read_register(self, block: Target, unit: int, address: int) -> int:
        found = self._blocks.get((block, unit))
        if isinstance(found, Engine) and address in _OF_CONTEXTS:
            return found.read_context(*_OF_CONTEXTS[address])
        if isinstance(found, Engine) and address == EngineRegisters.CORE_STATUS.address():
            return found.core.status
        if (block, address) not in _READABLE or (block, unit) not in self._blocks:
            raise UsageError(_no_register("read", block, unit, address))
        return self._blocks[block, unit].counters[_READABLE[block, address]]

    def _post(self, address: int, message: bytes) -> None:
        self._carry((Target.HOST, 0), address, int.from_bytes(message, "little"))

    def _post_from_pe(self, number: int, address: int, message: int) -> None:
        self._carry((Target.PE, number), address, message)

    def _carry(self, source: tuple[int, int], address: int, message: int) -> None:
        target = ADDRESS["target"].get(address), ADDRESS["unit"].get(address)
        lane = self.rank, source, target
        if target[0] == Target.HOST:
            # A FLUSH or an ABORT must arrive before the host can recover and submit again.
            self._order.after_all("post", self._host.receive, self.rank, address, message)
        elif target[0] == Target.PE:
            self._order.in_turn("post", lane, self.pes.write, address, message)
        elif target in self._blocks:
            self._order.in_turn("post", lane, self._blocks[target].write, address, message)

    def _answer(self, nic: int, answer: int, request: int) -> None:
        self._transport.answer(self._order.now, self.rank, nic, answer, request)


def _no_register(verb: str, block: Target, unit: int, address: int) -> str:
    return (
        f"the reference cannot {verb} register {address:#x} of {block.name.lower()} {unit}; "
        "use an RTL simulator"
    )
