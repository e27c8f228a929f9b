"""The processes of an MPI job. Only this module uses MPI.

It makes no collective call and waits by polling. So Ctrl-C gets through, a process that waits gives
up its core, and one that fails can tell the others wherever they are.
"""

import os
import pickle
import socket
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import msgengine
from msgengine.sw.errors import Error, ToolError, UsageError
from msgengine.sw.processes import Processes
from msgengine.tb.mpi.launch import launched_count

_T = TypeVar("_T")

_EAGER_S = 0.002  # of yielding, before it sleeps between polls
_NAP_S = 0.0002
_FAREWELL = "farewell"


class Stopped(BaseException):
    """Another process has ended. It is no Exception, so that nothing tries to go on after it."""


@dataclass(frozen=True)
class Failure:
    process: int
    host: str
    error: Error | KeyboardInterrupt


class MpiProcesses(Processes):
    """Each must end with `part`, however it ends."""

    def __init__(self) -> None:
        try:
            from mpi4py import MPI
        except (ImportError, RuntimeError) as error:  # the latter if it finds no MPI library
            raise ToolError(
                f"running under mpiexec needs mpi4py and an MPI library: {error}".partition("\n")[0]
                + "; install them with: pip install mpi4py mpich"
            ) from None
        self._world, self._status = MPI.COMM_WORLD, MPI.Status()
        self.index, self.count = self._world.rank, self._world.size
        if launched_count() not in (None, self.count):
            raise ToolError(
                f"mpiexec started {launched_count()} processes, but mpi4py sees {self.count}; "
                "use the mpiexec of the MPI library that mpi4py loads"
            )
        self._others = [index for index in range(self.count) if index != self.index]
        self._sending: list[Any] = []
        self._farewells: dict[int, Failure | None] = {}

    def greet(self) -> None:
        """Learn who shares this host, and make sure that all will do the same."""
        host, task = socket.gethostname(), (msgengine.__version__, sys.argv[1:])
        hosts, tasks = zip(*self.gather("greeting", (host, task)), strict=True)
        self.on_this_host = hosts.count(host)
        if any(each != task for each in tasks):
            raise UsageError("all processes need the same arguments and version of msgengine")

    def trade(self, topic: str, letters: Sequence[_T]) -> list[_T]:
        for other in self._others:
            self._send(other, topic, letters[other])
        answers = list(letters)
        for other in self._others:
            theirs, answers[other] = self._receive(other)
            if theirs == _FAREWELL:
                raise Stopped
            if theirs != topic:
                raise ToolError(f"process {other} is at {theirs}, but {self.index} is at {topic}")
        self._flush()
        return answers

    def part(self, error: Error | KeyboardInterrupt | None) -> Failure | None:
        """Wait for all to end. Each then learns the failure of the first that had one."""
        own = None if error is None else Failure(self.index, socket.gethostname(), error)
        self._farewells[self.index] = own
        for other in self._others:
            self._send(other, _FAREWELL, own)
        while len(self._farewells) < self.count:
            _wait(lambda: self._world.Iprobe(status=self._status))
            self._receive(self._status.source)
        self._flush()
        return next(filter(None, (self._farewells[index] for index in range(self.count))), None)

    def _send(self, other: int, topic: str, letter: object) -> None:
        data = pickle.dumps((topic, letter), pickle.HIGHEST_PROTOCOL)
        self._sending.append(self._world.Isend(data, other))

    def _receive(self, other: int) -> tuple[str, Any]:
        _wait(lambda: self._world.Iprobe(other, status=self._status))
        data = bytearray(self._status.count)
        self._world.Recv(data, other)
        topic, letter = pickle.loads(data)
        if topic == _FAREWELL:
            self._farewells[other] = letter
        return topic, letter

    def _flush(self) -> None:
        """A long message moves only while its sender is in MPI."""
        while self._sending:
            _wait(self._sending[-1].Test)
            self._sending.pop()


def _wait(ready: Callable[[], bool]) -> None:
    eager_until = time.monotonic() + _EAGER_S
    while not ready():
        if time.monotonic() < eager_until:
            os.sched_yield()
        else:
            time.sleep(_NAP_S)
