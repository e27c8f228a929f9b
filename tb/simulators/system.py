"""The multi-rank simulation inside the cocotb process."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from cocotb.clock import Clock
from cocotb.task import resume
from cocotb.triggers import Timer

from msgengine.hw.abi.format import NEVER
from msgengine.hw.abi.posted import Target
from msgengine.sw.device import Event
from msgengine.sw.topology import Topology
from msgengine.tb.models.axi_slave import ProtocolError
from msgengine.tb.models.host import Host
from msgengine.tb.models.memory import Memory
from msgengine.tb.models.simulation import ModelledSimulation
from msgengine.tb.models.timeline import Timeline
from msgengine.tb.models.transport import Transport
from msgengine.tb.simulators import pins
from msgengine.tb.simulators.chip import Chip
from msgengine.tb.simulators.cocotb_faults import CocotbInjector
from msgengine.tb.simulators.instance import Instance
from msgengine.tb.simulators.liveness import Liveness
from msgengine.tb.simulators.options import Options
from msgengine.tb.simulators.pe_clock import PeClock
from msgengine.tb.simulators.pinout import Pinout
from msgengine.tb.simulators.rtl_device import Surroundings, end_of_advance
from msgengine.tb.simulators.tops import (
    KINDS,
    RESET_EDGES,
    Place,
    events_of,
    straps_by_place,
    top_name,
)

_RESET_CYCLES = RESET_EDGES - 1
_VISIT_PS = 250  # after a rising edge, while the clock is still high
_CYCLE_PS = 1000
_CLOCK_STOP_CYCLES = 50  # for a shorter jump, letting the clock run costs less than restarting it


class System(ModelledSimulation):
    """Rising edge n is at n nanoseconds, and `now` is the edge to come.

    Its blocking methods must be called in a thread made by `cocotb.task.bridge`.
    """

    name = "cocotb"

    _chips: list[Chip]

    def __init__(
        self,
        dut: Any,
        pinouts: Mapping[str, Pinout],
        topology: Topology,
        seed: int,
    ) -> None:
        super().__init__(topology, seed)
        self._dut = dut
        self._pinouts = pinouts
        self._options = Options()
        self._cycle = 0
        self._clock = Clock(dut.clk, _CYCLE_PS, "ps", impl="gpi")
        self._drive_now = pins.writer(dut.now)
        self._events: list[Event] = []
        memories = [Memory() for _ in range(topology.ranks)]
        self._timeline, self._host, self._liveness = Timeline(), Host(), Liveness(topology)
        self._transport = Transport(topology, memories, self._on_command)
        self._pe_timeline = Timeline()
        self._around = around = Surroundings(
            topology,
            self._timeline,
            self._transport,
            self._host,
            self._liveness,
            self._finish,
            PeClock(self._pe_timeline, self._liveness),
        )
        self.devices = self._chips = [
            Chip(rank, memory, self._place(rank), around) for rank, memory in enumerate(memories)
        ]
        self._instances = [each for chip in self._chips for each in chip.instances.values()]
        self._injector = CocotbInjector(self, self._chips, around)

    def _place(self, rank: int) -> dict[Place, Instance]:
        """Take a rank's tops from the harness's pool, and put them in reset."""
        instances: dict[Place, Instance] = {}
        units = self.topology.units
        for (block, unit), straps in straps_by_place(self.topology).items():
            port = partial(self._port, f"{KINDS[block]}{rank * units[block] + unit}")
            instance = Instance(top_name(rank, (block, unit)), port, self._pinouts[KINDS[block]])
            instance.reset(**straps)
            instances[block, unit] = instance
        return instances

    def _port(self, instance: str, name: str) -> Any:
        return self._dut[f"{instance}_{name}"]

    async def power_on(self) -> None:
        self._drive_now(0)
        self._clock.start()
        await Timer(_RESET_CYCLES * _CYCLE_PS + _VISIT_PS, "ps")
        self._cycle = _RESET_CYCLES + 1
        self._timeline.run_until(_RESET_CYCLES)
        self._transport.run_until(_RESET_CYCLES)
        self._pe_timeline.run_until(_RESET_CYCLES)

    @property
    def now(self) -> int:
        return self._cycle

    def settle(self) -> None:
        self._around.settle(self._chips)

    def advance(self, cycles: int) -> None:
        end = end_of_advance(self._cycle, cycles)
        resume(self._run)(lambda: self._cycle == end, end)

    def run_until(self, done: Callable[[], bool]) -> bool:
        return resume(self._run)(done, NEVER)

    def configure(self, options: Options) -> None:
        self._options = options
        for instance in self._instances:
            instance.configure(options, self.seed)

    def record_events(self) -> None:
        self._options = replace(self._options, events=True)

    def take_events(self) -> list[Event]:
        events, self._events = self._events, []
        return events

    def close(self) -> None:
        """There is nothing to release: the process ends."""

    def _on_command(self, cycle: int, rank: int, nic: int, command: int) -> None:
        self._liveness.progress = cycle
        self._chips[rank].instances[Target.NIC, nic].send("s_axis_link", {"data": command})

    def _finish(self, cycles_left: Callable[[], int]) -> None:
        if cycles_left() and not resume(self._run)(lambda: not cycles_left(), NEVER):
            raise ProtocolError("a register access or the opening of a QP was never answered")

    async def _run(self, done: Callable[[], bool], end: int) -> bool:
        """Run until `done()`. If `end` is NEVER, give up when nothing can happen any more."""
        one_cycle = Timer(_CYCLE_PS, "ps")
        liveness = self._liveness
        liveness.progress = self._cycle
        while not (done() or (end == NEVER and liveness.gives_up(self._cycle, self._transport))):
            leap = liveness.after_futile_polls(self._cycle) if end == NEVER else 0
            if leap > self._cycle and not (self._timeline.next_cycle or self._transport.next_cycle):
                await self._jump(leap)
            following = min(self._visit(), liveness.deadline if end == NEVER else end)
            if following <= self._cycle + 1 or not self._options.sleep or done():
                await one_cycle
                self._cycle += 1
            else:
                await self._jump(following)
        for chip in self._chips:
            chip.sample_active()
        return done()

    def _visit(self) -> int:
        """Prepare the coming edge. Returns the next cycle in which anything is due."""
        cycle, following = self._cycle, NEVER
        self._transport.run_until(cycle)
        self._timeline.run_until(cycle)
        self._drive_now(cycle)
        if self._options.events:
            self._collect_events()
        everyone = not self._options.sleep
        for instance in self._instances:
            if instance.due <= cycle or everyone:
                instance.step(cycle)
            if instance.due < following:
                following = instance.due
        self._pe_timeline.run_until(cycle)
        following = min(following, self._pe_timeline.next_cycle or NEVER)
        if following <= cycle:
            return cycle + 1
        return min(
            following, self._timeline.next_cycle or NEVER, self._transport.next_cycle or NEVER
        )

    async def _jump(self, cycle: int) -> None:
        cycles = cycle - self._cycle
        if cycles < _CLOCK_STOP_CYCLES:
            await Timer(cycles * _CYCLE_PS, "ps")
        else:
            self._clock.stop()
            await Timer(cycles * _CYCLE_PS - _VISIT_PS, "ps")
            self._clock.start()
            await Timer(_VISIT_PS, "ps")
        self._cycle = cycle
        # What the host does next starts from here.
        self._transport.run_until(cycle - 1)
        self._timeline.run_until(cycle - 1)
        self._pe_timeline.run_until(cycle - 1)

    def _collect_events(self) -> None:
        for chip in self._chips:
            for place, instance in chip.instances.items():
                if instance.due <= self._cycle and (port := instance.read("events")):
                    self._events += events_of(self._cycle, chip.rank, place, port)
