"""Builds what the chosen cases need and runs them, several at a time."""

import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from msgengine.sw.errors import Error
from msgengine.tb.build import Build, Design, build, tools
from msgengine.tb.runner.discovery import Case
from msgengine.tb.runner.execute import execute
from msgengine.tb.runner.result import Result, Verdict
from msgengine.tb.runner.tracing import Tracing, collect


@dataclass(frozen=True)
class Job:
    """One case on one simulator with one seed."""

    case: Case
    sim: str
    seed: int

    @property
    def skip_reason(self) -> str | None:
        """Why the case does not run on this simulator."""
        return self.case.definition.skip_icarus if self.sim == "icarus" else None

    def result(self, verdict: Verdict, message: str, details: str = "") -> Result:
        """The result of this job, if no process ran for it."""
        return Result(self.case.name, self.sim, self.seed, verdict, message, details)


def run_jobs(
    jobs: list[Job],
    workers: int,
    logs: Path,
    record: Callable[[Result], None],
    tracing: Tracing | None = None,
) -> None:
    """Run every job, going on past failures, and `record` each result as it comes."""
    for sim in dict.fromkeys(job.sim for job in jobs):
        tools.require(sim)
    interrupted = Event()
    builds: dict[tuple[Design, str], Future[Build]] = {}

    def run(job: Job) -> Result:
        if job.skip_reason:
            return job.result(Verdict.SKIP, job.skip_reason)
        design = job.case.definition.design
        try:
            built = builds[design, job.sim].result() if design else None
        except Exception as error:
            return job.result(Verdict.ERROR, *_build_error(error))
        folder = logs / job.sim / f"{job.case.name}-{job.seed}"
        file = tracing.fresh_file(job.sim, folder.name) if tracing else None
        result = execute(job.case, job.sim, job.seed, built, folder, interrupted, file)
        result.waves = collect(file, folder, built, result) if file else None
        return result

    pool = ThreadPoolExecutor(workers)
    try:
        for job in jobs:
            design = job.case.definition.design
            if design and not job.skip_reason and (design, job.sim) not in builds:
                dump = tracing.dump(design) if tracing else None
                builds[design, job.sim] = pool.submit(build, design, job.sim, dump)
        for future in as_completed([pool.submit(run, job) for job in jobs]):
            record(future.result())
    finally:
        interrupted.set()
        pool.shutdown(cancel_futures=True)


def _build_error(error: Exception) -> tuple[str, str]:
    if isinstance(error, Error):
        return f"build error: {error}", error.output if isinstance(error, tools.ToolFailure) else ""
    details = "".join(traceback.format_exception(error))
    return f"build error: {type(error).__name__}: {error}", details
