"""What a simulation is asked to dump."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from msgengine.hw.abi.format import TIME_BITS
from msgengine.hw.abi.posted import Target
from msgengine.sw.checks import whole_number
from msgengine.sw.errors import UsageError
from msgengine.sw.names import quoted
from msgengine.sw.topology import Topology

LAST_CYCLE = (1 << TIME_BITS) - 1
DEFAULT_RANKS = 4
DEFAULT_ENGINES = 2
WAVES_VARIABLE = "MSGENGINE_WAVES"
_CHOICES = ("RANKS", "ENGINES", "CYCLES")
_NUMBER = "[0-9]{1,15}"


class Top(NamedTuple):
    """One dispatcher, engine or doorbell unit of a cluster."""

    rank: int
    block: Target
    unit: int


@dataclass(frozen=True)
class Waves:
    """An FST dump in which rising edge n is at n nanoseconds, with a save file beside it.

    It holds the cycles from `first_cycle` to `last_cycle` of the chosen engines of the chosen
    ranks, and of those ranks' dispatchers and doorbell units. By default those are the first two
    engines of the first four ranks. The files are complete when the simulation has been closed.
    """

    file: Path
    ranks: Sequence[int] | None = None
    engines: Sequence[int] | None = None
    first_cycle: int = 0
    last_cycle: int = LAST_CYCLE

    def __post_init__(self) -> None:
        file = Path(self.file).absolute()
        object.__setattr__(self, "file", file)
        if file.suffix.lower() != ".fst":
            raise UsageError(f"{file}: waves are written as FST; end the name in .fst")
        if file.is_dir() or not file.parent.is_dir():
            raise UsageError(f"{file}: waves need the name of a file in a folder that exists")
        first = whole_number("the first cycle of the waves", self.first_cycle, most=LAST_CYCLE)
        whole_number("the last cycle of the waves", self.last_cycle, first, LAST_CYCLE)

    @classmethod
    def parse(cls, file: Path, ranks: str = "", engines: str = "", cycles: str = "") -> Self:
        """From lists like "0,2-3" and a window like "100:500", "100:" or ":500"."""
        window = re.fullmatch(f"({_NUMBER})?[:-]({_NUMBER})?", re.sub("[ ,_]", "", cycles) or ":")
        if not window:
            raise UsageError(
                f"the cycles to dump are FIRST:LAST, as in 100:500, not {quoted(cycles)}"
            )
        first, last = int(window[1] or 0), int(window[2] or LAST_CYCLE)
        return cls(file, _numbers("ranks", ranks), _numbers("engines", engines), first, last)

    @classmethod
    def from_environment(cls, file: Path | None = None) -> Self | None:
        """MSGENGINE_WAVES names a file, which gives waves to a script that asks for none."""
        name = file or os.environ.get(WAVES_VARIABLE)
        choices = (os.environ.get(f"{WAVES_VARIABLE}_{choice}", "") for choice in _CHOICES)
        return cls.parse(Path(name), *choices) if name else None

    def tops(self, topology: Topology) -> list[Top]:
        """What to dump, rank by rank. Raises UsageError for a rank or engine that is not there."""
        ranks = _chosen("rank", self.ranks, topology.ranks, DEFAULT_RANKS)
        units = {
            Target.DISPATCHER: [0],
            Target.ENGINE: _chosen("engine", self.engines, topology.engines, DEFAULT_ENGINES),
            Target.NIC: list(range(topology.nics)),
        }
        return [Top(rank, block, n) for rank in ranks for block in units for n in units[block]]


def _numbers(noun: str, text: str) -> list[int] | None:
    numbers: list[int] = []
    for term in text.replace(",", " ").split():
        span = re.fullmatch("([0-9]{1,4})(?:-([0-9]{1,4}))?", term)
        if not span or int(span[1]) > int(span[2] or span[1]):
            raise UsageError(f"the {noun} to dump are a list like 0,2-3, not {quoted(text)}")
        numbers += range(int(span[1]), int(span[2] or span[1]) + 1)
    return numbers or None


def _chosen(noun: str, numbers: Sequence[int] | None, count: int, default: int) -> list[int]:
    if numbers is None:
        return list(range(min(count, default)))
    if not len(numbers):
        raise UsageError(f"choose at least one {noun} to dump")
    return sorted({whole_number(f"each {noun} to dump", n, most=count - 1) for n in numbers})
