"""Two MPI processes give one process's bytes and cycles, and are 1.5 times as quick as one thread.

Times are of the whole command. They mean something only while two cores are otherwise idle.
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

app = typer.Typer(add_completion=False)


@app.command(help=__doc__)
def check(
    ranks: int = 32,
    size: str = "8M",
    timed: Annotated[bool, typer.Option(help="Whether a low speed-up is a miss.")] = True,
) -> None:
    options = ["all_reduce", "--ranks", ranks, "--size", size, "--dtype", "bf16", "--output"]
    build_native()
    misses = []
    print(
        f"{'':14}{'cycles':>9}{'real s':>8}{'CPU s':>7}{'MB each':>9}{'TCP MB':>8}{'speed-up':>10}"
    )
    with tempfile.TemporaryDirectory() as folder:
        wanted = Path(folder, "alone")
        alone = measure_run([*options, wanted])
        _show("one thread", alone, 0, 1)
        for name, environment in {"shared memory": SHARED_MEMORY, "TCP": TCP}.items():
            found, before = Path(folder, name), loopback_bytes()
            split = measure_run([*options, found], launcher(2), environment)
            carried, speedup = loopback_bytes() - before, alone.wall_s / split.wall_s
            _show(name, split, carried, speedup)
            files = [f"rank{rank}.npy" for rank in range(ranks)]
            same_bytes = filecmp.cmpfiles(wanted, found, files, shallow=False)[0] == files
            if not same_bytes or split.report | {"wall_s": 0} != alone.report | {"wall_s": 0}:
                misses.append(f"through {name}, the result is not that of one process")
            if environment is TCP and carried < split.report["cross_rack_bytes"]:
                misses.append("this MPI did not use TCP when told to")
            if timed and speedup < SPEEDUP:
                misses.append(f"through {name}, the speed-up is below {SPEEDUP}")
    if misses:
        raise RunError("; ".join(misses))


def _show(name: str, run: Measured, carried: int, speedup: float) -> None:
    costs = f"{run.wall_s:8.1f}{run.cpu_s:7.1f}{run.peak_bytes / 1e6:9.0f}{carried / 1e6:8.0f}"
    print(f"{name:14}{run.report['cycles']:9}{costs}{speedup:10.2f}", flush=True)


if __name__ == "__main__":
    run_program(app)
