"""Runs the tests that docs/hard-cases.md names, and gives a verdict for each of its cases."""

import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated
from xml.etree import ElementTree

import typer
from typer import Option

from msgengine.sw.errors import RunError, UsageError
from msgengine.sw.names import quoted
from msgengine.tb.cli.program import run_program

CHECKOUT = Path(__file__).resolve().parents[2]
PAGE = CHECKOUT / "docs/hard-cases.md"

_SECTION = re.compile(r"^## (\d+)\. ([^\n]*)(.*?)(?=^## |\Z)", re.MULTILINE | re.DOTALL)
_TEST = re.compile(r"^- `(\S+)`( under Icarus)?$", re.MULTILINE)

app = typer.Typer(add_completion=False)


@dataclass(frozen=True, order=True)
class Test:
    runner: str
    """Either pytest, or the simulator of a bench case."""
    name: str


@dataclass(frozen=True)
class HardCase:
    number: int
    title: str
    tests: list[Test]


def hard_cases() -> list[HardCase]:
    return [
        HardCase(int(number), title, [_test(*found) for found in _TEST.findall(body)])
        for number, title, body in _SECTION.findall(PAGE.read_text())
    ]


def _test(name: str, icarus: str) -> Test:
    return Test("pytest" if "::" in name else "icarus" if icarus else "verilator", name)


def _run(runner: str, names: list[str], jobs: str) -> dict[Test, list[bool]]:
    """Whether each variant of each test passed. Those that never ran are left out."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "results.xml")
        if runner == "pytest":
            command = ["pytest", "-q", "-m", "", f"--junitxml={report}"]
            command += [f"tests/{name}" for name in names]
        else:
            command = ["msgengine.tb.runner", "run", f"--test={','.join(names)}", f"--sim={runner}"]
            command += [f"--results={folder}", f"--jobs={jobs}", "--waves=0"]
        subprocess.run([sys.executable, "-m", *command], cwd=CHECKOUT, stdout=sys.stderr)
        entries = list(ElementTree.parse(report).iter("testcase")) if report.exists() else []
    outcomes = defaultdict(list)
    for entry in entries:
        name = entry.attrib["name"].partition("[")[0].strip()
        if runner == "pytest":
            name = (
                f"{entry.attrib['classname'].removeprefix('tests.').replace('.', '/')}.py::{name}"
            )
        passed = all(child.tag not in ("failure", "error", "skipped") for child in entry)
        outcomes[Test(runner, name)].append(passed)
    return outcomes


@app.command(help=__doc__)
def check(
    only: Annotated[str, Option(metavar="N,N", help="The numbers of some cases.")] = "",
    jobs: Annotated[str, Option(metavar="N", help="Bench cases at a time.")] = "",
) -> None:
    if not PAGE.exists():
        raise UsageError(
            "this step needs the tests of a checkout, and this is an installed package"
        )
    cases = {str(case.number): case for case in hard_cases()}
    numbers = only.replace(",", " ").split() or list(cases)
    if set(numbers) - cases.keys():
        raise UsageError(f"--only takes numbers from 1 to {len(cases)}, not {quoted(only)}")

    tests = sorted({test for number in numbers for test in cases[number].tests})
    outcomes: dict[Test, list[bool]] = {}
    for runner in {test.runner: None for test in tests}:
        outcomes |= _run(runner, [t.name for t in tests if t.runner == runner], jobs)

    failed = []
    for case in map(cases.__getitem__, numbers):
        missed = [test.name for test in case.tests if not all(outcomes.get(test, [False]))]
        runs = sum(len(outcomes.get(test, [])) for test in case.tests)
        verdict = f"MISSED: {', '.join(missed)}" if missed else "pass"
        print(f"{case.number:2}  {case.title:40}{runs:4} runs  {verdict}")
        if missed:
            failed.append(str(case.number))
    print(f"{len(numbers) - len(failed)} of {len(numbers)} hard cases pass")
    if failed:
        raise RunError(f"to repeat what was missed, add --only {','.join(failed)}")


if __name__ == "__main__":
    run_program(app)
