"""From a task and the algorithms that may do it, to the program that should be quickest."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from msgengine.hw.abi.wqe import ELEMENT_BYTES, DataType, Operator
from msgengine.sw.algorithms import Algorithm
from msgengine.sw.algorithms.files import describe_failure
from msgengine.sw.compiler.operations import Lowering
from msgengine.sw.compiler.program import Candidate, Program
from msgengine.sw.compiler.slicing import estimate
from msgengine.sw.errors import UsageError
from msgengine.sw.schedule import Collective, Schedule
from msgengine.sw.schedule.layout import Count, Layout
from msgengine.sw.topology import Topology


@dataclass(frozen=True)
class Task:
    """All that decides a program, but for the algorithm."""

    collective: Collective
    count: Count
    dtype: DataType
    op: Operator
    """SCALED_SUM is the average."""
    root: int
    in_place: bool
    topology: Topology
    group: tuple[int, ...]
    """The cluster's ranks that take part. The schedule numbers them from 0."""
    contexts: int
    """Of each engine, that the program may use."""


def compile_task(task: Task, algorithms: Mapping[str, Algorithm], *, cached: bool) -> Program:
    """`cached` lets a recent program serve, so the algorithms must depend on the task alone."""
    named = tuple(algorithms.items())
    return _compile_cached(task, named, _write_cached) if cached else _compile(task, named, _write)


def _compile(
    task: Task, algorithms: tuple[tuple[str, Algorithm], ...], write: Callable[..., Schedule]
) -> Program:
    racks = _racks(task.topology, task.group)
    schedules = {
        name: write(name, algorithm, task.collective, racks, task.root, task.in_place)
        for name, algorithm in algorithms
    }
    return _choose(task, schedules)


def _racks(topology: Topology, group: Sequence[int]) -> tuple[tuple[int, ...], ...]:
    racks: dict[int, list[int]] = {}
    for position, rank in enumerate(group):
        racks.setdefault(topology.rack_of(rank), []).append(position)
    return tuple(map(tuple, racks.values()))


def _write(
    name: str,
    algorithm: Algorithm,
    collective: Collective,
    racks: tuple[tuple[int, ...], ...],
    root: int,
    in_place: bool,
) -> Schedule:
    ranks = sum(map(len, racks))
    schedule = Schedule(collective, ranks, in_place=in_place, root=root, racks=racks)
    try:
        algorithm(schedule)
        schedule.check()
    except (Exception, SystemExit) as error:
        filename = getattr(getattr(algorithm, "__code__", None), "co_filename", None)
        cause = describe_failure(error, filename)
        raise UsageError(f"algorithm {name} on {ranks} ranks: {cause}") from error
    return schedule


_compile_cached = lru_cache(maxsize=64)(_compile)
_write_cached = lru_cache(maxsize=32)(_write)


def _choose(task: Task, schedules: Mapping[str, Schedule]) -> Program:
    """An average goes to the algorithms that round least, since partial sums can overflow."""
    average = task.op is Operator.SCALED_SUM
    fewest = min(schedule.roundings for schedule in schedules.values())
    candidates = []
    best: tuple[Candidate, Lowering] | None = None
    for name, schedule in schedules.items():
        lowering = Lowering(Layout(schedule, task.count), ELEMENT_BYTES[task.dtype], average)
        cost = estimate(lowering, task.topology, task.group, task.contexts)
        eligible = not average or schedule.roundings == fewest
        candidates.append(Candidate(name, cost, schedule.roundings, eligible))
        if eligible and (best is None or cost.time_ns < best[0].estimate.time_ns):
            best = candidates[-1], lowering
    assert best is not None
    return Program(*best, task.dtype, task.op, task.topology, task.group, candidates)
