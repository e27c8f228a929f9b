"""Proves the properties of docs/proofs.md, reaches their covers, and plants faults in the RTL."""

import gc
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from msgengine.sw.errors import RunError, UsageError
from msgengine.tb.build import settings
from msgengine.tb.cli.program import run_program
from msgengine.tb.formal.harness import Claim, Harness
from msgengine.tb.formal.prover import Prover, Result
from msgengine.tb.formal.suite import HARNESSES, harness

app = typer.Typer(add_completion=False)


@app.command()
def proofs(
    test: Annotated[str, typer.Option(help="BLOCK or BLOCK.CLAIM, globs, comma-separated.")] = "",
    proof_only: Annotated[bool, typer.Option(help="Leave out covers and faults.")] = False,
    seconds: Annotated[int, typer.Option(min=1, help="Processor time for each question.")] = 600,
    jobs: Annotated[int, typer.Option(min=0, help="Solvers at a time; 0: one a core.")] = 0,
    results: Annotated[Path, typer.Option(help="Traces go to its folder proofs.")] = Path(
        "sim_build"
    ),
) -> None:
    """A claim that is chosen brings along the claims that it rests on."""
    terms = [f"{term}.*".split(".")[:2] for term in test.lower().replace(",", " ").split() or ["*"]]
    for block, _ in terms:
        if not any(fnmatchcase(name, block) for name in HARNESSES):
            raise UsageError(f"{block} matches no block; there are {', '.join(HARNESSES)}")
    gc.disable()  # it would walk millions of gates over and over, and find no garbage
    print(f"{'claim':30}{'method':20}{'cover':>5}  {'faults':8}verdict")
    failed: list[str] = []
    checked_claims: list[Claim] = []
    for name in HARNESSES:
        if patterns := [pattern for block, pattern in terms if fnmatchcase(name, block)]:
            stated = harness(name)
            claims = _choose(stated, patterns)
            checked_claims += claims
            prover = Prover(stated, results / "proofs", seconds)
            with ThreadPoolExecutor(jobs or settings.cores()) as pool:
                checked = pool.map(partial(prover.check, proof_only=proof_only), claims)
                failed += _report(stated, zip(claims, checked, strict=True))
    if failed:
        raise RunError(f"not proved: {', '.join(failed)}")
    print(_summary(checked_claims, proof_only))


def _summary(claims: list[Claim], proof_only: bool) -> str:
    covers = sum(claim.has_cover for claim in claims)
    bounded = sum(claim.method.is_bounded for claim in claims)
    proved = f"{covers} claims and {len(claims) - covers} lemmas hold, {bounded} only to a bound"
    faults = sum(len(claim.faults) for claim in claims)
    return proved if proof_only else f"{proved}; {covers} covers reached, {faults} faults caught"


def _choose(stated: Harness, patterns: list[str]) -> list[Claim]:
    chosen: set[str] = set()
    for pattern in patterns:
        matches = [claim for name, claim in stated.claims.items() if fnmatchcase(name, pattern)]
        if not matches:
            raise UsageError(f"{stated.name} has no claim {pattern}: {', '.join(stated.claims)}")
        chosen = chosen.union(*({claim.name, *stated.rests_on(claim)} for claim in matches))
    return [claim for name, claim in stated.claims.items() if name in chosen]


def _report(stated: Harness, results: Iterable[tuple[Claim, Result]]) -> list[str]:
    """Print a row for each claim, with the cycles at which its cover and its faults showed."""
    failed: list[str] = []
    for claim, result in results:
        base = [each for each in stated.claims.values() if each.name in stated.rests_on(claim)]
        verdict = "proved" if claim.has_cover else "proved, as a lemma"
        if claim.method.is_bounded:
            verdict = "holds to its bound"
        if bounded := [each.name for each in base if each.method.is_bounded]:
            verdict += f", given that {', '.join(bounded)} holds for ever"
        doubts = [f"it rests on {each.name}" for each in base if each.name in failed]
        if problem := result.problem or next(iter(doubts), None):
            verdict = f"FAIL: {problem}"
            failed.append(claim.name)
        name, faults = f"{stated.name}.{claim.name}", ", ".join(map(str, result.faults))
        print(
            f"{name:30}{claim.method!s:20}{result.cover or '':>5}  {faults:8}{verdict}", flush=True
        )
    return [f"{stated.name}.{name}" for name in failed]


if __name__ == "__main__":
    run_program(app)
