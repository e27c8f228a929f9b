"""Lets a command run under `mpiexec`, as one job with one report and one exit status."""

import functools
import os
import sys
from collections.abc import Callable
from contextlib import nullcontext, redirect_stdout
from io import StringIO
from typing import Any

from msgengine.sw.errors import Error, ToolError
from msgengine.tb.cli.program import explain
from msgengine.tb.mpi.launch import joins_a_job


def under_mpi(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        run = functools.partial(command, **arguments)
        return _run_as_one_job(run) if joins_a_job() else run()

    return wrapper


def _run_as_one_job(run: Callable[[], None]) -> None:
    from msgengine.sw.processes import as_one_of
    from msgengine.tb.mpi.processes import MpiProcesses, Stopped

    processes = MpiProcesses()
    caught: BaseException | None = None
    try:
        quiet = redirect_stdout(StringIO()) if processes.index else nullcontext()
        with as_one_of(processes), quiet:
            processes.greet()
            run()
    except BaseException as error:
        caught = error
    failure = processes.part(None if isinstance(caught, Stopped) else _to_tell(caught))
    if failure is None:
        if caught:
            raise ToolError("another process ended early, though with no error")
        return
    speaks = not processes.index or os.environ.get("MSGENGINE_DEBUG")
    if caught and speaks and failure.process == processes.index:
        raise caught
    if isinstance(failure.error, KeyboardInterrupt):
        raise failure.error
    if processes.index:
        sys.exit(failure.error.exit_status)
    raise type(failure.error)(f"process {failure.process}, on {failure.host}: {failure.error}")


def _to_tell(error: BaseException | None) -> Error | KeyboardInterrupt | None:
    """As one of the few classes that set the exit status, which any process can rebuild."""
    if error is None or isinstance(error, KeyboardInterrupt):
        return error
    explained = explain(error)
    plain = next(kind for kind in type(explained).__mro__ if kind.__module__ == Error.__module__)
    told: Error = plain(str(explained))
    return told
