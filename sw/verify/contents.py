"""What memory holds, as where each byte came from."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from msgengine.hw.abi.wqe import ELEMENT_BYTES, SEMAPHORE_BYTES, DataType, Operator
from msgengine.sw.elements import accumulator_type
from msgengine.sw.job.model import Image, Job, holds
from msgengine.sw.verify.program import Wqe
from msgengine.sw.verify.spans import Spans

_SUMS = (Operator.SUM, Operator.SCALED_SUM)
_IDEMPOTENT = (Operator.MIN, Operator.MAX, Operator.AND, Operator.OR)


class Inputs(NamedTuple):
    """The reduction of some ranks' inputs, times `scale`."""

    ranks: int
    """A bit a rank."""
    scale: float = 1


@dataclass(frozen=True)
class Initial:
    """A rank's memory as the job starts, outside its input."""

    rank: int


@dataclass(frozen=True)
class Spoiled:
    """Of no use to the collective, since `wqe` did what `reason` says."""

    wqe: Wqe
    reason: str
    certain: bool = True


Array = Inputs | Initial | Spoiled | bytes


class Run(NamedTuple):
    """From `start` until the next run, byte n of a buffer is byte `n + shift` of `array`."""

    start: int
    array: Array
    shift: int


class Contents:
    """Of all ranks."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._load = cache(lambda image: image.read())
        self._memories = [Spans[tuple[Array, int]]((Initial(n), 0)) for n in range(len(job.ranks))]
        for number, rank in enumerate(job.ranks if job.collective else ()):
            if rank.input:
                self.write(number, rank.input, [Run(0, Inputs(1 << number), 0)])

    def read(self, rank: int, span: range) -> list[Run]:
        memory, base = self._memories[rank], span.start
        return [
            Run(memory.starts[at] - base, memory.values[at][0], memory.values[at][1] + base)
            for at in memory.cut(span)
        ]

    def write(self, rank: int, span: range, runs: Sequence[Run]) -> None:
        memory, base, size = self._memories[rank], span.start, len(span)
        starts: list[int] = []
        values: list[tuple[Array, int]] = []
        for start, array, shift in runs:
            if start < size and values[-1:] != [(array, shift - base)]:
                starts.append(start + base)
                values.append((array, shift - base))
        memory.replace(memory.cut(span), starts, values)

    def number(self, rank: int, addr: int) -> int | None:
        """The value of a 64-bit location, unless it depends on data."""
        runs, data = self.read(rank, range(addr, addr + SEMAPHORE_BYTES)), b""
        for run, stop in zip(runs, stops(runs, SEMAPHORE_BYTES), strict=True):
            wanted = range(run.start + run.shift, stop + run.shift)
            if isinstance(run.array, bytes):
                data += run.array[wanted.start : wanted.stop]
            elif isinstance(run.array, Initial):
                data += self._initial(self._job.ranks[run.array.rank].memory, wanted)
            else:
                return None
        return int.from_bytes(data, "little")

    def reduce(self, wqe: Wqe, sources: Sequence[Sequence[Run]]) -> list[Run]:
        """The result of a REDUCE."""
        if len(sources) == sum(map(len, sources)):
            return [self._combine(wqe, range(len(wqe.target)), [runs[0] for runs in sources])]
        starts = sorted({run.start for runs in sources for run in runs})
        return [
            self._combine(wqe, span, [_run_at(runs, span.start) for runs in sources])
            for span in map(range, starts, [*starts[1:], len(wqe.target)])
        ]

    def _combine(self, wqe: Wqe, span: range, runs: Sequence[Run]) -> Run:
        def spoiled(reason: str) -> Run:
            return Run(span.start, Spoiled(wqe, reason), 0)

        goal, op, dtype = self._job.collective, wqe.fields["op"], wqe.fields["dtype"]
        if goal is None:
            return spoiled("reduces")
        if dtype != goal.dtype:
            return spoiled(f"reduces {DataType(dtype).name}, not {goal.dtype.name}")
        if op != goal.op and not (op in _SUMS and goal.op in _SUMS):
            return spoiled(f"applies {Operator(op).name}, not {goal.op.name}")
        if op in _SUMS:
            runs = [run for run in runs if not self._is_zero(run, span)] or runs

        ranks, scale, shift = 0, 0.0, runs[0].shift
        for _, array, own_shift in runs:
            if isinstance(array, Spoiled):
                return Run(span.start, array, 0)
            if not isinstance(array, Inputs):
                return spoiled("reduces memory that holds no rank's input")
            if own_shift != shift:
                offsets = f"{span.start + shift:#x} and {span.start + own_shift:#x}"
                return spoiled(f"combines different parts of the inputs, at offsets {offsets}")
            if array.ranks == ranks and op in _SUMS:
                scale += array.scale
            elif (twice := array.ranks & ranks) and op not in _IDEMPOTENT:
                return spoiled(f"counts rank {members(twice)[0]} twice")
            elif ranks and array.scale != scale:
                return spoiled("adds inputs that are scaled or counted differently")
            else:
                ranks, scale = ranks | array.ranks, array.scale
        if (shift | span.start | span.stop) % ELEMENT_BYTES[goal.dtype]:
            return spoiled("reduces bytes that are not whole elements of the inputs")
        return Run(span.start, Inputs(ranks, scale * _scale(wqe)), shift)

    def _is_zero(self, run: Run, span: range) -> bool:
        """Only by an image: memory that a job never wrote is zero just on a simulator."""
        if not isinstance(run.array, Initial):
            return False
        wanted = range(span.start + run.shift, span.stop + run.shift)
        images = [i for i in self._job.ranks[run.array.rank].memory if holds(i.span, wanted)]
        return bool(images) and self._initial(images, wanted).count(0) == len(wanted)

    def _initial(self, images: Sequence[Image], span: range) -> bytes:
        data = bytearray(len(span))
        for image in images:
            first, stop = max(image.addr, span.start), min(image.span.stop, span.stop)
            if first < stop:
                part = self._load(image)[first - image.addr : stop - image.addr]
                data[first - span.start : stop - span.start] = part
        return bytes(data)


def stops(runs: Sequence[Run], size: int) -> list[int]:
    return [*(run.start for run in runs[1:]), size]


def members(ranks: int) -> list[int]:
    return [rank for rank in range(ranks.bit_length()) if ranks >> rank & 1]


def _run_at(runs: Sequence[Run], offset: int) -> Run:
    return runs[bisect_right(runs, offset, key=lambda run: run.start) - 1]


def _scale(wqe: Wqe) -> float:
    if wqe.fields["op"] != Operator.SCALED_SUM:
        return 1
    bits = wqe.fields["scale"].to_bytes(8, "little")
    return float(np.frombuffer(bits, accumulator_type(DataType(wqe.fields["dtype"])))[0])
