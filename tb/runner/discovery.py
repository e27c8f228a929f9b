"""Finds the cases under tb/benches and picks those that a pattern names."""

import importlib
import pkgutil
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from types import ModuleType

from msgengine.tb import benches
from msgengine.tb.testkit.case import Cases


@dataclass(frozen=True)
class Case:
    """One variant of a decorated function. Its name is `bench.function[.variant]`."""

    name: str
    module: str
    attribute: str
    variant: str
    definition: Cases


@dataclass(frozen=True)
class Selection:
    """The chosen cases, and the traceback of each bench that might hold more but does not load."""

    cases: list[Case]
    broken: dict[str, str]
    unmatched: list[str]


def terms(pattern: str) -> list[str]:
    """The alternatives in a pattern, which commas or spaces separate."""
    return pattern.replace(",", " ").lower().split()


def select(pattern: str, *, long: bool) -> Selection:
    """The cases that `pattern` names, or all; long ones only with `long` or by their full name."""
    every_bench = [module.name for module in pkgutil.iter_modules(benches.__path__)]
    wanted = terms(pattern) or ["*"]
    named = {term.partition(".")[0] for term in wanted}
    cases: list[Case] = []
    broken = {}
    for bench in sorted(named) if named <= set(every_bench) else every_bench:
        try:
            cases += _load(bench)
        except Exception:
            broken[bench] = traceback.format_exc()
    matches = {term: _matching(term, cases, every_bench, long) for term in wanted}
    chosen = set().union(*matches.values())
    unmatched = [term for term, names in matches.items() if not names and not broken]
    return Selection([case for case in cases if case.name in chosen], broken, unmatched)


def _matching(term: str, cases: list[Case], every_bench: list[str], long: bool) -> set[str]:
    if any(case.name == term for case in cases):
        return {term}
    if term in every_bench:
        glob = f"{term}.*"
    else:
        glob = f"{term}*" if term.partition(".")[0] in every_bench else f"*{term}*"
    allowed = (case for case in cases if long or not case.definition.long)
    return {case.name for case in allowed if fnmatchcase(case.name, glob)}


def _load(bench: str) -> list[Case]:
    cases: dict[str, Case] = {}
    for module in _modules(importlib.import_module(f"{benches.__name__}.{bench}")):
        for attribute, value in vars(module).items():
            if isinstance(value, Cases) and value.function.__module__ == module.__name__:
                for variant in value.variants:
                    name = f"{bench}.{attribute}{variant}".lower()
                    if name in cases:
                        raise ValueError(f"two cases are called {name}")
                    cases[name] = Case(name, module.__name__, attribute, variant, value)
    return list(cases.values())


def _modules(module: ModuleType) -> Iterator[ModuleType]:
    yield module
    for child in pkgutil.iter_modules(getattr(module, "__path__", []), f"{module.__name__}."):
        yield from _modules(importlib.import_module(child.name))
