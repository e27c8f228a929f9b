"""Prints each block's area and depth, and fails if a block breaks a rule."""

from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from typing import Annotated

import typer

from msgengine.sw.errors import RunError, UsageError
from msgengine.tb.build import settings
from msgengine.tb.cli.program import run_program
from msgengine.tb.designs import DESIGNS, TOPS
from msgengine.tb.synth.blocks import Share
from msgengine.tb.synth.report import MAX_LEVELS, Report, measure

_WIDTH = 20

app = typer.Typer(add_completion=False)


@app.command()
def synth(
    test: Annotated[str, typer.Option(help="Blocks or globs, comma-separated.")] = "",
) -> None:
    """Synthesise the three tops, or other designs of tb/designs.py."""
    names = _select(test)
    failed = []
    with ThreadPoolExecutor(settings.cores()) as pool:
        reports = pool.map(measure, [DESIGNS[name] for name in names])
        for index, (name, report) in enumerate(zip(names, reports, strict=True)):
            if index == 0:
                print(f"{'block':{_WIDTH}}      LUT6  flip-flops    RAM bits  levels  deepest path")
            print(f"{_row(name, report)}  {report.deepest or ''}")
            for block, share in report.blocks.items():
                print(_row(f"  {block}", share))
            for problem in report.problems:
                print(f"  FAIL {problem}")
            failed += [name] * bool(report.problems)
    if failed:
        raise RunError(f"a latch, a loop or over {MAX_LEVELS} levels in {', '.join(failed)}")


def _row(name: str, sizes: Report | Share) -> str:
    counts = f"{sizes.luts:9,} {sizes.flip_flops:11,} {sizes.ram_bits:11,} {sizes.levels!s:>7}"
    return f"{name:{_WIDTH}} {counts}"


def _select(pattern: str) -> list[str]:
    names = []
    for term in pattern.replace(",", " ").split() or TOPS:
        matches = [name for name in DESIGNS if fnmatchcase(name, term.lower())]
        if not matches:
            raise UsageError(f"TEST={term} matches no block; there are {', '.join(DESIGNS)}")
        names += matches
    return list(dict.fromkeys(names))


if __name__ == "__main__":
    run_program(app)
