"""Two MPI processes give one process's bytes and cycles, and are 1.5 times as quick as one thread.

Times are of the whole command. They mean something only while two cores are otherwise idle. The
three ways take turns, since a machine's speed drifts.
"""

import filecmp
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from msgengine.sw.errors import RunError
from msgengine.tb.cli.program import run_program
from msgengine.tb.mpi.local import SHARED_MEMORY, TCP, launcher, loopback_bytes
from msgengine.tb.studies._commands import Measured, build_native, measure_run

SPEEDUP = 1.5
ALONE = "one thread"
TRANSPORTS = {"shared memory": SHARED_MEMORY, "TCP": TCP}

app = typer.Typer(add_completion=False)


@app.command(help=__doc__)
def check(
    ranks: int = 32,
    size: str = "8M",
    rounds: Annotated[int, typer.Option(min=1, help="Each way's quickest run counts.")] = 3,
    timed: Annotated[bool, typer.Option(help="Whether a low speed-up is a miss.")] = True,
) -> None:
    build_native()
    found = [_run_each_way(ranks, size) for _ in range(rounds)]
    quickest = {
        name: min((each[name] for each in found), key=lambda run: run.wall_s) for name in found[0]
    }
    speedups = {name: quickest[ALONE].wall_s / run.wall_s for name, run in quickest.items()}
    print(f"{'':14}{'cycles':>9}{'real s':>8}{'CPU s':>7}{'MB each':>9}{'speed-up':>10}")
    for name, run in quickest.items():
        costs = f"{run.wall_s:8.1f}{run.cpu_s:7.1f}{run.peak_bytes / 1e6:9.0f}"
        print(f"{name:14}{run.report['cycles']:9}{costs}{speedups[name]:10.2f}")
    if slow := [name for name in TRANSPORTS if timed and speedups[name] < SPEEDUP]:
        raise RunError(f"through {' and '.join(slow)}, the speed-up is below {SPEEDUP}")


def _run_each_way(ranks: int, size: str) -> dict[str, Measured]:
    options = ["all_reduce", "--ranks", ranks, "--size", size, "--dtype", "bf16", "--output"]
    files = [f"rank{rank}.npy" for rank in range(ranks)]
    with tempfile.TemporaryDirectory() as folder:
        wanted = Path(folder, ALONE)
        runs = {ALONE: measure_run([*options, wanted])}
        for name, environment in TRANSPORTS.items():
            found, before = Path(folder, name), loopback_bytes()
            split = runs[name] = measure_run([*options, found], launcher(2), environment)
            same_bytes = filecmp.cmpfiles(wanted, found, files, shallow=False)[0] == files
            if not same_bytes or split.report | {"wall_s": 0} != runs[ALONE].report | {"wall_s": 0}:
                raise RunError(f"through {name}, the result is not that of one process")
            if environment is TCP and loopback_bytes() - before < split.report["cross_rack_bytes"]:
                raise RunError("this MPI did not use TCP when told to")
    return runs


if __name__ == "__main__":
    run_program(app)
