"""Runs a sweep on one cluster, and keeps what it found however it ends."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from msgengine.sw.debug.debugger import Debugger
from msgengine.sw.errors import Error, RunError, UsageError
from msgengine.sw.outfile import check_output_file, write_file
from msgengine.sw.perf import table
from msgengine.sw.perf.measure import measure_row
from msgengine.sw.perf.results import Results
from msgengine.sw.perf.sweep import Repeats, Sizes, plan_rows
from msgengine.sw.plot import check_plot_file, write_plot
from msgengine.sw.request import Request, prepare
from msgengine.sw.run import start_cluster
from msgengine.sw.simulators import find_simulator
from msgengine.sw.sizes import format_size, parse_size

_FIXED_COST_BYTES = 256 << 10
"""For the progress bar: any run takes about as long as moving this much more."""


@dataclass(frozen=True)
class Outputs:
    """Where a sweep's findings go. `as_json` shows JSON at the end, in place of the table."""

    show: Callable[[str], None]
    progress: Callable[[str, float], None]
    """Told what runs next, and the share of the work that is done."""
    as_json: bool
    json_file: Path | None
    plot_file: Path | None

    def check(self) -> None:
        if self.json_file:
            check_output_file(self.json_file)
        if self.plot_file:
            check_plot_file(self.plot_file)

    def show_table(self, text: str) -> None:
        if not self.as_json:
            self.show(text)

    def finish(self, results: Results, debugger: Debugger) -> None:
        self.show_table(table.footer(results))
        document = json.dumps(results.as_json() | debugger.as_json(), indent=2)
        if self.as_json:
            self.show(document)
        if self.json_file and results.rows:
            write_file(self.json_file, f"{document}\n".encode())
        if self.plot_file and results.rows:
            write_plot(self.plot_file, results.charts())


def perf(
    request: Request, sizes: Sizes, root: str, repeats: Repeats, to: Outputs, debugger: Debugger
) -> None:
    """After an error or Ctrl-C, the rows so far are still written."""
    to.check()
    if not find_simulator(request.sim).timed:
        raise UsageError(f"{request.sim} is untimed; perf needs a simulator of the RTL")
    requests = plan_rows(request, sizes, root)
    plan = prepare(requests[0])
    with start_cluster(request, plan, debugger.waves) as cluster:
        results = Results(
            collective=plan.program.schedule.collective.name,
            sim=cluster.sim,
            doorbell=cluster.doorbell,
            sequencer=cluster.sequencer,
            topology=cluster.topology,
            group=plan.program.group,
            seed=request.seed,
            sizes=sizes,
            repeats=repeats,
            faults=cluster.strikes(),
        )
        to.show_table(table.header(results))
        lengths = [parse_size(str(each.size)) for each in requests]
        done, total = 0, sum(lengths) + len(lengths) * _FIXED_COST_BYTES
        try:
            with debugger.watch(cluster.driver):
                for each, length in zip(requests, lengths, strict=True):
                    to.progress(f"{format_size(length)} of {each.dtype}", done / total)
                    results.rows.append(measure_row(cluster, each, repeats))
                    results.faults = cluster.strikes()
                    to.show_table(table.line(results.rows[-1]))
                    done += length + _FIXED_COST_BYTES
        except (KeyboardInterrupt, Error) as cause:
            results.stopped_by = str(cause).partition("\n")[0] or "interrupted"
            to.finish(results, debugger)
            raise
    to.finish(results, debugger)
    if results.first_wrong:
        raise RunError(results.first_wrong)
