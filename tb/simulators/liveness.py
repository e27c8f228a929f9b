"""Decides when nothing can happen any more, although a WAIT may still poll."""

from collections import Counter
from collections.abc import Callable

from msgengine.hw.abi import posted
from msgengine.hw.abi.format import NEVER
from msgengine.hw.abi.posted import Kind
from msgengine.hw.abi.registers import EngineRegisters
from msgengine.sw.topology import Topology
from msgengine.tb.models.transport import Transport

LONGEST_POLL = 1 << EngineRegisters.POLL_LIMIT.format["value"].max


class Liveness:
    """With nothing in flight, only a poll or a watchdog can lead to progress.

    So all is over once every WAIT has polled again and every watchdog has had its time. `progress`
    is the latest cycle in which a beat moved that was not part of a poll. A routine may compute
    for long with no beat, so `cores` has a function for each engine that says if its core is awake.
    """

    def __init__(self, topology: Topology) -> None:
        self.progress = 0
        self.cores: list[Callable[[], int]] = []
        self._expected = 0
        latencies = topology.hbm_latency_ns, topology.sram_latency_ns, topology.ring_read_ns
        longest_trip = topology.cycles(max(*latencies, topology.posted_write_ns))
        self._patience = self._least_patience = 2 * (LONGEST_POLL + longest_trip)
        self._watchdogs: dict[tuple[int, int, int], int] = {}  # by rank, engine and context
        self._running = Counter[int]()  # how many there are of each length

    @property
    def deadline(self) -> int:
        """The cycle in which to ask `gives_up`, unless there is progress first."""
        return min(max(self.progress, self._expected) + self._patience, NEVER - 1)

    def gives_up(self, cycle: int, transport: Transport) -> bool:
        if cycle < self.deadline:
            return False
        self.note(cycle)
        return transport.next_cycle is None and not self._computing()

    def after_futile_polls(self, cycle: int) -> int:
        """With nothing in flight: the cycle to go on from, leaving out polls of unchanged memory.

        All polls tick at once at each multiple of their longest period, and no engine can tell one
        such cycle from another. So time may leap from one to the last before a watchdog's tick.
        """
        quiet = cycle - max(self.progress, self._expected) - self._least_patience
        if cycle % LONGEST_POLL or quiet < 0 or self._computing():
            return cycle
        periods = [1 << log2 for log2 in +self._running if 2 << log2 > quiet]
        ticks = (cycle + -cycle % period for period in periods)
        return max(cycle, min(ticks, default=0) - LONGEST_POLL)

    def _computing(self) -> bool:
        return any(awake() for awake in self.cores)

    def note(self, cycle: int) -> None:
        """Count that cycle as progress."""
        if cycle > self.progress:
            self.progress = cycle

    def expect(self, cycle: int) -> None:
        """A model will do more than poll in that cycle."""
        self._expected = max(self._expected, cycle)

    def note_posted(self, rank: int, address: int, message: int) -> None:
        """Learn which watchdogs run, from the posted writes that start and end subgraphs."""
        kind = posted.ADDRESS["kind"].get(address)
        if kind not in (Kind.LAUNCH, Kind.DONE):
            return
        layout = posted.MESSAGES[Kind(kind)]
        context = rank, layout["engine"].get(message), layout["context"].get(message)
        if context in self._watchdogs:
            self._running[self._watchdogs.pop(context)] -= 1
        if kind == Kind.LAUNCH:
            self._watchdogs[context] = log2 = layout["watchdog_log2"].get(message)
            self._running[log2] += 1
        self._patience = self._least_patience + (2 << max(+self._running, default=0))
