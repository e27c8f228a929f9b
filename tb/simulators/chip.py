"""One rank: its tops, joined to each other and to the models."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from msgengine.hw.abi import posted
from msgengine.hw.abi.format import LINE_BYTES
from msgengine.hw.abi.posted import Target
from msgengine.sw.errors import RunError, UsageError
from msgengine.sw.topology import Topology
from msgengine.tb.models.axi_slave import AxiSlave, Beat
from msgengine.tb.models.host import Host, ModelledDevice
from msgengine.tb.models.memory import Memory, latency_cycles
from msgengine.tb.models.timeline import Timeline
from msgengine.tb.models.transport import Transport
from msgengine.tb.simulators.instance import Instance
from msgengine.tb.simulators.liveness import Liveness
from msgengine.tb.simulators.registers import RegisterPort

Place = tuple[Target, int]
"""A kind of block, and which one."""

_POLLS = "m_axi_semaphore_ar"


@dataclass(frozen=True)
class Surroundings:
    """What all ranks share. `run` advances the simulation until a condition holds."""

    topology: Topology
    timeline: Timeline
    transport: Transport
    host: Host
    liveness: Liveness
    run: Callable[[Callable[[], bool]], None]


class Chip(ModelledDevice):
    def __init__(
        self, rank: int, memory: Memory, instances: dict[Place, Instance], around: Surroundings
    ) -> None:
        super().__init__(rank, around.host, memory, around.transport)
        self.instances = instances
        self._active = False
        self._around = around
        self._timeline = around.timeline
        self._posted_cycles = around.topology.cycles(around.topology.posted_write_ns)
        self.registers: dict[Place, RegisterPort] = {}
        for (block, unit), instance in instances.items():
            self.registers[block, unit] = RegisterPort(instance, partial(self._listen, instance))
            self._listen(instance, "m_axis", partial(self._on_posted, instance))
            self._serve_memory(instance, block)
            if block == Target.NIC:
                self._listen(instance, "m_axis_link", partial(self._on_answer, unit))

    @property
    def active(self) -> bool:
        return self._active

    def sample_active(self) -> None:
        """Call this when time stops: host accesses come from a thread that may not touch ports."""
        self._active = bool(self.instances[Target.DISPATCHER, 0].read("active"))

    def _write_register(self, block: Target, unit: int, address: int, value: int) -> None:
        self._register_port(block, unit).write(address, value)

    def _read_register(self, block: Target, unit: int, address: int) -> int:
        port = self._register_port(block, unit)
        self._around.run(port.is_idle)
        port.read(address)
        self._around.run(port.is_idle)
        port.check()
        return port.value

    def _register_port(self, block: Target, unit: int) -> RegisterPort:
        if (block, unit) not in self.registers:
            raise UsageError(f"rank {self.rank} has no {Target(block).name.lower()} {unit}")
        return self.registers[block, unit]

    def _post(self, address: int, message: bytes) -> None:
        if len(message) != LINE_BYTES:
            raise UsageError(f"a posted write has {LINE_BYTES} bytes, not {len(message)}")
        if not self._route({"dest": address, "data": int.from_bytes(message, "little")}):
            raise UsageError(f"rank {self.rank} has no block at the address {address:#010x}")

    def _on_posted(self, origin: Instance, beat: Beat) -> None:
        if not self._route(beat):
            raise RunError(
                f"{origin.name} posted a write to {beat['dest']:#010x}, where its rank has no "
                "block; check the routes and reply addresses that it was given"
            )

    def _route(self, beat: Beat) -> bool:
        """Start a posted write on its way. False if its address leads nowhere."""
        address, message = beat["dest"], beat["data"]
        block, unit = posted.ADDRESS["target"].get(address), posted.ADDRESS["unit"].get(address)
        arrival = self._timeline.now + self._posted_cycles
        if address >> posted.ADDRESS.bits:
            return False
        if block == Target.HOST:
            self._timeline.at(arrival, 0, self._host.receive, self.rank, address, message)
        elif (block, unit) in self.instances:
            self._timeline.at(arrival, 0, self.instances[Target(block), unit].send, "s_axis", beat)
        else:
            return False
        self._around.liveness.note_posted(self.rank, address, message)
        return True

    def _on_answer(self, nic: int, beat: Beat) -> None:
        cycle = int(self._timeline.now)
        self._transport.answer(cycle, self.rank, nic, beat["user"], beat["data"])

    def _serve_memory(self, instance: Instance, block: Target) -> None:
        channels = {channel.name: channel for channel in instance.pinout.channels}
        widths = {
            name[:-2]: channel.widths["data"] // 8
            for name, channel in channels.items()
            if name.startswith("m_axi_") and name.endswith(("_r", "_w"))
        }
        latency = partial(_latency, self._around.topology, block)
        for port, width in widths.items():
            name, respond = f"{instance.name} {port}", partial(_respond, instance, port)
            slave = AxiSlave(name, width, self._memory, self._timeline, latency, respond)
            for end, take in {"ar": slave.take_ar, "aw": slave.take_aw, "w": slave.take_w}.items():
                if f"{port}_{end}" in channels:
                    self._listen(instance, f"{port}_{end}", take)

    def _listen(self, instance: Instance, channel: str, take: Callable[[Beat], None]) -> None:
        liveness, timeline = self._around.liveness, self._timeline

        def take_as_progress(beat: Beat) -> None:
            liveness.progress = int(timeline.now)
            take(beat)

        instance.listen(channel, take if channel == _POLLS else take_as_progress)


def _latency(topology: Topology, block: Target, addr: int) -> int:
    """A doorbell unit reads only ring entries, and from further away than the other blocks."""
    if block == Target.NIC:
        return topology.cycles(topology.ring_read_ns)
    return latency_cycles(topology, addr)


def _respond(instance: Instance, port: str, channel: str, beat: Beat) -> None:
    instance.send(f"{port}_{channel}", beat)
