"""Prints docs/test-plan.md."""

from collections import Counter
from collections.abc import Iterator

from msgengine.tb.plan import PLAN
from msgengine.tb.plan.rows import Row
from msgengine.tb.runner.discovery import terms

_INTRODUCTION = """\
# Test plan

Each row is a feature of an RTL block, the [cases](benches.md) that check it, and its functional
cover points. A test is given as for `TEST` of `make sim`: a case's name, or the start of
several. A number after a point counts its bins. Every bin must be hit by one of its own row's
tests: [coverage.md](coverage.md) has the method.

The plan is defined in `tb/plan/`, with the condition of each point. This page is the output of
`python -m msgengine.tb.plan`.
"""


def page() -> str:
    """The plan as Markdown."""
    return _INTRODUCTION + "".join(f"{line}\n" for line in _lines())


def _lines() -> Iterator[str]:
    for block, rows in PLAN.items():
        yield from ("", f"## `{block}`", "", "| Feature | Tests | Cover points |", "|---|---|---|")
        for row in rows:
            tests = ", ".join(f"`{test}`" for test in terms(row.tests))
            yield f"| {row.feature} | {tests} | {_points(row)} |"


def _points(row: Row) -> str:
    groups = Counter(point.name.partition(".")[0] for point in row.points)
    return ", ".join(f"`{name}`" + f" ({bins})" * (bins > 1) for name, bins in groups.items())


if __name__ == "__main__":
    print(page(), end="")
