"""One rank under cocotb: its tops, joined to each other and to the models."""

from collections.abc import Callable
from functools import partial

from msgengine.hw.abi.posted import Target
from msgengine.tb.models.axi_slave import AxiSlave, Beat
from msgengine.tb.models.memory import Memory, latency_cycles
from msgengine.tb.simulators.instance import Instance
from msgengine.tb.simulators.registers import RegisterPort
from msgengine.tb.simulators.rtl_device import RtlDevice, Surroundings
from msgengine.tb.simulators.tops import POLLING_PORT, Place, own_latency


class Chip(RtlDevice):
    def __init__(
        self, rank: int, memory: Memory, instances: dict[Place, Instance], around: Surroundings
    ) -> None:
        super().__init__(rank, memory, around)
        self.instances = instances
        self.memory_ports: dict[tuple[Place, str], AxiSlave] = {}
        self._active = False
        for (block, unit), instance in instances.items():
            listen = partial(self._listen, instance)
            self.registers[block, unit] = RegisterPort(instance.name, instance.send, listen)
            listen("m_axis", self._with_cycle(partial(self._route, instance.name)))
            self._serve_memory((block, unit), memory)
            instance.watch_inputs(self._note_progress, but=f"{POLLING_PORT}_r")
            if block == Target.ENGINE:
                around.liveness.cores.append(partial(instance.read, "core_awake"))
            if block == Target.NIC:
                listen("m_axis_link", self._with_cycle(partial(self._on_answer, unit)))

    @property
    def active(self) -> bool:
        return self._active

    def sample_active(self) -> None:
        """Call this when time stops: host accesses come from a thread that may not touch ports."""
        self._active = bool(self.instances[Target.DISPATCHER, 0].read("active"))

    def _carry(self, place: Place, arrival: int, beat: Beat) -> None:
        self._timeline.at(arrival, 0, self.instances[place].send, "s_axis", beat)

    def _with_cycle(self, take: Callable[[int, Beat], None]) -> Callable[[Beat], None]:
        return lambda beat: take(int(self._timeline.now), beat)

    def _serve_memory(self, place: Place, memory: Memory) -> None:
        instance, fixed = self.instances[place], own_latency(self._around.topology, place[0])

        def latency(addr: int) -> int:
            return fixed or latency_cycles(self._around.topology, addr)

        channels = {channel.name for channel in instance.pinout.channels}
        for port, width in instance.pinout.memory_ports.items():
            name, respond = f"{instance.name} {port}", partial(_respond, instance, port)
            slave = AxiSlave(name, width, memory, self._timeline, latency, respond)
            self.memory_ports[place, port] = slave
            for end, take in {"ar": slave.take_ar, "aw": slave.take_aw, "w": slave.take_w}.items():
                if f"{port}_{end}" in channels:
                    self._listen(instance, f"{port}_{end}", take)

    def _note_progress(self) -> None:
        self._around.liveness.progress = int(self._timeline.now)

    def _listen(self, instance: Instance, channel: str, take: Callable[[Beat], None]) -> None:
        def take_as_progress(beat: Beat) -> None:
            self._note_progress()
            take(beat)

        instance.listen(channel, take if channel == f"{POLLING_PORT}_ar" else take_as_progress)


def _respond(instance: Instance, port: str, channel: str, beat: Beat) -> None:
    instance.send(f"{port}_{channel}", beat)
