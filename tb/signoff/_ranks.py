"""Ranks that are forks of this process, so that they need not import anything again."""

import multiprocessing
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any, Self

_GRACE_S = 3
_FAREWELL_S = 60


@dataclass(frozen=True)
class Failure:
    """A rank raised, died or did not answer."""

    cause: str


DIED = Failure("the rank died")
SILENT = Failure("the rank did not answer in time")


class Ranks:
    """Each rank calls `serve(rank, task)` for one task after another, and `leave()` at the end."""

    def __init__(
        self, count: int, serve: Callable[[int, Any], Any], leave: Callable[[], object] = object
    ) -> None:
        context = multiprocessing.get_context("fork")
        self._pipes: list[Connection] = []
        self._processes = []
        self._in_step = True
        for rank in range(count):
            ours, theirs = context.Pipe()
            self._pipes.append(ours)
            process = context.Process(target=self._serve, args=(rank, theirs, serve, leave))
            process.start()
            theirs.close()
            self._processes.append(process)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def run(self, task: object, timeout_s: float = 1800) -> list[Any]:
        """Each rank's result, or its `Failure`. Once one has raised, the rest have little time."""
        results: list[Any] = [SILENT] * len(self._pipes)
        busy = {pipe: rank for rank, pipe in enumerate(self._pipes)}
        self._in_step = False
        for pipe in busy:
            with suppress(OSError):
                pipe.send(task)
        deadline = time.monotonic() + timeout_s
        while busy and (ready := wait(busy, max(0, deadline - time.monotonic()))):
            pipe = next(each for each in busy if each in ready)
            rank = busy.pop(pipe)
            try:
                results[rank] = pipe.recv()
            except (EOFError, OSError):
                results[rank] = DIED
            if isinstance(results[rank], Failure) and results[rank] != DIED:
                deadline = min(deadline, time.monotonic() + _GRACE_S)
        self._in_step = not busy
        return results

    def close(self) -> None:
        for pipe in self._pipes:
            with suppress(OSError):
                pipe.send(None)
            pipe.close()
        deadline = time.monotonic() + _FAREWELL_S * self._in_step
        for process in self._processes:
            process.join(max(0, deadline - time.monotonic()))
            process.kill()
            process.join()

    def _serve(
        self,
        rank: int,
        pipe: Connection,
        serve: Callable[[int, Any], Any],
        leave: Callable[[], object],
    ) -> None:
        for parents in self._pipes:
            parents.close()
        with suppress(EOFError, OSError):
            while (task := pipe.recv()) is not None:
                try:
                    result = serve(rank, task)
                except BaseException:
                    result = Failure(f"rank {rank}: {traceback.format_exc()}")
                pipe.send(result)
        leave()


def failures(results: list[Any]) -> str:
    """Empty if there are none."""
    return "\n".join(dict.fromkeys(each.cause for each in results if isinstance(each, Failure)))
