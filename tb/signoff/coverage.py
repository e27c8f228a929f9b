"""Functional, line and toggle coverage of the block benches. docs/coverage.md gives the method."""

import re
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import typer

from msgengine.sw.errors import RunError
from msgengine.tb.build import settings
from msgengine.tb.cli.program import run_program
from msgengine.tb.coverage.blocks import blocks_named
from msgengine.tb.coverage.measure import Coverage, measure
from msgengine.tb.coverage.tally import Counter, Kind
from msgengine.tb.plan import points_of

LEAST_LINES = 0.95
_LINES = Kind.ENTRY, Kind.DECISION
_COLUMNS = {"lines": _LINES, "decisions": (Kind.DECISION,), "toggles": (Kind.TOGGLE,)}
_WIDTH = 23

app = typer.Typer(add_completion=False)


@app.command()
def main(
    test: Annotated[str, typer.Option(help="Blocks, comma-separated; all by default.")] = "",
    jobs: Annotated[int, typer.Option(min=0, help="Cases at a time; 0 is one a core.")] = 0,
    results: Annotated[Path, typer.Option(help="Where coverage/ goes.")] = Path("sim_build"),
) -> None:
    """Fail unless every cover point, and 95% of each block's lines, are hit."""
    blocks, folder, misses = blocks_named(test), results / "coverage", []
    folder.mkdir(parents=True, exist_ok=True)
    print(f"{'block':18}{'cover points':>12}", *(f"{name:>{_WIDTH}}" for name in _COLUMNS))
    with ThreadPoolExecutor(jobs or settings.cores()) as pool:
        for each in blocks:
            coverage = measure(each, pool)
            (folder / f"{each.name}.txt").write_text("".join(_holes(coverage)), encoding="utf-8")
            ours = {counter for counter in coverage.wanted if not counter.third_party}
            points = len(points_of(each.name))
            hit_points = f"{points - len(coverage.missed_points)}/{points}"
            _print_row(each.name, hit_points, ours, coverage.hit)
            if theirs := coverage.wanted - ours:
                _print_row("  third party", "", theirs, coverage.hit)
            misses += [f"{each.name}: {p.name} was not hit" for p in coverage.missed_points]
            hit, total = _share(ours, coverage.hit, _LINES)
            if hit < LEAST_LINES * total:
                misses.append(f"{each.name}: under {LEAST_LINES:.0%} of lines were hit")
    print(f"What was not covered is listed in {folder}")
    if misses:
        raise RunError("\n  ".join(["coverage is not closed", *misses]))


def _share(wanted: set[Counter], hit: set[Counter], kinds: tuple[Kind, ...]) -> tuple[int, int]:
    chosen = {counter for counter in wanted if counter.kind in kinds}
    return len(chosen & hit), len(chosen)


def _print_row(name: str, points: str, wanted: set[Counter], hit: set[Counter]) -> None:
    shares = [_share(wanted, hit, kinds) for kinds in _COLUMNS.values()]
    cells = [_fraction(part, whole) if whole else "" for part, whole in shares]
    print(f"{name:18}{points:>12}", *(f"{cell:>{_WIDTH}}" for cell in cells), flush=True)


def _fraction(part: int, whole: int) -> str:
    """Rounded down, so that 100% means all."""
    return f"{part:,}/{whole:,} {1000 * part // whole / 10:5.1f}%"


def _holes(coverage: Coverage) -> Iterator[str]:
    for point in coverage.missed_points:
        yield f"point   {point.name}: {point.when}\n"
    missed = [each for each in coverage.wanted - coverage.hit if not each.third_party]
    still: defaultdict[str, set[int]] = defaultdict(set)
    for counter in sorted(missed, key=lambda each: (each.scope, each.place, each.what)):
        where = f"{counter.scope or 'top'} ({counter.place})"
        if counter.kind is Kind.TOGGLE:
            name, bit = re.findall(r"^([^\[:]+)(?:\[(\d+)\])?", counter.what)[0]
            still[f"{where}: {name}"].add(int(bit or 0))
        else:
            yield f"line    {where}: {counter.what}\n"
    for signal, bits in still.items():
        firsts = sorted(bit for bit in bits if bit - 1 not in bits)
        lasts = sorted(bit for bit in bits if bit + 1 not in bits)
        spans = [f"{b}:{a}" if a < b else str(a) for a, b in zip(firsts, lasts, strict=True)]
        yield f"toggle  {signal}[{', '.join(reversed(spans))}]\n"


if __name__ == "__main__":
    run_program(app)
