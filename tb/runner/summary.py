"""What the runner prints."""

import shlex
import textwrap
from collections import Counter
from pathlib import Path

from rich.console import Console
from rich.text import Text

from msgengine.tb.runner.result import Result, Verdict

_STYLES = {Verdict.PASS: "green", Verdict.SKIP: "yellow"}
_DETAIL_LINES = 30
_DETAILED_FAILURES = 3

_console = Console(soft_wrap=True, highlight=False, markup=False, emoji=False)


def print_result(result: Result, name_width: int) -> None:
    """One line, as soon as a case has ended."""
    cycles = "" if result.cycle is None else f"{result.cycle:,} cycles"
    remarks = [f"{name} = {value:.6g}" for name, value in result.figures.items()]
    remarks += ["(shrunk)"] * result.shrunk + [result.headline]
    line = (
        f" {result.name:{name_width}}  {result.sim:9} {cycles:>16} {result.wall_s:6.1f} s  "
        + "  ".join(remarks)
    )
    verdict = (f"{result.verdict.name:5}", _STYLES.get(result.verdict, "bold red"))
    _console.print(Text.assemble(verdict, line.rstrip()))


def print_summary(results: list[Result], seeds: range, wall_s: float, junit: Path) -> None:
    """Each failure with the command that repeats it, then the totals."""
    shown: set[str] = set()
    for result in filter(lambda result: result.bad, results):
        _console.print(f"\n{result.verdict.name} {result.name}: {result.headline}", style="red")
        if len(shown) < _DETAILED_FAILURES and result.details and result.details not in shown:
            shown.add(result.details)
            tail = "\n".join(result.details.rstrip().splitlines()[-_DETAIL_LINES:])
            _console.print(textwrap.indent(textwrap.dedent(tail), "  | "))
        if result.log:
            _console.print(f"  log:    {_short(result.log)}")
        if result.waves:
            _console.print(f"  waves:  gtkwave {shlex.quote(str(_short(result.waves)))}")
        _console.print(f"  repeat: {result.repeat}")

    count = Counter(result.verdict for result in results)
    shrunk = sum(result.shrunk for result in results)
    bad = count[Verdict.FAIL] + count[Verdict.ERROR]
    seed = f"seed {seeds[0]}" if len(seeds) == 1 else f"seeds {seeds[0]} to {seeds[-1]}"
    _console.print(
        f"\n{count[Verdict.PASS]} passed, {bad} failed, {count[Verdict.SKIP]} skipped"
        f"{f', {shrunk} shrunk for Icarus' if shrunk else ''}"
        f" in {wall_s:.0f} s with {seed}; results in {_short(junit)}",
        style="bold red" if bad else "bold green",
    )


def _short(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
