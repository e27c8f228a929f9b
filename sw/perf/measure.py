"""Times one row of the table."""

from dataclasses import dataclass, replace

from msgengine.hw.abi.wqe import ELEMENT_BYTES, DataType
from msgengine.sw.cluster import Cluster
from msgengine.sw.execution import Result, execute, largest_buffer
from msgengine.sw.perf.sweep import Repeats
from msgengine.sw.request import Plan, Request, prepare
from msgengine.sw.run import run_on


@dataclass(frozen=True)
class Timing:
    """One half of a row. Rates are in 10^9 bytes a second."""

    algorithm: str
    cycles: float
    time_us: float
    algbw: float
    busbw: float
    wrong: int | None
    """None if nothing was checked."""
    first_wrong: str | None


@dataclass(frozen=True)
class Row:
    """`op` and `root` are None for a collective that has none."""

    size: int
    count: int
    dtype: DataType
    op: str | None
    root: int | None
    out_of_place: Timing
    in_place: Timing

    @property
    def timings(self) -> tuple[Timing, Timing]:
        return self.out_of_place, self.in_place


def measure_row(cluster: Cluster, request: Request, repeats: Repeats) -> Row:
    program = prepare(request).program
    collective, size = program.schedule.collective, largest_buffer(program)
    out_of_place, in_place = (
        _measure(cluster, replace(request, in_place=each), repeats, size) for each in (False, True)
    )
    elements = size // ELEMENT_BYTES[program.dtype]
    return Row(
        size=size,
        count=program.count if isinstance(program.count, int) else elements,
        dtype=program.dtype,
        op=program.op_name if collective.reduces else None,
        root=program.schedule.root if collective.rooted else None,
        out_of_place=out_of_place,
        in_place=in_place,
    )


def _measure(cluster: Cluster, request: Request, repeats: Repeats, size: int) -> Timing:
    plan, seeds = prepare(request), range(request.seed, request.seed + repeats.checked)
    checks = [run_on(cluster, prepare(replace(request, seed=seed))) for seed in seeds]
    if repeats.warmup:
        _run(cluster, plan, repeats.warmup)
    # A single run can be both checked and timed, which halves the wait.
    timed_by_check = checks and (repeats.warmup, repeats.timed) == (0, 1)
    result = checks[0].result if timed_by_check else _run(cluster, plan, repeats.timed)
    assert result.cycles is not None and result.time_us is not None

    time_us, program = result.time_us / repeats.timed, plan.program
    algbw = size / time_us / 1000
    return Timing(
        algorithm=result.algorithm,
        cycles=result.cycles / repeats.timed,
        time_us=time_us,
        algbw=algbw,
        busbw=algbw * program.schedule.collective.bus_factor(len(program.group)),
        wrong=sum(check.wrong for check in checks) if checks else None,
        first_wrong=next((check.first_wrong for check in checks if check.wrong), None),
    )


def _run(cluster: Cluster, plan: Plan, times: int) -> Result:
    with execute(cluster.driver, cluster._stream, plan.program, plan.inputs, times) as (result, _):
        return result
