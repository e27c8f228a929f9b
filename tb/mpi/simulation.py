"""`native`, with each process running some of the ranks."""

from collections.abc import Callable, Mapping
from dataclasses import astuple
from math import ceil
from typing import NamedTuple

from msgengine.hw.abi.format import NEVER
from msgengine.sw.device import Event, Traffic
from msgengine.sw.errors import UsageError
from msgengine.sw.faults import Fault
from msgengine.sw.names import counted
from msgengine.sw.processes import Processes
from msgengine.sw.topology import Topology
from msgengine.tb.mpi.border import Border, lookahead
from msgengine.tb.mpi.device import SharedDevice
from msgengine.tb.native.simulation import NativeSimulation


class _Standing(NamedTuple):
    """Where a process is, as it tells the others at a meeting."""

    cycle: int
    next_cycle: int
    """Neither it nor a packet that it ships does anything before this."""
    follows: bool
    may_give_up: bool
    is_busy: bool
    progress: int
    patience: int


class SplitSimulation(NativeSimulation):
    """Each process runs alone for as long as no packet from another can arrive. Then all meet.

    A call ends in the cycle in which the last process has what it waits for, as in one process. So
    one that has it sooner follows the others, and never passes the foremost.
    """

    has_pes = False

    def __init__(self, topology: Topology, seed: int, processes: Processes) -> None:
        if processes.count > topology.ranks:
            raise UsageError(
                f"{processes.count} processes are more than the {counted(topology.ranks, 'rank')}; "
                "start fewer processes, or simulate more ranks"
            )
        if any(each != topology for each in processes.gather("the topology", topology)):
            raise UsageError("the processes have read different topologies; give all the same file")
        self._processes = processes
        shares, self._own = processes.shares(topology.ranks), processes.own(topology.ranks)
        super().__init__(topology, seed)
        self.devices = [
            SharedDevice(self._chip_of.get(rank), owner, processes, self._rejoin)
            for owner, share in enumerate(shares)
            for rank in share
        ]
        self._border = Border(self._kernel, self._transport.ports, shares, self._own)
        self._lookahead = lookahead(topology, shares)
        self._meet_at = self._cycle
        self._follows = self._may_give_up = self._together = self._hung = False

    def _own_ranks(self) -> range:
        return self._own

    def settle(self) -> None:
        super().settle()
        self._rejoin()

    def advance(self, cycles: int) -> None:
        super().advance(cycles)
        self._rejoin()

    def wait(self, packets: Mapping[tuple[int, int], int]) -> bool:
        super().wait({key: sequence for key, sequence in packets.items() if key[0] in self._own})
        return self._rejoin()

    def traffic(self) -> Traffic:
        counts = self._processes.gather("the traffic", astuple(super().traffic()))
        return Traffic(*map(sum, zip(*counts, strict=True)))

    def inject(self, fault: Fault) -> None:
        raise UsageError("faults are injected in one process only; leave out mpiexec")

    def take_events(self) -> list[Event]:
        shares = self._processes.gather("the events", super().take_events())
        return sorted((event for share in shares for event in share), key=lambda each: each.cycle)

    def _run(
        self,
        done: Callable[[], bool],
        end: int | None = None,
        cycles_left: Callable[[], int] = lambda: NEVER,
    ) -> bool:
        """Whether anything can still happen is for a meeting to say."""
        self._may_give_up = end is None
        super()._run(lambda: done() or self._hung, NEVER - 1 if end is None else end, cycles_left)
        return done()

    def _rejoin(self) -> bool:
        """Follow until all have ended their runs. False if they gave up."""
        self._follows, self._may_give_up, self._together = True, False, False
        self._meet_at = self._cycle
        super()._run(lambda: self._together, NEVER - 1)
        hung, self._follows, self._hung = self._hung, False, False
        self._meet_at = self._cycle  # what the host does next was not foreseen
        return not hung

    def _turn(self, limit: int, most_cycles: int) -> None:
        if self._cycle < self._meet_at:
            super()._turn(min(limit, self._meet_at), most_cycles)
        else:
            self._plan(self._meet())

    def _meet(self) -> list[_Standing]:
        shipments, liveness = self._border.ship(), self._liveness
        arrivals = [ceil(packet.arrival) for each in shipments for packet in each.packets]
        own = _Standing(
            self._cycle,
            max(self._cycle, min([self._next_cycle(), *arrivals])),
            self._follows,
            self._may_give_up,
            bool(arrivals) or self._transport.next_cycle is not None or self._computes(),
            liveness.progress,
            liveness.deadline - liveness.progress,
        )
        letters = self._processes.trade("a meeting", [(own, each) for each in shipments])
        for _, shipment in letters:
            self._border.land(shipment)
        return [standing for standing, _ in letters]

    def _computes(self) -> bool:
        """It is slow to ask each core, and matters only once nothing else has happened for long."""
        liveness = self._liveness
        return self._cycle >= liveness.deadline and any(awake() for awake in liveness.cores)

    def _next_cycle(self) -> int:
        timelines = self._transport.next_cycle, self._timeline.next_cycle
        return min([self._kernel.next_cycle, *filter(None, timelines)])

    def _plan(self, everyone: list[_Standing]) -> None:
        """All have the same facts, and so come to the same conclusions."""
        foremost = max(each.cycle for each in everyone)
        level = all(each.cycle == foremost for each in everyone)
        self._together = level and all(each.follows for each in everyone)
        self._meet_at = min(each.next_cycle for each in everyone) + self._lookahead
        if any(each.may_give_up for each in everyone):
            progress = max(each.progress for each in everyone)
            deadline = max(foremost, progress + max(each.patience for each in everyone))
            self._meet_at = min(self._meet_at, deadline)
            if level and foremost == deadline:
                self._liveness.note(foremost)
                self._hung = not any(each.is_busy for each in everyone)
        if self._follows:
            self._meet_at = min(self._meet_at, foremost)
