"""From the options of `msgengine run` to a compiled program and its inputs."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from msgengine.hw.abi.wqe import ELEMENT_BYTES, DataType
from msgengine.sw import arguments, npy
from msgengine.sw.algorithms import find_algorithms
from msgengine.sw.checks import whole_number
from msgengine.sw.compiler import Program
from msgengine.sw.elements import NUMPY_TYPES, Array, element_type
from msgengine.sw.errors import UsageError
from msgengine.sw.faults import read_fault
from msgengine.sw.names import quoted
from msgengine.sw.random_data import random_inputs
from msgengine.sw.schedule import Collective
from msgengine.sw.schedule.collective import BARRIER, find_collective
from msgengine.sw.schedule.evaluate import Source
from msgengine.sw.schedule.layout import Count
from msgengine.sw.simulators import choose_topology, find_simulator
from msgengine.sw.sizes import parse_size

DEFAULT_RANKS = 4
DEFAULT_SIZE = "64K"


@dataclass(frozen=True)
class Request:
    """The options of `msgengine run`, as they were typed. None is an option left out."""

    collective: str
    ranks: int | None
    size: str | None
    inputs: Sequence[Path]
    output: Path | None
    dtype: str | None
    op: str
    in_place: bool
    algorithm: str
    engines: int | None
    sim: str
    seed: int
    topology: Path | None = None
    root: int = 0
    group: str | None = None
    counts: str | None = None
    doorbell: str = "express"
    sequencer: str = "hardware"
    faults: Sequence[str] | None = None


@dataclass(frozen=True)
class Plan:
    """A request, compiled. `inputs` has one flat array for each rank of the program's group."""

    program: Program
    inputs: Sequence[Source]
    input_shape: tuple[int, ...]
    seed: int


def prepare(request: Request, *, to_run: bool = True) -> Plan:
    """Read the files and compile. It starts no simulator, and minds its limits only `to_run`."""
    collective, seed = find_collective(request.collective), whole_number("seed", request.seed)
    group = None if request.group is None else _numbers("--group", request.group)
    arrays = _read_inputs(request, collective, group)
    ranks = len(arrays) if arrays and not group else request.ranks
    first, *_ = find_algorithms(collective, request.algorithm).values()
    usual = getattr(first, "ranks", DEFAULT_RANKS)  # An MSCCL file is for one number of ranks.
    usual = usual if request.counts is None else len(_rows(request.counts))
    fewest = max([usual, *(rank + 1 for rank in group or ())])
    topology = choose_topology(
        request.sim, ranks, request.engines, request.topology, default_ranks=fewest
    )
    for fault in request.faults or ():
        read_fault(fault, topology)
    members = arguments.checked_group(group, topology.ranks)
    dtype = element_type(arrays[0].dtype if arrays else request.dtype or DataType.FLOAT32)
    count = _count(request, collective, arrays, len(members), dtype)
    blocks = collective.size_blocks(len(members))
    longest = count * blocks if isinstance(count, int) else max(map(sum, count))
    if to_run:
        find_simulator(request.sim).check_job_size(topology, longest * ELEMENT_BYTES[dtype])

    program = arguments.compile_collective(
        topology,
        collective.name,
        count,
        dtype,
        op=request.op,
        root=request.root,
        algorithm=request.algorithm,
        in_place=request.in_place,
        group=members,
    )
    if arrays:
        flat = [array.reshape(-1) for array in arrays]
        return Plan(program, flat, arrays[request.root].shape, seed)
    inputs = random_inputs(program, seed)
    return Plan(program, inputs, (inputs[request.root].size,), seed)


def _numbers(option: str, text: str) -> list[int]:
    words = text.replace(",", " ").split()
    if not words or not all(re.fullmatch("[0-9]{1,15}", word) for word in words):
        wanted = "whole numbers with commas between them"
        raise UsageError(f"{option} takes {wanted}, not {quoted(text)}")
    return [int(word) for word in words]


def _rows(counts: str) -> list[list[int]]:
    return [_numbers("--counts", row) for row in re.split("[/;]", counts)]


def _read_inputs(request: Request, collective: Collective, group: list[int] | None) -> list[Array]:
    if not request.inputs:
        return []
    if collective is BARRIER:
        raise UsageError("a barrier takes no --input")
    if request.size is not None:
        raise UsageError("give --size or --input, not both: the files set the size")
    option, ranks = ("--group has", len(group)) if group else ("--ranks is", request.ranks)
    if ranks not in (None, files := len(request.inputs)):
        raise UsageError(f"{option} {ranks}, but --input has {files}; give a file a rank")
    dtype = None if request.dtype is None else element_type(request.dtype)
    arrays = [npy.read_array(path, dtype) for path in request.inputs]
    names = [str(path) for path in request.inputs]
    if _is_in_shell_order(names):
        print(
            "warning: the files are in text order, with 10 before 2, and ranks take them in that "
            f"order; for rank order, write a range such as rank{{0..{files - 1}}}.npy",
            file=sys.stderr,
        )
    return arguments.checked_arrays(collective, arrays, files, request.root, names)


def _is_in_shell_order(names: list[str]) -> bool:
    """Whether names that differ only in their numbers are sorted as text, and not as numbers."""
    numbers = [[int(digits) for digits in re.findall(r"\d+", name)] for name in names]
    alike = len({re.sub(r"\d+", "", name) for name in names}) == 1
    return alike and numbers != sorted(numbers) and names == sorted(names)


def _count(
    request: Request, collective: Collective, arrays: Sequence[Array], ranks: int, dtype: DataType
) -> Count:
    counts = None
    if request.counts is not None:
        if not collective.ragged or request.size is not None:
            raise UsageError("--counts is for all_to_all_v, in place of --size")
        counts = _rows(request.counts)
    elif arrays and collective.ragged:
        raise UsageError("all_to_all_v needs --counts to cut the files, such as 1,2/3,0")
    if arrays:
        return arguments.count_of(collective, arrays, request.root, counts)
    if counts:
        return arguments.checked_count(collective, counts, ranks)

    size = parse_size(DEFAULT_SIZE if request.size is None else request.size)
    elements, spare = divmod(size, ELEMENT_BYTES[dtype])
    if spare:
        raise UsageError(
            f"--size is in bytes, and {size} is no multiple of a {NUMPY_TYPES[dtype].name}'s "
            f"{ELEMENT_BYTES[dtype]}"
        )
    if collective.ragged:
        cuts = np.sort(np.random.default_rng(request.seed).random((ranks, ranks - 1)) * elements)
        rows = np.diff(cuts // 1, prepend=0, append=elements)
        return tuple(tuple(map(int, row)) for row in rows)
    return 0 if collective is BARRIER else elements // collective.size_blocks(ranks)
