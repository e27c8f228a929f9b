"""A job: all that one run of one work packet a rank needs, and what it should give."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgengine.hw.abi.format import LINE_BYTES
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import DataType, Operator
from msgengine.sw.device import Region
from msgengine.sw.names import counted

VERSION = 1
MANIFEST = "job.json"


@dataclass(frozen=True)
class Image:
    """Bytes at an address. They are fetched when needed, since the verifier seldom needs them."""

    addr: int
    size: int
    read: Callable[[], bytes] = field(repr=False)
    dtype: DataType | None = None
    """How to show a difference."""

    @classmethod
    def of(cls, addr: int, data: bytes, dtype: DataType | None = None) -> "Image":
        return cls(addr, len(data), lambda: data, dtype)

    @property
    def span(self) -> range:
        return range(self.addr, self.addr + self.size)


class End(NamedTuple):
    """One end of a connection, by the number that WQEs carry."""

    rank: int
    qp: int


class Pair(NamedTuple):
    a: End
    b: End
    nic: int = 0


@dataclass(frozen=True)
class Rank:
    subgraphs: Sequence[bytes] = field(default=(), repr=False)
    regions: Mapping[int, Region] = field(default_factory=dict)
    """By key."""
    memory: Sequence[Image] = ()
    expected: Sequence[Image] = ()
    completion: Mapping[str, Status | int] = field(default_factory=dict)
    """The fields of its completion record that the job vouches for."""
    input: range = range(0)
    output: range = range(0)

    @property
    def declared(self) -> list[range]:
        """The memory that it names, apart from its regions."""
        return [*(each.span for each in (*self.memory, *self.expected)), self.input, self.output]

    def allows(self, key: int, span: range) -> bool:
        """Whether the region with this key holds these bytes."""
        return key in self.regions and holds(region_span(self.regions[key]), span)


@dataclass(frozen=True)
class Goal:
    """The collective that leads from the ranks' inputs to their outputs."""

    name: str
    group: Sequence[int]
    """The ranks that take part. `root` and `counts` number them from 0."""
    dtype: DataType
    op: Operator = Operator.SUM
    """SCALED_SUM stands for the average."""
    root: int = 0
    counts: Sequence[Sequence[int]] = ()
    """For all_to_all_v: elements, by source and then target."""


@dataclass(frozen=True)
class Job:
    ranks: Sequence[Rank]
    qps: Sequence[Pair] = ()
    engines: int | None = None
    watchdog_log2: int | None = None
    collective: Goal | None = None

    @property
    def wqes(self) -> int:
        return sum(len(wqes) for rank in self.ranks for wqes in rank.subgraphs) // LINE_BYTES

    @property
    def summary(self) -> str:
        subgraphs = counted(sum(len(rank.subgraphs) for rank in self.ranks), "subgraph")
        return f"{counted(self.wqes, 'WQE')} in {subgraphs} on {counted(len(self.ranks), 'rank')}"

    def peers(self) -> dict[End, End]:
        return {end: peer for a, b, _ in self.qps for end, peer in ((a, b), (b, a))}


def region_span(region: Region) -> range:
    return range(region.addr, region.addr + region.length)


def holds(outer: range, inner: range) -> bool:
    return outer.start <= inner.start and inner.stop <= outer.stop


def merge(spans: Sequence[range]) -> list[range]:
    """The same bytes as the fewest spans, in order."""
    merged: list[range] = []
    for span in sorted(filter(None, spans), key=lambda span: span.start):
        if merged and span.start <= merged[-1].stop:
            merged[-1] = range(merged[-1].start, max(merged[-1].stop, span.stop))
        else:
            merged.append(span)
    return merged
