"""A stream: work that runs in order, on contexts and QPs that are its own."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress

from msgengine.hw.abi.status import Status
from msgengine.sw.checks import whole_number
from msgengine.sw.compiler import Program
from msgengine.sw.compiler.device_counts import DeviceAllToAllv
from msgengine.sw.debug.hang import explain_hang
from msgengine.sw.device import Simulation
from msgengine.sw.driver import health
from msgengine.sw.driver.arguments import checked_nic, checked_rank
from msgengine.sw.driver.buffer import Buffer
from msgengine.sw.driver.chip import Chip
from msgengine.sw.driver.connections import Connections
from msgengine.sw.driver.cores import restart_failed_cores
from msgengine.sw.driver.device_counts import bind_device_counts
from msgengine.sw.driver.flushes import await_flushes
from msgengine.sw.driver.loader import Loader, Wqes, watchdog_for
from msgengine.sw.driver.polling import Polling
from msgengine.sw.driver.queue import Batch, Queue
from msgengine.sw.driver.records import Completion, DeviceError, hung
from msgengine.sw.driver.routines import explain_traps, stop_launched_subgraphs
from msgengine.sw.driver.trigger import Trigger
from msgengine.sw.driver.work import Work
from msgengine.sw.errors import UsageError


class Stream:
    """The same stream of every rank's dispatcher. `Driver.stream` makes one."""

    def __init__(
        self,
        simulation: Simulation,
        chips: Sequence[Chip],
        queue: Queue,
        allocate: Callable[..., Buffer],
        polling: Polling,
    ) -> None:
        self._simulation = simulation
        self._chips = chips
        self._queue = queue
        self._allocate = allocate
        self._polling = polling
        self._connections = Connections(chips)
        self._settled_connections = 0
        self._loader = Loader(simulation, chips, queue, self._connections, allocate)

    def connect(self, a: int, b: int, *, nic: int = 0, channel: int = 0) -> tuple[int, int]:
        """The QP numbers, on rank `a` and on rank `b`, of a two-way connection between them.

        The same arguments give the same connection. Another `channel` gives one more on that NIC.
        """
        a, b = self._rank(a), self._rank(b)
        nic = checked_nic(nic, self._simulation.topology, a, b)
        return self._connections.hold(a, b, nic, whole_number("channel", channel))

    def trigger(self) -> Trigger:
        """Counters for work of this stream to wait on, if it is bound or loaded with them.

        Until it is freed, the cluster's WAITs poll more often: see `Driver.limit_polls`.
        """
        self._loader.triggers.append(trigger := Trigger(self._allocate, len(self._chips)))
        self._loader.resets.append(trigger._reset)
        self._polling.count_trigger(+1)
        trigger._held.callback(self._loader.triggers.remove, trigger)
        trigger._held.callback(self._loader.resets.remove, trigger._reset)
        trigger._held.callback(self._polling.count_trigger, -1)
        return trigger

    def load(
        self,
        subgraphs: Mapping[int, Wqes | Sequence[Wqes]],
        *,
        watchdog_log2: int | None = None,
        trigger: Trigger | None = None,
    ) -> Work:
        """Copy in a subgraph, or several that run in parallel, for each of some ranks.

        A rank's subgraph `i` runs on engine `i` modulo the number of engines. With a `trigger`
        there is no watchdog by default, since a peer's release may come any time later.
        A rank that has no firmware gets the shipped one for its first CALL.
        """
        if not isinstance(subgraphs, Mapping):
            raise UsageError("load takes a dictionary from each rank to its subgraphs")
        return self._loader.load(subgraphs, watchdog_for(watchdog_log2, trigger), trigger, trigger)

    def bind(
        self,
        program: Program | Sequence[Program],
        inputs: Sequence[Buffer],
        outputs: Sequence[Buffer] | None = None,
        *,
        watchdog_log2: int | None = None,
        trigger: Trigger | None = None,
    ) -> Work:
        """Copy in a program for these buffers, one for each rank of its group.

        In place, there are no `outputs`. Ranks that compiled apart give a list, which must agree.
        """
        return self._loader.bind(program, inputs, outputs, watchdog_log2, trigger)

    def bind_device_all_to_all_v(
        self,
        program: DeviceAllToAllv,
        inputs: Sequence[Buffer],
        outputs: Sequence[Buffer],
        send_counts: Sequence[Buffer],
        recv_counts: Sequence[Buffer],
        *,
        watchdog_log2: int | None = None,
        trigger: Trigger | None = None,
    ) -> Work:
        """The same for an AllToAllv that, in each run, reads `send_counts` and writes the other."""
        counts = {"send_counts": send_counts, "recv_counts": recv_counts}
        buffers = {"input": inputs, "output": outputs, **counts}
        return bind_device_counts(self._loader, program, buffers, watchdog_log2, trigger)

    def enqueue(self, *works: Work) -> None:
        """Queue work without starting it. On a full ring, start it and wait for a free slot."""
        for work in works:
            if not isinstance(work, Work):
                raise UsageError(f"expected work from load or bind, not {type(work).__name__}")
            work._check_made_by(self._loader)
        self._catch_up()
        if self._settled_connections != self._connections.opened:
            self._settle()
        for work in works:
            self._queue.append(work)

    def start(self, ranks: Iterable[int] | None = None) -> None:
        """Start what is queued, with one posted write to each rank; by default, to all."""
        ranks = range(len(self._chips)) if ranks is None else ranks
        if not isinstance(ranks, Iterable):
            raise UsageError(f"start takes a list of ranks, not {ranks!r}")
        self._queue.announce([self._rank(rank) for rank in ranks])

    def submit(self, *works: Work) -> None:
        """Queue work and start it."""
        self.enqueue(*works)
        self.start()

    def wait(self) -> Completion:
        """Run all that is queued. On a failure, recover, then raise DeviceError."""
        batch = self._queue.drain()
        now = self._simulation.now
        if any(record.status is not Status.OK for record in batch.records):
            raise self._failure(batch)
        cycles = 0 if batch.first_cycle is None else now - batch.first_cycle
        return Completion(batch.records, cycles if self._simulation.timed else None)

    def _failure(self, batch: Batch) -> DeviceError:
        """Find out what happened, and recover."""
        health.examine(self._chips)
        dead = [nic for nic in health.dead(self._chips) if nic not in self._connections.avoided]
        packets = list(zip(batch.records, batch.images, strict=True))
        is_hang = hung(batch.records, batch.stuck) and not dead
        more = explain_hang(self._chips, packets) if is_hang else ""
        more = more or explain_traps(self._chips, batch.records)
        failed = {record.rank for record in batch.records if record.status is not Status.OK}
        chips = [self._chips[rank] for rank in sorted(failed)]
        stop_launched_subgraphs(self._simulation, chips, self._queue.placements)
        await_flushes(self._simulation, chips)
        for rank in {each.rank for each in batch.records if each.status is Status.NO_FIRMWARE}:
            restart_failed_cores(self._chips[rank])
        with suppress(UsageError):  # Without QPs to move to, the next submission says so.
            self._recover()
        return DeviceError(batch.records, batch.stuck, more, dead, self._connections.avoided)

    def _catch_up(self) -> None:
        """If the stream is idle, follow the chips and NICs that have come or gone."""
        if self._queue.idle and not all(chip.health.alive for chip in self._chips):
            health.examine(self._chips)
        if self._queue.idle and self._connections.outdated:
            self._reopen()

    def _recover(self) -> None:
        for reset in self._loader.resets:
            reset()
        self._reopen()

    def _reopen(self) -> None:
        health.examine(self._chips)  # A ring must not start on a chip that has just been reset.
        for ring in self._queue.rings:
            ring.resume()
        try:
            self._connections.reset()
        finally:
            self._settle()

    def _settle(self) -> None:
        self._simulation.settle()
        self._settled_connections = self._connections.opened

    def _rank(self, rank: int) -> int:
        return checked_rank(rank, self._chips)
