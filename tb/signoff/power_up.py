"""Runs bench cases and an AllReduce under Icarus, from random contents of registers and RAMs."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated
from unittest.mock import patch

import numpy as np
import typer

import msgengine
from msgengine.sw.errors import Error, RunError, UsageError
from msgengine.tb.build import settings
from msgengine.tb.build.power_up import powered_up
from msgengine.tb.cli.program import run_program
from msgengine.tb.designs import DESIGNS
from msgengine.tb.runner.discovery import select
from msgengine.tb.runner.result import Result, Verdict
from msgengine.tb.runner.session import Job, run_jobs

SYSTEM = "all_reduce"
CASES = (
    "doorbell.classic_random.stalled",
    "doorbell.random_full",
    "dispatcher.random_small",
    "dispatcher.random_full.stalled",
    "engine.aborts_at_random",
    "engine.classic_laps_the_rings.stalled",
    "engine.core_calls",
    "engine.firmware_random_subgraphs_small",
    SYSTEM,
)

app = typer.Typer(add_completion=False)


@app.command()
def power_up(
    test: Annotated[str, typer.Option(help=f"Bench cases or {SYSTEM}, comma-separated.")] = "",
    seeds: Annotated[int, typer.Option(min=1, help="Power-up states for each case.")] = 2,
    jobs: Annotated[int, typer.Option(min=0, help="Simulators at a time; 0: one a core.")] = 0,
    results: Annotated[Path, typer.Option(help="Logs go to its power-up.")] = Path("sim_build"),
) -> None:
    """A register that lacks its reset shows as a failed case."""
    terms = test.replace(",", " ").split() or list(CASES)
    outcomes: list[Result] = []

    def record(result: Result) -> None:
        outcomes.append(result)
        print(
            f"{result.name:48}{result.seed:4}  {result.verdict.name} {result.message}", flush=True
        )

    work = [job for term in terms if term != SYSTEM for job in jobs_for(term, seeds)]
    print(f"{'case':48}seed  verdict")
    run_jobs(work, jobs or settings.cores(), results.absolute() / "power-up", record)
    for seed in range(1, seeds + 1) if SYSTEM in terms else ():
        record(_all_reduce(seed))
    if failed := {result.name for result in outcomes if result.verdict is not Verdict.PASS}:
        raise RunError(f"wrong after a random power-up: {', '.join(sorted(failed))}")


def jobs_for(term: str, seeds: int) -> list[Job]:
    """The cases that `term` names, each on a design that has powered up with its seed."""
    jobs = []
    for case in select(term, long=False).cases:
        if (design := case.definition.design) and not case.definition.skip_icarus:
            for seed in range(1, seeds + 1):
                definition = replace(case.definition, design=powered_up(design, seed))
                jobs.append(Job(replace(case, definition=definition), "icarus", seed))
    if not jobs:
        raise UsageError(f"{term} matches no case of a block that runs under Icarus")
    return jobs


def _all_reduce(seed: int) -> Result:
    """All three tops together, as `msgengine rtl` writes them but for their initial values."""
    arrays = list(np.random.default_rng(seed).standard_normal((2, 100), np.float32))
    scrambled = {name: powered_up(design, seed) for name, design in DESIGNS.items()}
    try:
        with patch.dict(DESIGNS, scrambled), msgengine.Cluster(ranks=2, sim="icarus") as cluster:
            outputs = cluster.all_reduce(arrays).outputs
    except Error as error:
        return Result(SYSTEM, "icarus", seed, Verdict.FAIL, str(error))
    if all(np.array_equal(output, arrays[0] + arrays[1]) for output in outputs):
        return Result(SYSTEM, "icarus", seed, Verdict.PASS)
    return Result(SYSTEM, "icarus", seed, Verdict.FAIL, "the sum is wrong")


if __name__ == "__main__":
    run_program(app)
