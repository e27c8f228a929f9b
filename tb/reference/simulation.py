"""The `reference` simulator."""

import math
from collections.abc import Callable

from msgengine.hw.abi.posted import Target
from msgengine.hw.abi.status import Status
from msgengine.sw.checks import whole_number
from msgengine.sw.device import Event
from msgengine.sw.errors import UsageError
from msgengine.sw.topology import Topology
from msgengine.tb.models.faults import Injector
from msgengine.tb.models.host import Host
from msgengine.tb.models.memory import Memory
from msgengine.tb.models.simulation import ModelledSimulation
from msgengine.tb.models.transport import Transport
from msgengine.tb.reference.chip import Chip
from msgengine.tb.reference.order import Order
from msgengine.tb.reference.subgraph import RunningSubgraph

_MOST_BYTES = 1 << 30
"""Over all ranks. The arrays, the devices and a self-check each hold copies in host memory."""


class ReferenceSimulation(ModelledSimulation):
    """No RTL. The seed picks one of the legal orders; the same seed picks the same.

    Having no time, its watchdogs fire only when nothing else can happen.
    """

    name = "reference"
    timed = False

    _chips: list[Chip]

    def __init__(self, topology: Topology, seed: int = 0) -> None:
        super().__init__(topology, seed)
        self._order = Order(self.seed)
        self._host = Host()
        memories = [Memory() for _ in range(topology.ranks)]
        self._transport = Transport(topology, memories, self._on_command)
        self.devices = self._chips = [
            Chip(rank, topology, self._host, memory, self._transport, self._order)
            for rank, memory in enumerate(memories)
        ]
        timeline = self._order.timeline
        self._injector = Injector(self, self._chips, self._transport, timeline, self._host)

    @classmethod
    def check_job_size(cls, topology: Topology, bytes_per_rank: int) -> None:
        if bytes_per_rank > (most := _MOST_BYTES // topology.ranks):
            raise UsageError(
                f"{bytes_per_rank:,} bytes a rank are too many for the reference, which takes "
                f"{most:,} on {topology.ranks} ranks"
            )

    @property
    def now(self) -> int:
        return self._order.now

    def settle(self) -> None:
        self._run(lambda: self._transport.settled)

    def advance(self, cycles: int) -> None:
        end = self.now + whole_number("cycles", cycles)
        self._run(lambda: False, end)
        self._move_to(end)

    def run_until(self, done: Callable[[], bool]) -> bool:
        return self._run(done)

    def record_events(self) -> None:
        """Only the engines have events here."""
        for engine in (engine for chip in self._chips for engine in chip.engines):
            engine.events = engine.events or []

    def take_events(self) -> list[Event]:
        taken = []
        for chip in self._chips:
            for unit, engine in enumerate(chip.engines):
                if events := engine.events:
                    engine.events = []
                    taken += [
                        Event(cycle, chip.rank, Target.ENGINE, unit, lane, fields)
                        for cycle, lane, fields in events
                    ]
        return sorted(taken, key=lambda event: event.cycle)

    def close(self) -> None:
        """It holds no process and no file."""

    def _on_command(self, cycle: int, rank: int, nic: int, command: int) -> None:
        self._order.in_turn("link", (rank, nic), self._chips[rank].doorbells[nic].command, command)

    def _run(self, finished: Callable[[], bool], limit: float = math.inf) -> bool:
        while not finished():
            self._order.wake_watchers()
            due = (self._order.timeline.next_cycle, self._transport.next_cycle)
            cycle = min((each for each in due if each is not None), default=None)
            if cycle is not None and cycle <= limit:
                self._move_to(cycle)
            elif cycle is not None or not self._fire_watchdog(limit):
                return False
        return True

    def _move_to(self, cycle: int) -> None:
        # Our own time moves first, so that what the transport sets off is not in its past.
        self._order.timeline.run_until(cycle)
        self._transport.run_until(cycle)

    def _fire_watchdog(self, limit: float) -> bool:
        deadlines: dict[RunningSubgraph, int] = {
            subgraph: deadline
            for chip in self._chips
            for engine in chip.engines
            for subgraph in engine.running.values()
            if (deadline := subgraph.deadline) is not None and deadline <= limit
        }
        if deadlines:
            first = min(deadlines, key=deadlines.__getitem__)
            self._move_to(max(self.now, deadlines[first]))
            first.interrupt(Status.WATCHDOG)
        return bool(deadlines)
