"""`--sim verilator` and `--sim icarus`: the RTL of a few ranks, in a cocotb process."""

import shutil
import socket
import subprocess
import tempfile
import weakref
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import ClassVar, Self

from msgengine.sw.device import Event
from msgengine.sw.errors import Error, RunError, ToolError, UsageError
from msgengine.sw.topology import Topology
from msgengine.sw.waves import Waves
from msgengine.tb.build import Build, Dump, build, launch
from msgengine.tb.simulators.harness import locate, make_harness
from msgengine.tb.simulators.messages import SOCKET_VARIABLE, Failure, Start
from msgengine.tb.simulators.options import Options
from msgengine.tb.simulators.remote import Call, RemoteSimulation, Reply
from msgengine.tb.simulators.tops import KINDS

_SERVER = "msgengine.tb.simulators.cocotb_server"
_MOST_INSTANCES = {"dispatcher": 8, "engine": 16, "doorbell": 32}
_EXIT_S = 10


class CocotbSimulation(RemoteSimulation):
    """Starts a simulator, which ends with `close`, with an error, or with this process.

    Its memory has no bandwidth limits, and its `topology` says so whatever it was given.
    """

    has_pes = True

    _BATCH: ClassVar[dict[str, int]]
    """The harness holds a multiple of this many of each top, so that topologies share builds."""
    _MOST_JOB_BYTES: ClassVar[int]

    def __init__(self, topology: Topology, seed: int = 0, waves: Waves | None = None) -> None:
        topology = replace(topology, bandwidth_limits=False)
        harness = make_harness(self._pool(topology))
        places = {top: locate(top, topology) for top in (waves.tops(topology) if waves else ())}
        dump = Dump(dict(places.values()), waves.first_cycle, waves.last_cycle) if waves else None
        built = build(harness.design, self.name, dump)
        self._waves, self._scopes = waves, {top: path for top, (path, _) in places.items()}
        super().__init__(topology, seed)
        self._folder = Path(tempfile.mkdtemp(prefix=f"msgengine-{self.name}-"))
        ours, theirs = socket.socketpair()
        with theirs:
            self._connection = Connection(ours.detach())
            self._process = launch(
                built,
                _SERVER,
                self._folder,
                environment={SOCKET_VARIABLE: str(theirs.fileno())},
                pass_fds=[theirs.fileno()],
            )
        self._release = weakref.finalize(
            self, _release, self._process, self._connection, self._folder
        )
        with suppress(ConnectionError):  # the call below reports a simulator that did not start
            self._connection.send(Start(topology, seed, harness.pinouts))
        self.settle()

    @classmethod
    def with_waves(cls, topology: Topology, seed: int, waves: Waves) -> Self:
        return cls(topology, seed, waves)

    @classmethod
    def default_topology(cls, ranks: int) -> Topology:
        return Topology.small(ranks)

    @classmethod
    def _pool(cls, topology: Topology) -> dict[str, int]:
        wanted = {KINDS[block]: count * topology.ranks for block, count in topology.units.items()}
        for kind, count in wanted.items():
            if count > _MOST_INSTANCES[kind]:
                raise UsageError(
                    f"{topology.ranks} ranks of this topology have {count} {kind}s, and "
                    f"{cls.name} runs {_MOST_INSTANCES[kind]} at most; use fewer ranks, engines "
                    "or NICs, or the `native` simulator"
                )
        return {kind: count + -count % cls._BATCH[kind] for kind, count in wanted.items()}

    @classmethod
    def check_job_size(cls, topology: Topology, bytes_per_rank: int) -> None:
        cls._pool(topology)
        most = cls._MOST_JOB_BYTES // topology.ranks
        if bytes_per_rank > most:
            raise UsageError(
                f"{bytes_per_rank} bytes a rank would take {cls.name} too long: on "
                f"{topology.ranks} ranks its limit is {most}; use a smaller size or the "
                "`native` simulator"
            )

    def configure(self, *, stall: float = 0, sleep: bool = True, events: bool = False) -> None:
        """Set all three, from now on.

        `stall` is the share of its chances on which each channel holds back, at random from the
        seed. Without `sleep`, every top gets every clock edge, which changes no result. `events`
        collects the tops' events for `take_events`.
        """
        self._call(Call("configure", (Options(stall, sleep, events),)))

    def record_events(self) -> None:
        self._call(Call("record_events"))

    def take_events(self) -> list[Event]:
        return list(self._call(Call("take_events")))

    def close(self) -> None:
        if self._release.alive:
            with suppress(OSError, subprocess.TimeoutExpired):
                self._connection.send(Call("close"))
                self._process.wait(None if self._waves else _EXIT_S)
            try:
                self._deliver_waves()
            finally:
                self._release()

    def _deliver_waves(self) -> None:
        if self._waves:
            from msgengine.tb.waves.delivery import deliver  # slow, as it loads Amaranth

            deliver(self._folder, self._waves, self._scopes, self._process.returncode)

    def _exchange(self, call: Call) -> Reply:
        if not self._release.alive:
            raise UsageError(f"this {self.name} simulation has ended; start a new one")
        try:
            self._connection.send(call)
            reply: Reply | Failure = self._connection.recv()
        except (EOFError, ConnectionError):
            raise self._abandon(None) from None
        except BaseException:  # such as Ctrl-C: calls and replies can no longer be paired
            self._release()
            raise
        if isinstance(reply, Failure):
            raise self._abandon(reply)
        return reply

    def _abandon(self, failure: Failure | None) -> Error:
        """End the simulator but keep its log, and say what happened."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_S)
        self._release.detach()
        _release(self._process, self._connection, None)
        self._deliver_waves()
        log = f"Its log is {self._folder / Build.LOG}"
        if failure is None:
            status = self._process.returncode
            return ToolError(f"{self.name} ended unexpectedly, with status {status}\n{log}")
        kind = RunError if failure.is_fault_of_run else ToolError
        return kind(f"{self.name} stopped in cycle {failure.cycle}: {failure.cause}\n{log}")


class VerilatorSimulation(CocotbSimulation):
    name = "verilator"
    _BATCH: ClassVar = {"dispatcher": 4, "engine": 4, "doorbell": 8}
    _MOST_JOB_BYTES = 64 << 20


class IcarusSimulation(CocotbSimulation):
    name = "icarus"
    _BATCH: ClassVar = {"dispatcher": 1, "engine": 1, "doorbell": 1}  # it builds in seconds
    _MOST_JOB_BYTES = 1 << 20


def _release(process: subprocess.Popen[bytes], connection: Connection, folder: Path | None) -> None:
    process.kill()
    process.wait()
    connection.close()
    if folder:
        shutil.rmtree(folder, ignore_errors=True)
