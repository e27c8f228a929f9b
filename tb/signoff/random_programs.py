"""A million random WQEs on `native`, against the reference. docs/random-testing.md has the method.

Each round has a seed, and the next round has the next.
"""

import gc
import os
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Annotated

import typer
from typer import Option

from msgengine.sw.errors import RunError
from msgengine.sw.names import counted
from msgengine.tb.build import settings
from msgengine.tb.cli.program import run_program
from msgengine.tb.programs.rounds import GROUPS, Tally, run_round
from msgengine.tb.programs.shape import Shape
from msgengine.tb.progress import track

WQES = 1_000_000
ROUND_WQES = 10_000
_COMMAND = "python -m msgengine.tb.signoff.random_programs"

app = typer.Typer(add_completion=False)


def _round(seed: int, wqes: int) -> Tally | str:
    """What came up, or what went wrong."""
    try:
        return run_round(Shape.draw(seed), "native", seed, wqes)
    except RunError as error:
        return f"FAILED seed {seed}: {error}\n  repeat: {_COMMAND} --seed {seed} --wqes {wqes}"


def _results(rounds: list[tuple[int, int]], jobs: int) -> Iterator[Tally | str]:
    if min(jobs, len(rounds)) == 1:
        yield from (_round(*each) for each in track(rounds, "random programs"))
        return
    pool = ProcessPoolExecutor(jobs)
    try:
        futures = [pool.submit(_round, *each) for each in rounds]
        yield from (future.result() for future in track(futures, "random programs"))
    finally:
        pool.shutdown(cancel_futures=True)


@app.command(help=__doc__)
def check(
    wqes: Annotated[int, Option(min=1, metavar="N", help="How many to run, at least.")] = WQES,
    seed: Annotated[int, Option(min=0, metavar="N", help="Of the first round.")] = 1,
    jobs: Annotated[int, Option(min=0, metavar="N", help="Rounds at a time; 0: one a core.")] = 0,
) -> None:
    sizes = [min(left, ROUND_WQES) for left in range(wqes, 0, -ROUND_WQES)]
    tally, failures = Tally(), 0
    for result in _results(list(enumerate(sizes, seed)), jobs or settings.cores()):
        if isinstance(result, str):
            failures += 1
            print(result, flush=True)
        else:
            tally += result

    seen = Counter(key[0] for key in tally if len(key) > 1)
    rows = {
        "seeds": f"{seed} to {seed + len(sizes) - 1}",
        **{str(key[0]): f"{count:,}" for key, count in tally.items() if len(key) == 1},
        **{group: f"{seen[group]} of {size}" for group, size in GROUPS.items()},
        "rounds with a mismatch": str(failures),
        "processor seconds": f"{sum(os.times()[:4]):.0f}",
    }
    for name, value in rows.items():
        print(f"{name:42}{value:>12}")
    if failures:
        raise RunError(f"{counted(failures, 'round')} had a mismatch")
    if wqes >= WQES and (gaps := [group for group, size in GROUPS.items() if seen[group] < size]):
        raise RunError(f"some of these never came up: {'; '.join(gaps)}")


if __name__ == "__main__":
    gc.set_threshold(100_000)  # A program's events are many and live long.
    run_program(app)
