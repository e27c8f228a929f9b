"""The program behind `make sim`, `make regress`, `make waves` and `make list`."""

import re
import secrets
import signal
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from msgengine.sw.errors import UsageError
from msgengine.sw.names import quoted
from msgengine.tb.build import SIMULATORS, settings
from msgengine.tb.cli.program import run_program
from msgengine.tb.runner import discovery, junit, summary
from msgengine.tb.runner.result import Result, Verdict
from msgengine.tb.runner.session import Job, run_jobs
from msgengine.tb.runner.tracing import Tracing

_DUMPING = {
    "failures": ("",),
    "all": ("1", "yes", "true", "on"),
    "none": ("0", "no", "false", "off"),
    "show": ("show",),
}
_MOST_RERUNS = 8

app = typer.Typer(add_completion=False)

Pattern = Annotated[str, typer.Option(help="Names, parts of names or globs, comma-separated.")]


@app.command("list")
def list_cases(test: Pattern = "") -> None:
    """Print the name and purpose of each case."""
    selection = discovery.select(test, long=True)
    for bench, trace in selection.broken.items():
        raise UsageError(f"bench {bench} does not load: {trace.splitlines()[-1]}")
    if selection.unmatched:
        raise _no_match(selection.unmatched)
    width = max(len(case.name) for case in selection.cases)
    for case in selection.cases:
        definition = case.definition
        remarks = [(definition.function.__doc__ or "").strip().partition("\n")[0]]
        remarks += ["[long]"] * definition.long + ["[not on Icarus]"] * bool(definition.skip_icarus)
        print(f"{case.name:{width}}  {' '.join(remarks).strip()}".rstrip())


@app.command()
def run(
    test: Pattern = "",
    sim: Annotated[str, typer.Option(help="Simulators, comma-separated.")] = "verilator",
    seed: Annotated[str, typer.Option(help="The first seed, or 'random'.")] = "1",
    seeds: Annotated[str, typer.Option(help="How many seeds to run each case with.")] = "1",
    jobs: Annotated[str, typer.Option(help="Cases at a time; one a core by default.")] = "",
    shard: Annotated[str, typer.Option(help="i/k runs part i of k, counted from 1.")] = "1/1",
    long: Annotated[bool, typer.Option(help="Include the long cases.")] = False,
    waves: Annotated[
        str, typer.Option(help="1 dumps every case, 0 none, and 'show' opens one.")
    ] = "",
    results: Annotated[Path, typer.Option(help="Where results.xml and logs go.")] = Path(
        "sim_build"
    ),
) -> None:
    """Run cases. However the run ends, results.xml says how."""
    started, entries, report = time.monotonic(), [], _fresh_report(results)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    first_seed = 1
    try:
        first_seed = secrets.randbelow(10**6) if seed == "random" else _number("SEED", seed, 0)
        seed_range = range(first_seed, first_seed + _number("SEEDS", seeds, 1))
        workers = _number("JOBS", jobs, 1) if jobs else settings.cores()
        sims, part = _simulators(sim), _shard(shard)
        dumping, tracing = _dumping(waves), Tracing.into(results.absolute() / "waves")
        selection = discovery.select(test, long=long)
        if selection.unmatched:
            raise _no_match(selection.unmatched)
        work = [Job(case, s, n) for n in seed_range for s in sims for case in selection.cases]
        if dumping == "show":
            work = _first(work)
        width = max((len(job.case.name) for job in work), default=0)

        def record(result: Result) -> None:
            entries.append(result)
            summary.print_result(result, width)

        for bench, trace in selection.broken.items():
            message = f"the bench does not load: {trace.splitlines()[-1]}"
            record(Result(bench, sims[0], first_seed, Verdict.ERROR, message, trace))
        logs = results.absolute() / "logs"
        run_jobs(work[part], workers, logs, record, tracing if dumping in ("all", "show") else None)
        if dumping == "failures":
            _trace_failures(work, entries, workers, tracing)
    except BaseException as error:
        message = "interrupted" if isinstance(error, KeyboardInterrupt) else str(error)
        entries.append(Result(test or "*", sim, first_seed, Verdict.ERROR, message))
        raise
    finally:
        junit.write(entries, report)
    summary.print_summary(entries, seed_range, time.monotonic() - started, report)
    _point_to_waves(dumping, entries, tracing)
    raise typer.Exit(int(any(result.bad for result in entries)))


def _dumping(text: str) -> str:
    for choice, words in _DUMPING.items():
        if text.strip().lower() in words:
            return choice
    raise UsageError(
        f"WAVES={_shown(text)} is neither 1, for every case, nor 0, for not even failures"
    )


def _first(work: list[Job]) -> list[Job]:
    runnable = [job for job in work if not job.skip_reason] or work
    if runnable[1:]:
        print(f"Showing the first of {len(runnable)} cases; `make list` names the others")
    return runnable[:1]


def _trace_failures(work: list[Job], entries: list[Result], workers: int, tracing: Tracing) -> None:
    """Run the first failures again for their waves. The verdicts stay those of the first run."""
    failed = {(e.name, e.sim, e.seed): e for e in entries if e.verdict is Verdict.FAIL}
    jobs = [job for job in work if (job.case.name, job.sim, job.seed) in failed][:_MOST_RERUNS]
    if not jobs:
        return
    print(f"Running {len(jobs)} of {len(failed)} failed cases again, with waves", flush=True)

    def attach(again: Result) -> None:
        failed[again.name, again.sim, again.seed].waves = again.waves
        if again.waves is None:
            print(f"No waves of {again.name}: {again.headline}")

    with TemporaryDirectory(prefix="msgengine-") as logs:
        run_jobs(jobs, workers, Path(logs), attach, tracing)


def _point_to_waves(dumping: str, entries: list[Result], tracing: Tracing) -> None:
    save_files = [result.waves for result in entries if result.waves]
    if dumping == "show" and save_files:
        from msgengine.tb.waves.delivery import show

        show(save_files[0])
    elif dumping in ("all", "show"):
        print(f"{len(save_files)} dumps, each with a .gtkw for GTKWave, are in {tracing.folder}")


def _fresh_report(folder: Path) -> Path:
    report = folder / "results.xml"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        report.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"RESULTS={folder} cannot be written: {error.strerror}") from error
    return report


def _no_match(terms: list[str]) -> UsageError:
    return UsageError(f"TEST={_shown(','.join(terms))} matches no case; `make list` shows them all")


def _shown(text: str) -> str:
    return text if text.isprintable() and len(text) < 200 else quoted(text)


def _number(variable: str, text: str, least: int) -> int:
    if not re.fullmatch("[0-9]{1,18}", text) or int(text) < least:
        raise UsageError(f"{variable}={_shown(text)} is not a whole number of at least {least}")
    return int(text)


def _simulators(text: str) -> list[str]:
    names = list(dict.fromkeys(discovery.terms(text)))
    if not names or not set(names) <= set(SIMULATORS):
        raise UsageError(f"SIM={_shown(text)} is not a simulator; choose {' or '.join(SIMULATORS)}")
    return names


def _shard(text: str) -> slice:
    match = re.fullmatch("([0-9]{1,6})/([0-9]{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UsageError(f"SHARD={_shown(text)} is not i/k with i from 1 to k")
    return slice(int(match[1]) - 1, None, int(match[2]))


if __name__ == "__main__":
    run_program(app)
