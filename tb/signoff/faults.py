"""Seeded runs on `native`, each with a fault: none may hang, corrupt data or leave damage.

    python -m msgengine.tb.signoff.faults [--runs 1000] [--first SEED] [--only NAME]

A run replays random work before, with and after a fault. With it, the result must be numpy's or an
error that the fault explains. A fault that finds nothing to strike is tried again on other work.
"""

import time
from collections import Counter
from collections.abc import Sequence
from typing import Annotated

import typer
from typer import Option

from msgengine.sw.errors import RunError, UsageError
from msgengine.tb.cli.program import run_program
from msgengine.tb.progress import progress_bar
from msgengine.tb.signoff.fault_runs.scenarios import SCENARIOS
from msgengine.tb.signoff.fault_runs.trial import RIGHT, Verdict, run_trial

app = typer.Typer(add_completion=False)


@app.command()
def sign_off(
    runs: Annotated[int, Option(min=1, metavar="N", help="How many seeds.")] = 1000,
    first: Annotated[int, Option(min=0, metavar="SEED", help="The first of them.")] = 0,
    only: Annotated[str, Option(metavar="NAME", help="Scenarios that start with this.")] = "",
) -> None:
    """Inject a fault into each of many random runs, and judge how they end."""
    seeds = range(first, first + runs)
    chosen = [seed for seed in seeds if SCENARIOS[seed % len(SCENARIOS)].name.startswith(only)]
    if not chosen:
        raise UsageError(f"none of these seeds has a scenario that starts with {only!r}")
    verdicts = []
    with progress_bar() as bar:
        for seed in bar.track(chosen, description="Fault runs"):
            verdicts.append(verdict := run_trial(seed))
            if verdict.violation:
                print(f"seed {seed} ({verdict.setting}), {verdict.violation}", flush=True)
    print(_table(verdicts))
    traits = Counter(trait for each in verdicts for trait in each.traits)
    print("runs with: " + ", ".join(f"{name} {count}" for name, count in sorted(traits.items())))
    print(f"processor seconds: {time.process_time():.0f}")
    if failed := [each.seed for each in verdicts if each.violation]:
        raise RunError(f"{len(failed)} runs failed; repeat one with --first {failed[0]} --runs 1")


def _table(verdicts: Sequence[Verdict]) -> str:
    groups = {each.name: [v for v in verdicts if v.scenario == each.name] for each in SCENARIOS}
    heads = ("runs", "strikes", RIGHT, "error", "FAILED")
    lines = [f"{'scenario':<24}{'  '.join(heads)}  errors by root cause"]
    for name, group in {**groups, "all": verdicts}.items():
        outcomes = Counter(each.outcome for each in group if not each.violation)
        cells = [len(group), sum(each.strikes for each in group)]
        cells += [outcomes.pop(RIGHT, 0), outcomes.total()]
        cells.append(sum(bool(each.violation) for each in group))
        row = "  ".join(f"{cell:>{len(head)}}" for cell, head in zip(cells, heads, strict=True))
        errors = ", ".join(f"{status} {count}" for status, count in outcomes.most_common())
        if group:
            lines.append(f"{name:<24}{row}  {errors if name in groups else ''}".rstrip())
    return "\n".join(lines)


if __name__ == "__main__":
    run_program(app)
