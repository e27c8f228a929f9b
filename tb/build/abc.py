"""Model checking with ABC, which comes with Yosys. A problem is a circuit in binary AIGER."""

import json
import re
import signal
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from msgengine.sw.errors import ToolError
from msgengine.tb.build import cache, settings, tools

_KILLED = (-signal.SIGKILL, -signal.SIGXCPU)


@dataclass(frozen=True)
class Witness:
    """Inputs that raise `output`: for each cycle a string, with a 0 or a 1 for each input."""

    output: int
    cycles: list[str]


class Solver(Enum):
    """CaDiCaL is the quicker on a few hard cycles, and Glucose on many easy ones."""

    HARD = "-c"
    DEEP = "-g"


class OutOfTime(Exception):
    """The solver used up its processor time. That is no verdict, so it is not cached."""


def search(name: str, problem: bytes, cycles: int, solver: Solver, seconds: int) -> Witness | None:
    """How to raise an output within `cycles` cycles, or None if that cannot be done.

    Verdicts are cached by the problem's content, on a shelf called `name`.
    """
    tool = tools.require("yosys")
    solve = f"bmc3 {solver.value} -F {cycles}"
    script = f"read problem.aig; {solve}; print_status; write_cex -a witness.txt"

    def make(folder: Path) -> None:
        (folder / "problem.aig").write_bytes(problem)
        limited = ["sh", "-c", f'ulimit -c 0; ulimit -t {seconds}; exec "$@"', "sh"]
        try:
            printed = tool.run([*limited, "yosys-abc", "-s", "-c", script], folder)
        except tools.ToolFailure as failure:
            if failure.status in _KILLED:
                raise OutOfTime from None
            raise
        (folder / "problem.aig").unlink()
        (folder / "verdict.json").write_text(json.dumps(_verdict(printed, cycles, folder)))

    inputs = [problem.decode("latin-1"), script, tool.version]
    folder = cache.entry(settings.build_dir() / "proofs" / name, inputs, make)
    verdict = json.loads((folder / "verdict.json").read_text())
    return Witness(**verdict) if verdict else None


def _verdict(printed: str, cycles: int, folder: Path) -> dict[str, object] | None:
    if raised := re.search(r"Output (\d+) of miter .* was asserted in frame (\d+)", printed):
        _, *rows = (folder / "witness.txt").read_text().replace("# DONE", "").splitlines()
        return {"output": int(raised[1]), "cycles": rows[: int(raised[2]) + 1]}
    if re.search(r"^Status = 1 ", printed, re.M):
        return None
    if f"No output asserted in {cycles} frames" in printed:
        return None
    raise ToolError(f"yosys-abc gave no verdict: {printed.strip()[-400:]}")
