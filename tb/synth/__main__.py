"""Prints each block's area and depth, and fails if a block breaks a rule."""

from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from typing import Annotated

import typer

from msgengine.sw.errors import RunError, UsageError
from msgengine.tb.build import settings
from msgengine.tb.cli.program import run_program
from msgengine.tb.designs import DESIGNS
from msgengine.tb.synth.report import MAX_LEVELS, measure

app = typer.Typer(add_completion=False)


@app.command()
def synth(
    test: Annotated[str, typer.Option(help="Blocks or globs, comma-separated.")] = "",
) -> None:
    """Synthesise the blocks of tb/designs.py."""
    names = _select(test)
    width, failed = max(map(len, [*names, "block"])), []
    with ThreadPoolExecutor(settings.cores()) as pool:
        reports = pool.map(measure, [DESIGNS[name] for name in names])
        for index, (name, report) in enumerate(zip(names, reports, strict=True)):
            if index == 0:
                print(f"{'block':{width}}      LUT6  flip-flops    RAM bits  levels  deepest path")
            print(
                f"{name:{width}} {report.luts:9,} {report.flip_flops:11,} {report.ram_bits:11,}"
                f" {report.levels!s:>7}  {report.deepest or ''}"
            )
            for problem in report.problems:
                print(f"  FAIL {problem}")
            failed += [name] * bool(report.problems)
    if failed:
        raise RunError(f"a latch, a loop or over {MAX_LEVELS} levels in {', '.join(failed)}")


def _select(pattern: str) -> list[str]:
    names = []
    for term in pattern.replace(",", " ").split() or ["*"]:
        matches = [name for name in DESIGNS if fnmatchcase(name, term.lower())]
        if not matches:
            raise UsageError(f"TEST={term} matches no block; there are {', '.join(DESIGNS)}")
        names += matches
    return list(dict.fromkeys(names))


if __name__ == "__main__":
    run_program(app)
