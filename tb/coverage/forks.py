"""Runs many cases on one model, each in a fork of a simulator that is started once."""

from contextlib import ExitStack
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory

from msgengine.sw.errors import ToolError
from msgengine.tb.build import Build, launch
from msgengine.tb.runner.discovery import Case
from msgengine.tb.runner.execute import REWRITE_ASSERTIONS, judge
from msgengine.tb.runner.order import Order
from msgengine.tb.runner.result import Result, Verdict

SOCKET_VARIABLE = "MSGENGINE_FORK_SOCKET"


class Forks(ExitStack):
    """Starts a simulator for each thread that needs one. Leaving the context ends them."""

    def __init__(self, built: Build) -> None:
        super().__init__()
        self.built = built
        self._idle: list[tuple[Connection, Path]] = []

    def run(self, case: Case, seed: int, cycles: int | None, folder: Path) -> Result:
        """Run `case` in `folder`, for at most `cycles`."""
        sim, ports = self.built.sim, self.built.ports
        order = Order(
            case.name, case.module, case.attribute, case.variant, sim, seed, ports, cycles
        )
        try:
            connection, log = self._idle.pop()
        except IndexError:
            connection, log = self._start(order)
        try:
            connection.send((order, folder, case.definition.timeout_s))
            status = connection.recv()
        except (EOFError, OSError) as error:
            output = log.read_text(errors="replace")
            raise ToolError(f"the simulator of {self.built.top} has ended:\n{output}") from error
        self._idle.append((connection, log))
        result = Result(case.name, sim, seed, Verdict.ERROR)
        judge(result, status, folder, under_cocotb=True)
        return result

    def _start(self, order: Order) -> tuple[Connection, Path]:
        folder = Path(self.enter_context(TemporaryDirectory(prefix="msgengine-")))
        ours, theirs = Pipe()
        with theirs:
            socket = theirs.fileno()
            variables = {**order.environment(), **REWRITE_ASSERTIONS, SOCKET_VARIABLE: str(socket)}
            worker = f"{__package__}.forking_worker"
            process = launch(self.built, worker, folder, environment=variables, pass_fds=[socket])
        self.callback(process.wait)
        return self.enter_context(ours), folder / Build.LOG
