"""Plants seeded faults in the RTL and counts how many the benches catch. See docs/coverage.md."""

from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from msgengine.sw.errors import RunError
from msgengine.tb.build import settings
from msgengine.tb.cli.program import run_program
from msgengine.tb.coverage.blocks import Block, blocks_named
from msgengine.tb.mutation.draw import candidates, draw
from msgengine.tb.mutation.sites import Mutant
from msgengine.tb.mutation.survivors import LIST, explained
from msgengine.tb.mutation.trial import Trial
from msgengine.tb.runner.discovery import terms

LEAST_CAUGHT = 0.95
SEED = 1

app = typer.Typer(add_completion=False)


@app.command()
def main(
    test: Annotated[str, typer.Option(help="Blocks, comma-separated; all by default.")] = "",
    seed: Annotated[int, typer.Option(help="Of the draw.")] = SEED,
    count: Annotated[int, typer.Option(min=0, help="At most this many from each part.")] = 0,
    jobs: Annotated[int, typer.Option(min=0, help="Cases at a time; 0 is one a core.")] = 0,
    results: Annotated[Path, typer.Option(help="Where mutation/ goes.")] = Path("sim_build"),
) -> None:
    """Fail if a survivor is not explained, or if under 95% of the whole draw are caught."""
    blocks, folder = blocks_named(test), results / "mutation"
    folder.mkdir(parents=True, exist_ok=True)
    verdicts: list[bool] = []
    misses = []
    print(f"{'part':12}{'possible':>9}{'drawn':>7}{'caught':>8}")
    with ThreadPoolExecutor(jobs or settings.cores()) as pool:
        for each in blocks:
            catchers, reasons = _try_block(each, seed, count, pool), explained(each.name)
            (folder / f"{each.name}.txt").write_text(_report(catchers, reasons), encoding="utf-8")
            verdicts += map(bool, catchers.values())
            for mutant, catcher in catchers.items():
                if bool(catcher) == (mutant.name in reasons):
                    problem = "is caught, but listed" if catcher else "survives, and is not listed"
                    misses.append(f"{each.name}: {mutant.name} (line {mutant.line}) {problem}")
    share = sum(verdicts) / len(verdicts)
    print(f"{'all':12}{'':9}{len(verdicts):7}{sum(verdicts):8}  {share:.1%} with seed {seed}")
    print(f"Each verdict is in {folder}, and the reasons for survivors in {LIST}")
    if share < LEAST_CAUGHT and not (test or count):
        misses.append(f"under {LEAST_CAUGHT:.0%} were caught")
    if misses:
        raise RunError("\n  ".join(["mutation is not closed", *misses]))


def _try_block(block: Block, seed: int, count: int, pool: Executor) -> dict[Mutant, str | None]:
    every = candidates(block.shipped, tuple(file for part in block.parts for file in part.files))
    possible = {part: [m for m in every if block.part_of(m.file) == part] for part in block.parts}
    drawn = {part: draw(possible[part], part.mutants, f"{seed}/{part.name}") for part in possible}
    catchers: dict[Mutant, str | None] = {}
    with Trial(
        block.cases(), [mutant for each in drawn.values() for mutant in each], pool
    ) as trial:
        for part, mutants in drawn.items():
            chosen = mutants[: count or None]
            found = list(pool.map(partial(trial.catcher, likely=tuple(terms(part.likely))), chosen))
            catchers |= zip(chosen, found, strict=True)
            caught = sum(map(bool, found))
            print(f"{part.name:12}{len(possible[part]):9,}{len(chosen):7}{caught:8}", flush=True)
    return catchers


def _report(catchers: dict[Mutant, str | None], reasons: dict[str, str]) -> str:
    return "".join(
        f"{mutant.name} (line {mutant.line}, number {mutant.number})\n"
        f"    {catcher or 'SURVIVES: ' + reasons.get(mutant.name, 'not explained')}\n"
        for mutant, catcher in catchers.items()
    )


if __name__ == "__main__":
    run_program(app)
