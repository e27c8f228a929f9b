"""From what a caller passes for a collective, to a program and one input a rank."""

from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from msgengine.hw.abi.memory import HBM
from msgengine.hw.abi.wqe import OPERAND_TYPES, DataType, Operator
from msgengine.hw.config import FULL
from msgengine.sw.algorithms import AlgorithmLike, find_algorithms
from msgengine.sw.checks import whole_number
from msgengine.sw.compiler import Program, Task, compile_task
from msgengine.sw.compiler.program import OPERATOR_NAMES
from msgengine.sw.driver.driver import STREAM_CONTEXTS
from msgengine.sw.elements import NUMPY_TYPES, Array, TypeLike, element_type, operator
from msgengine.sw.errors import UsageError
from msgengine.sw.schedule import Collective
from msgengine.sw.schedule.collective import ALL_GATHER, BARRIER, GATHER, find_collective
from msgengine.sw.schedule.layout import Count
from msgengine.sw.topology import Topology

Arrays: TypeAlias = Iterable[ArrayLike | None]
Counts: TypeAlias = Iterable[Iterable[int]]


def compile_collective(
    topology: Topology,
    collective: str,
    count: int | Counts,
    dtype: TypeLike,
    *,
    op: str = "sum",
    root: int = 0,
    algorithm: AlgorithmLike = "auto",
    in_place: bool = False,
    contexts: int = STREAM_CONTEXTS,
    group: Iterable[int] | None = None,
) -> Program:
    """What `Group.compile` does, which needs no simulator."""
    found, members = find_collective(collective), checked_group(group, topology.ranks)
    if not isinstance(in_place, bool | np.bool_):
        raise UsageError(f"in_place must be True or False, not {in_place!r}")
    algorithms, element = find_algorithms(found, algorithm), element_type(dtype)
    root = _checked_rank("root", root, len(members))
    task = Task(
        collective=found,
        count=checked_count(found, count, len(members)),
        dtype=element,
        op=checked_operator(found, op, element),
        root=root if found.rooted else 0,
        in_place=bool(in_place),
        topology=topology,
        group=members,
        contexts=whole_number("contexts", contexts, 1, FULL.contexts),
    )
    # A caller's function may read variables that have changed since it last ran.
    return compile_task(task, algorithms, cached=not callable(algorithm))


def checked_group(group: Iterable[int] | None, ranks: int) -> tuple[int, ...]:
    """Distinct ranks below `ranks`; by default, all."""
    if group is None:
        return tuple(range(ranks))
    if not np.iterable(group):
        raise UsageError(f"a group is a list of ranks, not {group!r}")
    members: list[int] = []
    for rank in group:
        if _checked_rank("a group's rank", rank, ranks) in members:
            raise UsageError(f"rank {rank} is in the group twice")
        members.append(int(rank))
    if not members:
        raise UsageError("a group needs at least one rank")
    return tuple(members)


def _checked_rank(name: str, rank: int, ranks: int) -> int:
    if isinstance(rank, bool):  # A mask, or `in_place` in the wrong position.
        raise UsageError(f"{name} must be a rank's number, not {rank}")
    return whole_number(name, rank, most=ranks - 1)


def checked_operator(collective: Collective, op: str, dtype: DataType) -> Operator:
    code = operator(op, OPERATOR_NAMES)
    if not collective.reduces:
        return Operator.SUM
    name = NUMPY_TYPES[dtype].name
    if dtype in OPERAND_TYPES[code]:
        return code
    if code is Operator.SCALED_SUM:
        raise UsageError(
            f"avg takes no {name}: the engine has no integer divider. Sum, then divide"
        )
    raise UsageError(f"{OPERATOR_NAMES[code]} is for integers, not for {name}")


def checked_count(collective: Collective, count: Any, ranks: int) -> Count:
    if not collective.ragged:
        return whole_number("count", count, most=0 if collective is BARRIER else len(HBM))
    try:
        rows = [list(row) for row in count]
    except TypeError:
        rows = []
    if [len(row) for row in rows] != [ranks] * ranks:
        raise UsageError(f"counts must be {ranks} rows of {ranks} numbers: counts[source][target]")
    return tuple(
        tuple(whole_number(f"counts[{a}][{b}]", n, most=len(HBM)) for b, n in enumerate(row))
        for a, row in enumerate(rows)
    )


def checked_arrays(
    collective: Collective, arrays: Arrays, ranks: int, root: int, files: Sequence[str] = ()
) -> list[Array]:
    """One array a rank, of one type that the engine has and, unless ragged, of one shape.

    Whatever stands for a rank that has no input is replaced by an empty array.
    """
    root = _checked_rank("root", root, ranks)
    if isinstance(arrays, Mapping | Set | str | bytes):
        raise UsageError(f"expected a list of arrays, one a rank, not a {type(arrays).__name__}")
    try:
        listed = list(arrays)
        given = {
            rank: np.asanyarray(array)
            for rank, array in enumerate(listed)
            if collective.input_blocks(ranks, rank, root)
        }
    except (TypeError, ValueError) as error:
        raise UsageError(f"expected a list of arrays, one a rank: {error}") from None
    if len(listed) != ranks:
        raise UsageError(f"expected {ranks} arrays, one a rank, but got {len(listed)}")
    for rank in given:
        if listed[rank] is None:
            role = ", the root," if collective.rooted and rank == root else ""
            raise UsageError(f"rank {rank}{role} needs an array, not None")
    if any(np.ma.is_masked(array) for array in given.values()):
        raise UsageError("masked elements have no value; fill them first")
    first = min(given)
    kinds = {
        rank: array.dtype.name + ("" if collective.ragged else f" of shape {array.shape}")
        for rank, array in given.items()
    }
    for rank, kind in kinds.items():
        if kind != kinds[first]:
            a, b = (f"rank {n} ({files[n]})" if files else f"rank {n}" for n in (first, rank))
            raise UsageError(f"ranks disagree: {a} has {kinds[first]}, but {b} has {kind}")
    dtype = NUMPY_TYPES[element_type(given[first].dtype)]
    return [np.asarray(given.get(rank, ()), dtype) for rank in range(ranks)]


def count_of(collective: Collective, arrays: Sequence[Array], root: int, counts: Any) -> Count:
    """The count that these arrays stand for. Ragged ones must agree with `counts`."""
    ranks = len(arrays)
    if not collective.ragged:
        count, spare = divmod(arrays[root].size, collective.input_blocks(ranks, root, root))
        if spare:
            raise UsageError(
                f"{collective.name} cuts its input into {ranks} equal blocks, one a rank, "
                f"but it has {arrays[root].size} elements"
            )
        return count
    rows = checked_count(collective, counts, ranks)
    assert not isinstance(rows, int)
    for rank, (row, array) in enumerate(zip(rows, arrays, strict=True)):
        if sum(row) != array.size:
            raise UsageError(
                f"rank {rank} has {array.size} elements, but counts[{rank}] adds up to {sum(row)}"
            )
    return rows


def output_shape(program: Program, rank: int, input_shape: tuple[int, ...]) -> tuple[int, ...]:
    """Blocks are joined or parted along the first axis. Where that cannot be, it is flat."""
    schedule = program.schedule
    joined, parted = schedule.output_blocks[rank], schedule.input_blocks[schedule.root]
    if schedule.collective.ragged or not joined:
        return (-1,)
    if not input_shape:
        return (joined,) if schedule.collective in (ALL_GATHER, GATHER) else ()
    rows, spare = divmod(input_shape[0] * joined, parted)
    return (-1,) if spare else (rows, *input_shape[1:])
