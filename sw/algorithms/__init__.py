"""The built-in algorithms, one a file."""

from collections.abc import Callable

from msgengine.sw.algorithms import ring
from msgengine.sw.names import choose
from msgengine.sw.schedule import ALL_REDUCE, Collective, Schedule

Algorithm = Callable[[int, bool], Schedule]
"""From the number of ranks and whether the collective is in place."""

_ALGORITHMS: dict[Collective, dict[str, Algorithm]] = {ALL_REDUCE: {"ring": ring.all_reduce}}


def find_algorithm(collective: Collective, name: str) -> tuple[str, Algorithm]:
    """An algorithm with its proper name. "auto" is the first that is listed."""
    named = {entry[0]: entry for entry in _ALGORITHMS[collective].items()}
    return choose("algorithm", name, {"auto": next(iter(named.values())), **named})
