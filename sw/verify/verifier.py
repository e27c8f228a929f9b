"""The checks, in order."""

from collections import defaultdict
from os import PathLike
from pathlib import Path

from msgengine.sw.job.model import Job
from msgengine.sw.job.reader import JobLike, load_job
from msgengine.sw.msccl.judge import verify_file
from msgengine.sw.verify import static
from msgengine.sw.verify.deadlock import report_deadlocks
from msgengine.sw.verify.machine import Machine
from msgengine.sw.verify.memory import Memory
from msgengine.sw.verify.problems import Findings, Verdict
from msgengine.sw.verify.program import Program
from msgengine.sw.verify.results import check_results
from msgengine.sw.verify.semaphores import Rivals

_MOST_RUNS = 8


def verify(job: JobLike) -> Verdict:
    """Check a job, or an MSCCL file, in all its legal orders. A fault raises nothing."""
    if isinstance(job, str | PathLike) and Path(job).suffix.lower() == ".xml":
        return verify_file(Path(job))
    job = load_job(job)
    collective = job.collective.name if job.collective else None
    return _check_job(job).verdict(f"job of {job.summary}", collective)


def _check_job(job: Job) -> Findings:
    program, findings = Program(job), Findings()
    static.check_legality(program, findings)
    static.check_calls(program, findings)
    if findings.problems:  # What an illegal WQE or a routine does is anyone's guess.
        return findings
    static.check_contexts(program, findings)
    static.check_bounds(program, findings)
    static.check_messages(program, findings)

    machine, findings = _run(program, findings)
    if not report_deadlocks(machine, findings) and job.collective:
        check_results(job.collective, machine, findings)
    return findings


def _run(program: Program, so_far: Findings) -> tuple[Machine, Findings]:
    """Run until no WAIT gains a rival. Without WAITs, that is once."""
    rivals: Rivals = defaultdict(set)
    for _ in range(_MOST_RUNS):
        before, findings = {wait: len(adds) for wait, adds in rivals.items()}, so_far.copy()
        machine = Machine(program, Memory(program, rivals, findings))
        machine.run()
        unsettled = [wait for wait, adds in rivals.items() if len(adds) != before.get(wait)]
        if not unsettled:
            return machine, findings
    message = f"cannot work out which adds {unsettled[0]} waits for"
    findings.add("race", message, unsettled[0], certain=False)
    return machine, findings
