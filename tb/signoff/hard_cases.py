"""Runs the tests that docs/hard-cases.md names, and gives a verdict for each of its cases."""

import argparse
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

CHECKOUT = Path(__file__).resolve().parents[2]
PAGE = CHECKOUT / "docs/hard-cases.md"

_SECTION = re.compile(r"^## (\d+)\. ([^\n]*)(.*?)(?=^## |\Z)", re.MULTILINE | re.DOTALL)
_TEST = re.compile(r"^- `(\S+)`( under Icarus)?$", re.MULTILINE)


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


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog=f"python -m {__spec__.name}", description=__doc__)
    parser.add_argument("--only", default="", help="the numbers of some cases, as in 3,14")
    parser.add_argument("--jobs", default="", help="bench cases run at once")
    options = parser.parse_args(arguments)
    if not PAGE.exists():
        parser.error("it runs the tests of a checkout, and this is an installed package")
    cases = {str(case.number): case for case in hard_cases()}
    numbers = options.only.replace(",", " ").split() or list(cases)
    if set(numbers) - cases.keys():
        parser.error(f"--only takes numbers from 1 to {len(cases)}, not {options.only!r}")

    tests = sorted({test for number in numbers for test in cases[number].tests})
    outcomes: dict[Test, list[bool]] = {}
    for runner in {test.runner: None for test in tests}:
        outcomes |= _run(runner, [t.name for t in tests if t.runner == runner], options.jobs)

    met = 0
    for case in map(cases.__getitem__, numbers):
        missed = [test.name for test in case.tests if not all(outcomes.get(test, [False]))]
        runs = sum(len(outcomes.get(test, [])) for test in case.tests)
        verdict = f"MISSED: {', '.join(missed)}" if missed else "pass"
        print(f"{case.number:2}  {case.title:40}{runs:4} runs  {verdict}")
        met += not missed
    print(f"{met} of {len(numbers)} hard cases pass")
    return int(met < len(numbers))


if __name__ == "__main__":
    sys.exit(main())
