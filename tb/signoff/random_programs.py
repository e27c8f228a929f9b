"""A million random WQEs on `native`, against the reference. docs/random-testing.md has the method.

Each round has a seed, and the next round has the next.
"""

import argparse
import gc
import os
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor

from msgengine.sw.errors import Error, RunError
from msgengine.tb.build import settings
from msgengine.tb.programs.rounds import GROUPS, Tally, run_round
from msgengine.tb.programs.shape import Shape
from msgengine.tb.progress import track

WQES = 1_000_000
ROUND_WQES = 10_000
_COMMAND = "python -m msgengine.tb.signoff.random_programs"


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


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog=_COMMAND, description=__doc__)
    parser.add_argument("--wqes", type=int, default=WQES, help="how many to run, at least")
    parser.add_argument("--seed", type=int, default=1, help="of the first round")
    parser.add_argument("--jobs", type=int, default=settings.cores(), help="rounds run at once")
    options = parser.parse_args(arguments)
    if min(options.wqes, options.jobs) < 1 or options.seed < 0:
        parser.error("--wqes and --jobs must be at least 1, and --seed at least 0")

    sizes = [min(left, ROUND_WQES) for left in range(options.wqes, 0, -ROUND_WQES)]
    tally, failures = Tally(), 0
    try:
        for result in _results(list(enumerate(sizes, options.seed)), options.jobs):
            if isinstance(result, str):
                failures += 1
                print(result, flush=True)
            else:
                tally += result
    except Error as error:
        print(f"error: {error}", file=sys.stderr)
        return error.exit_status

    seen = Counter(key[0] for key in tally if len(key) > 1)
    rows = {
        "seeds": f"{options.seed} to {options.seed + len(sizes) - 1}",
        **{str(key[0]): f"{count:,}" for key, count in tally.items() if len(key) == 1},
        **{group: f"{seen[group]} of {size}" for group, size in GROUPS.items()},
        "rounds with a mismatch": str(failures),
        "processor seconds": f"{sum(os.times()[:4]):.0f}",
    }
    for name, value in rows.items():
        print(f"{name:42}{value:>12}")
    has_gaps = options.wqes >= WQES and any(seen[group] < size for group, size in GROUPS.items())
    return int(bool(failures) or has_gaps)


if __name__ == "__main__":
    gc.set_threshold(100_000)  # A program's events are many and live long.
    sys.exit(main())
