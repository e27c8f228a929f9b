"""Runs matched calls on the cluster, and keeps their programs bound for the next time."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from msgengine.sw.algorithms import find_algorithms
from msgengine.sw.cluster import Cluster
from msgengine.sw.driver import Buffer, Stream
from msgengine.sw.elements import NUMPY_TYPES
from msgengine.sw.errors import UsageError
from msgengine.sw.execution import allocate_buffers, largest_buffer
from msgengine.sw.schedule import COLLECTIVES, Space
from msgengine.sw.schedule.layout import Count
from msgengine.sw.torch.hub.messages import Part, Payload, Timing
from msgengine.sw.wqe import Subgraph

MOST_PROGRAMS = 128
MOST_BYTES = 1 << 30
"""What stays bound: so many programs, with buffers of so many bytes over all ranks."""

_IN_PLACE = ("all_reduce", "broadcast", "reduce")  # as PyTorch defines them


@dataclass(frozen=True)
class _Shape:
    """All that decides a program's WQEs."""

    members: tuple[int, ...]
    collective: str
    count: Count
    dtype: str
    op: str
    root: int
    algorithm: str
    premultiplied: bool


class Runner:
    """One call runs at a time, with all its ranks started in the same cycle."""

    def __init__(self, settings: dict[str, Any]) -> None:
        _algorithms(settings["algorithm"])
        self.cluster = Cluster(
            settings["ranks"],
            settings["sim"],
            topology=settings["topology"],
            engines=settings["engines"],
        )
        self._stream = self.cluster.driver.stream()
        self._bound: dict[_Shape, _Bound] = {}  # the longest unused first

    def run(
        self,
        name: str,
        members: Sequence[int],
        parts: Sequence[Sequence[Part]],
        inputs: Sequence[Sequence[Payload]],
        algorithm: str,
    ) -> tuple[Timing, list[list[bytes]]]:
        """`parts`, `inputs` and the outputs have a row a member. The parts run in turn."""
        outputs: list[list[bytes]] = [[] for _ in members]
        cycles, size, replayed, used = 0, 0, True, []
        for index in range(len(parts[0])):
            shares = [row[index] for row in parts]
            shape = _shape_of(tuple(members), shares, algorithm)
            as_exchange = (shares[0].collective, shape.collective) == ("all_gather", "all_to_all_v")
            repeats = len(members) if as_exchange else 1
            replayed &= shape in self._bound
            bound = self._bind(shape)
            for position, (share, row) in enumerate(zip(shares, inputs, strict=True)):
                bound.write(position, row[index] * repeats, share.factor)
            self._stream.submit(*bound.works)
            cycles += self._stream.wait().cycles or 0
            for position, output in enumerate(outputs):
                output.append(bound.read(position))
            size += largest_buffer(bound.program)
            used.append(bound.program.algorithm)
        timed = self.cluster.driver.simulation.timed
        timing = Timing(
            collective=name,
            ranks=tuple(members),
            bytes=size,
            sim=self.cluster.sim,
            algorithm=", ".join(dict.fromkeys(used)),
            cycles=cycles if timed else None,
            time_us=self.cluster.topology.microseconds(cycles) if timed else None,
            replayed=replayed,
        )
        return timing, outputs

    def _bind(self, shape: _Shape) -> "_Bound":
        bound = self._bound.pop(shape, None)
        if not bound:
            self._keep(MOST_PROGRAMS - 1)
            try:
                bound = _Bound(self.cluster, self._stream, shape)
            except UsageError:  # Those that are kept may hold the QPs or the memory that it needs.
                self._keep(0)
                bound = _Bound(self.cluster, self._stream, shape)
        self._bound[shape] = bound
        return bound

    def _keep(self, most: int) -> None:
        kept = self._bound
        while len(kept) > most or sum(each.bytes for each in kept.values()) > MOST_BYTES:
            kept.pop(next(iter(kept))).free()


class _Bound:
    """A program with buffers of its own, and its WQEs in device memory."""

    def __init__(self, cluster: Cluster, stream: Stream, shape: _Shape) -> None:
        in_place = shape.collective in _IN_PLACE and len(shape.members) > 1
        self.program = program = cluster.group(shape.members).compile(
            shape.collective,
            shape.count,
            shape.dtype,
            op=shape.op,
            root=shape.root,
            algorithm=shape.algorithm,
            in_place=in_place,
        )
        cluster.driver.simulation.check_job_size(cluster.topology, largest_buffer(program))
        self.bytes = sum(
            program.size(n, space) for n in range(len(program.group)) for space in Space
        )
        self._element = NUMPY_TYPES[program.dtype]
        with ExitStack() as undo:
            self._inputs, outputs = allocate_buffers(cluster.driver, program, undo)
            self._outputs = outputs or self._inputs
            self.works = [stream.bind(program, self._inputs, outputs)]
            undo.callback(self.works[0].free)
            self._factors: list[Buffer] = []
            for values in self._inputs if shape.premultiplied else ():
                self._factors.append(cluster.driver.allocate(values.rank, values.size))
                undo.callback(self._factors[-1].free)
            if self._factors:
                self.works.insert(0, stream.load(self._products()))
                undo.callback(self.works[0].free)
            self.free = undo.pop_all().close

    def write(self, position: int, data: Payload, factor: float | None) -> None:
        self._inputs[position].write(bytes(data))
        if self._factors:
            count = len(data) // self._element.itemsize
            self._factors[position].write(np.full(count, factor, self._element))

    def read(self, position: int) -> bytes:
        return (
            self._outputs[position]
            .read(count=len(self.program.span(position, Space.OUTPUT)))
            .tobytes()
        )

    def _products(self) -> dict[int, Subgraph]:
        """The factors are data, so these WQEs serve any factor."""
        subgraphs = {}
        for values, factors in zip(self._inputs, self._factors, strict=True):
            graph = subgraphs[values.rank] = Subgraph()
            count = values.size // self._element.itemsize
            graph.reduce(values.addr, values.addr, factors.addr, count, self._element, "prod")
        return subgraphs


def _shape_of(members: tuple[int, ...], shares: Sequence[Part], algorithm: str) -> _Shape:
    """Blocks of unequal sizes make any collective that only moves data an all_to_all_v."""
    first = shares[0]
    collective, root = first.collective, first.root
    count: Count = first.count
    if first.sends:
        count = tuple(tuple(share.sends) for share in shares)
        blocks = {"gather": shares[root].receives, "scatter": shares[root].sends}
        sizes = set(blocks.get(collective) or (size for row in count for size in row))
        collective, count = (collective, min(sizes)) if len(sizes) == 1 else ("all_to_all_v", count)
    chosen = _algorithms(algorithm).get(collective, "auto")
    premultiplied = first.factor is not None
    return _Shape(members, collective, count, first.dtype, first.op, root, chosen, premultiplied)


@cache
def _algorithms(algorithm: str) -> dict[str, str]:
    """`algorithm` for each collective that it does. Raises UsageError if there is none."""
    offered = {}
    for name, collective in COLLECTIVES.items():
        with suppress(UsageError):
            find_algorithms(collective, algorithm)
            offered[name] = algorithm
    if not offered:
        find_algorithms(COLLECTIVES["all_reduce"], algorithm)
    return offered
