"""One collective from files or random data, checked against numpy."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from msgengine.hw.abi.wqe import ELEMENT_BYTES, DataType
from msgengine.sw import npy
from msgengine.sw.algorithms import find_algorithm
from msgengine.sw.cluster import Cluster, matching_arrays
from msgengine.sw.elements import NUMPY_TYPES, Array, element_type, operator
from msgengine.sw.errors import UsageError
from msgengine.sw.report import Report
from msgengine.sw.schedule.collective import find_collective
from msgengine.sw.schedule.evaluate import evaluate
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


def run(request: Request) -> Report:
    """Mistakes in names and files are refused before the simulator is built."""
    find_algorithm(find_collective(request.collective), request.algorithm)
    operator(request.op)
    if request.output:
        npy.check_output_folder(request.output)
    arrays = _read_inputs(request)
    ranks, count, dtype = _dimensions(request, arrays)
    topology = choose_topology(
        request.sim, ranks, request.engines, request.topology, default_ranks=DEFAULT_RANKS
    )
    find_simulator(request.sim).check_job_size(topology, count * ELEMENT_BYTES[dtype])

    with Cluster(sim=request.sim, topology=topology, seed=request.seed) as cluster:
        arrays = arrays or _random_inputs(topology.ranks, count, dtype, request.seed)
        op, algorithm, in_place = request.op, request.algorithm, request.in_place
        result = cluster.all_reduce(arrays, op, algorithm, in_place)
        program = cluster.compile(
            request.collective, count, dtype, op=op, algorithm=algorithm, in_place=in_place
        )
    if request.output:
        npy.write_arrays(request.output, result.outputs)
    wrong, first_wrong = compare(result.outputs, evaluate(program.schedule, arrays))
    return Report(program, result, request.seed, wrong, first_wrong)


def compare(outputs: Sequence[Array], expected: Sequence[Array]) -> tuple[int, str | None]:
    """How many elements differ in bits, and a description of the first."""
    wrong, first = 0, None
    for rank, pair in enumerate(zip(outputs, expected, strict=True)):
        found, wanted = (array.ravel() for array in pair)
        bits = f"u{found.itemsize}"
        places = np.flatnonzero(found.view(bits) != wanted.view(bits))
        wrong += places.size
        if places.size and first is None:
            at = places[0]
            got, want = (f"{array[at]} ({array.view(bits)[at]:#x})" for array in (found, wanted))
            first = f"rank {rank}, element {at} is {got}, but numpy gives {want}"
    return wrong, first


def _read_inputs(request: Request) -> list[Array]:
    if not request.inputs:
        return []
    if request.size is not None:
        raise UsageError("give --size or --input, not both: the files set the size")
    if request.ranks not in (None, files := len(request.inputs)):
        raise UsageError(f"--ranks is {request.ranks}, but --input has {files}; give a file a rank")
    dtype = None if request.dtype is None else element_type(request.dtype)
    arrays = [npy.read_array(path, dtype) for path in request.inputs]
    return matching_arrays(arrays, files, [str(path) for path in request.inputs])


def _dimensions(request: Request, arrays: Sequence[Array]) -> tuple[int | None, int, DataType]:
    if arrays:
        return len(arrays), arrays[0].size, element_type(arrays[0].dtype)
    dtype = DataType.FLOAT32 if request.dtype is None else element_type(request.dtype)
    size = parse_size(DEFAULT_SIZE if request.size is None else request.size)
    count, spare = divmod(size, ELEMENT_BYTES[dtype])
    if spare:
        raise UsageError(
            f"--size is in bytes, and {size} is no multiple of a {NUMPY_TYPES[dtype].name}'s "
            f"{ELEMENT_BYTES[dtype]}"
        )
    return request.ranks, count, dtype


def _random_inputs(ranks: int, count: int, dtype: DataType, seed: int) -> list[Array]:
    random = np.random.default_rng(seed)
    if dtype is DataType.INT32:
        return [random.integers(-(2**31), 2**31, count, np.int32) for _ in range(ranks)]
    element = NUMPY_TYPES[dtype]
    return [random.standard_normal(count, np.float32).astype(element) for _ in range(ranks)]
