"""One collective from files or random data, checked against numpy."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from msgengine.sw import arguments, npy, processes
from msgengine.sw.cluster import Cluster
from msgengine.sw.compiler import Program
from msgengine.sw.debug.debugger import Debugger
from msgengine.sw.elements import Array
from msgengine.sw.execution import execute, own_positions
from msgengine.sw.outfile import check_output_folder
from msgengine.sw.report import Report
from msgengine.sw.request import Plan, Request, prepare
from msgengine.sw.schedule.evaluate import Expected
from msgengine.sw.self_check import compare
from msgengine.sw.waves import Waves


def run(request: Request, debugger: Debugger | None = None) -> Report:
    """Mistakes in names and files are refused before the simulator is built."""
    if request.output:
        check_output_folder(request.output)
    plan = prepare(request)

    def watched(debugger: Debugger) -> Report:
        with (
            start_cluster(request, plan, debugger.waves) as cluster,
            debugger.watch(cluster.driver),
        ):
            return run_on(cluster, plan, keep_outputs=request.output is not None)

    report = watched(debugger := debugger or Debugger())
    if report.wrong_at:
        origin = debugger.explain(*report.wrong_at, rerun=watched)
        report = replace(report, first_wrong=f"{report.first_wrong}\n{origin}")
    if request.output:
        _write_outputs(request.output, plan.program, report.result.outputs)
    return report


def _write_outputs(folder: Path, program: Program, outputs: Sequence[Array]) -> None:
    job, own = processes.current(), dict(zip(own_positions(program), outputs, strict=True))
    arrays = job.hand_in("the outputs", own, len(program.group))
    if job.index:
        list(arrays)  # it sends its own, and gets none
    else:
        npy.write_arrays(folder, arrays)


def start_cluster(request: Request, plan: Plan, waves: Waves | None = None) -> Cluster:
    """A cluster of the topology that the plan was compiled for."""
    topology, doorbell = plan.program.topology, request.doorbell
    cluster = Cluster(
        sim=request.sim,
        topology=topology,
        seed=request.seed,
        doorbell=doorbell,
        sequencer=request.sequencer,
        waves=waves,
    )
    with ExitStack() as undo:
        undo.callback(cluster.close)
        for fault in request.faults or ():
            cluster.inject(fault)
        undo.pop_all()
    return cluster


def run_on(cluster: Cluster, plan: Plan, keep_outputs: bool = False, times: int = 1) -> Report:
    """Run and check. Unless they are kept, one rank's output is in memory at a time.

    Of several processes, each checks and keeps only those of its own ranks.
    """
    program, ranks, job = plan.program, own_positions(plan.program), processes.current()
    expected = Expected(program.layout, plan.inputs, program.op)
    running = execute(cluster.driver, cluster._stream, program, plan.inputs, times)
    with running as (result, read_output):
        expected.share_work(job)
        with job.apart():
            own = [compare(rank, read_output(rank), expected.chunks(rank)) for rank in ranks]
            if keep_outputs:
                shapes = {r: arguments.output_shape(program, r, plan.input_shape) for r in ranks}
                result = replace(result, outputs=[read_output(r).reshape(shapes[r]) for r in ranks])
        found = [each for share in job.gather("the check", own) for each in share if each]
    words, wrong_at = None, None
    if first := min(found, default=None):
        words = first.words
        wrong_at = program.group[first.rank], result.output_addrs[first.rank] + first.byte
    wrong = sum(each.elements for each in found)
    report = Report(
        program, result, plan.seed, wrong, words, cluster.doorbell, wrong_at, cluster.sequencer
    )
    return replace(report, faults=cluster.strikes())
