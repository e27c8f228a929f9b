"""Studies: experiments that give the figures of docs/performance.md.

A study is a module of this package, named as the study is. The first line of its docstring says
what it measures, and its `run()` needs no argument and returns a `Study`. Modules whose names
start with an underscore are helpers. Only standard error may be written to.
"""

import ast
import importlib
import inspect
import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from msgengine.sw.errors import UsageError
from msgengine.sw.names import choose_name
from msgengine.sw.plot import Chart

JSON_VERSION = 1


class Kind(StrEnum):
    """Where an input comes from. A workload that the study picks is assumed."""

    MEASURED = "measured"
    ASSUMED = "assumed"
    PUBLISHED = "published"


@dataclass(frozen=True)
class Input:
    value: float | str
    kind: Kind


@dataclass(frozen=True)
class Figure:
    value: float
    meaning: str


@dataclass(frozen=True)
class Study:
    """What one run of a study found."""

    sim: str
    """The simulator that ran."""
    inputs: Mapping[str, Input]
    figures: Mapping[str, Figure]
    charts: Sequence[Chart]
    """The sweeps behind the figures; at least one."""

    def as_json(self, name: str) -> dict[str, Any]:
        return {
            "version": JSON_VERSION,
            "study": name,
            "sim": self.sim,
            "inputs": {key: asdict(each) for key, each in self.inputs.items()},
            "figures": {key: each.value for key, each in self.figures.items()},
            "sweeps": [
                {key: getattr(chart, key) for key in ("title", "x_label", "y_label", "x", "series")}
                for chart in self.charts
            ],
        }

    def as_text(self, name: str) -> str:
        figures = [(key, each.value, each.meaning) for key, each in self.figures.items()]
        inputs = [(key, each.value, each.kind.value) for key, each in self.inputs.items()]
        key_width = max(len(key) for key, _, _ in figures + inputs)
        value_width = max(len(_show(value)) for _, value, _ in figures + inputs)
        lines = [f"{name}: {summaries()[name]}"]
        for heading, rows in ((f"Figures, measured on {self.sim}", figures), ("Inputs", inputs)):
            lines += ["", heading]
            lines += [
                f"  {key:<{key_width}}  {_show(value):>{value_width}}  {note}"
                for key, value, note in rows
            ]
        return "\n".join(lines)


def summaries() -> dict[str, str]:
    """Each study's name and what it measures. Nothing is imported, so this is quick."""
    names = [each.name for each in pkgutil.iter_modules(__path__) if each.name[0] != "_"]
    sources = {name: Path(__path__[0], f"{name}.py").read_bytes() for name in names}
    return {
        name: (ast.get_docstring(ast.parse(source)) or "").partition("\n")[0]
        for name, source in sources.items()
    }


def find_study(name: str) -> str:
    """The study's name, however it was spelled."""
    return choose_name("study", name, summaries())


def run_study(name: str, **options: float) -> Study:
    run = importlib.import_module(f"{__name__}.{find_study(name)}").run
    for option in options.keys() - inspect.signature(run).parameters.keys():
        raise UsageError(f"study {name} takes no --{option}")
    study: Study = run(**options)
    return study


def _show(value: float | str) -> str:
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:.5g}"
