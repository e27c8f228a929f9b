"""A compiled collective as a job."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from msgengine.sw.compiler import Program
from msgengine.sw.driver import Driver
from msgengine.sw.execution import allocate_buffers
from msgengine.sw.job.capture import Recorder
from msgengine.sw.job.model import Goal, Image, Job
from msgengine.sw.job.writer import check_job_folder, write_job
from msgengine.sw.request import Request, prepare
from msgengine.sw.schedule import Space
from msgengine.sw.schedule.evaluate import Expected, Source

JSON_VERSION = 1
MOST_DEFAULT_DATA_BYTES = 256 << 20
"""Of random inputs and expected outputs. More takes far longer to make than the WQEs do."""


@dataclass(frozen=True)
class Compiled:
    """What was written."""

    folder: Path
    program: Program
    job: Job
    data: bool

    def as_json(self) -> dict[str, Any]:
        return {
            "version": JSON_VERSION,
            "job": str(self.folder),
            "collective": self.program.schedule.collective.name,
            "algorithm": self.program.algorithm,
            "ranks": len(self.job.ranks),
            "wqes": self.job.wqes,
            "data": self.data,
        }

    def __str__(self) -> str:
        facts = self.as_json()
        title = f"{self.folder}: {facts['collective']} by {facts['algorithm']}, {self.job.summary}"
        return title if self.data else f"{title}\n  no inputs or expected outputs; --data adds them"


def compile_job(request: Request, folder: Path, data: bool | None) -> Compiled:
    """Write what `run` would run. `data` says whether with images; by default, unless large."""
    check_job_folder(folder)
    plan = prepare(request, to_run=False)
    job = job_of(plan.program)
    if data is None:
        size = sum(len(rank.input) + len(rank.output) for rank in job.ranks)
        data = bool(request.inputs) or size <= MOST_DEFAULT_DATA_BYTES
    if data:
        job = with_data(job, plan.program, plan.inputs)
    if request.engines or request.topology:
        job = replace(job, engines=plan.program.topology.engines)
    write_job(job, folder)
    return Compiled(folder, plan.program, job, data)


def job_of(program: Program) -> Job:
    """What the driver would load for the program, on a fresh cluster."""
    recorder, schedule = Recorder(program.topology), program.schedule
    driver = Driver(recorder)
    inputs, outputs = allocate_buffers(driver, program)
    stream = driver.stream()
    stream.submit(stream.bind(program, inputs, outputs))
    job = recorder.job()

    ranks = list(job.ranks)
    for n, (source, target) in enumerate(zip(inputs, outputs or inputs, strict=True)):
        ranks[source.rank] = replace(
            ranks[source.rank],
            input=_moved(program.span(n, Space.INPUT), source.addr),
            output=_moved(program.span(n, Space.OUTPUT), target.addr),
        )
    count = program.layout.count
    name, counts = schedule.collective.name, () if isinstance(count, int) else count
    goal = Goal(name, program.group, program.dtype, program.op, schedule.root, counts)
    return replace(job, ranks=ranks, collective=goal)


def with_data(job: Job, program: Program, inputs: Sequence[Source]) -> Job:
    """With these inputs, and numpy's outputs. Each is made only as it is needed."""
    expected = Expected(program.layout, inputs, program.op)

    def given(position: int) -> bytes:
        return inputs[position][:].tobytes()

    def wanted(position: int) -> bytes:
        return b"".join(chunk.tobytes() for chunk in expected.chunks(position))

    ranks = list(job.ranks)
    for position, number in enumerate(program.group):
        rank = ranks[number]
        before, after = (
            [Image(span.start, len(span), partial(read, position), program.dtype)] if span else []
            for span, read in ((rank.input, given), (rank.output, wanted))
        )
        ranks[number] = replace(rank, memory=[*rank.memory, *before], expected=after)
    return replace(job, ranks=ranks)


def _moved(span: range, addr: int) -> range:
    return range(addr + span.start, addr + span.stop)
