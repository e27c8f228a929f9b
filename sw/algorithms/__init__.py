"""The built-in algorithms, one a file. A file has a function for each collective that it can do."""

from collections.abc import Callable, Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import TypeAlias

from msgengine.sw.algorithms import direct, halving_doubling, hierarchical, one_shot, ring, tree
from msgengine.sw.algorithms.files import read_python, read_xml
from msgengine.sw.errors import UsageError
from msgengine.sw.names import choose_name
from msgengine.sw.schedule import ALL_REDUCE, COLLECTIVES, Collective, Schedule
from msgengine.sw.schedule.collective import BARRIER

Algorithm: TypeAlias = Callable[[Schedule], object]
"""Writes its steps into an empty schedule."""
AlgorithmLike: TypeAlias = str | PathLike[str] | Algorithm

BUILT_IN: dict[str, Mapping[str, Algorithm]] = {
    module.__name__.rpartition(".")[2]: vars(module)
    for module in (direct, one_shot, ring, halving_doubling, tree, hierarchical)
}
"""Each algorithm's functions by name. `auto` breaks ties in this order."""

_ALIASES = {"all_pairs": "direct", "recursive_halving_doubling": "halving_doubling"}
_FILE_READERS: dict[str, Callable[[Path], Mapping[str, Algorithm]]] = {
    ".py": read_python,
    ".xml": read_xml,
}


def find_algorithms(collective: Collective, algorithm: AlgorithmLike) -> dict[str, Algorithm]:
    """What a user's choice stands for, by proper name: one algorithm, or all for "auto"."""
    if callable(algorithm):
        return {getattr(algorithm, "__name__", "custom"): algorithm}
    path = Path(fspath(algorithm)) if isinstance(algorithm, str | PathLike) else Path()
    if reader := _FILE_READERS.get(path.suffix.lower()):
        return {path.name: _function_for(collective, str(path), reader(path))}
    name = choose_name("algorithm", algorithm, ("auto", *BUILT_IN), _ALIASES)
    if name != "auto":
        return {name: _function_for(collective, name, BUILT_IN[name])}
    distinct: dict[str, Algorithm] = {}
    for name, functions in BUILT_IN.items():
        offer = _offered(functions).get(collective.name)
        if offer and offer not in distinct.values():
            distinct[name] = offer
    return distinct


def _offered(functions: Mapping[str, Algorithm]) -> dict[str, Algorithm]:
    offered = {name: functions[name] for name in COLLECTIVES if callable(functions.get(name))}
    if ALL_REDUCE.name in offered:
        offered.setdefault(BARRIER.name, offered[ALL_REDUCE.name])
    return offered


def _function_for(
    collective: Collective, name: str, functions: Mapping[str, Algorithm]
) -> Algorithm:
    offered = _offered(functions)
    if collective.name not in offered:
        others = f"it does {', '.join(offered)}" if offered else "it needs a function of that name"
        raise UsageError(f"algorithm {name} does not do {collective.name}; {others}")
    return offered[collective.name]
