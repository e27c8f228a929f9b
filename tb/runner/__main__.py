"""The program behind `make sim`, `make regress` and `make list`."""

import re
import secrets
import signal
import time
from pathlib import Path
from typing import Annotated

import typer

from msgengine.sw.errors import UsageError
from msgengine.tb.build import SIMULATORS, settings
from msgengine.tb.cli.program import run_program
from msgengine.tb.runner import discovery, junit, summary
from msgengine.tb.runner.result import Result, Verdict
from msgengine.tb.runner.session import Job, run_jobs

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
        selection = discovery.select(test, long=long)
        if selection.unmatched:
            raise _no_match(selection.unmatched)
        work = [Job(case, s, n) for n in seed_range for s in sims for case in selection.cases]
        width = max((len(job.case.name) for job in work), default=0)

        def record(result: Result) -> None:
            entries.append(result)
            summary.print_result(result, width)

        for bench, trace in selection.broken.items():
            message = f"the bench does not load: {trace.splitlines()[-1]}"
            record(Result(bench, sims[0], first_seed, Verdict.ERROR, message, trace))
        run_jobs(work[part], workers, results.absolute() / "logs", record)
    except BaseException as error:
        message = "interrupted" if isinstance(error, KeyboardInterrupt) else str(error)
        entries.append(Result(test or "*", sim, first_seed, Verdict.ERROR, message))
        raise
    finally:
        junit.write(entries, report)
    summary.print_summary(entries, seed_range, time.monotonic() - started, report)
    raise typer.Exit(int(any(result.bad for result in entries)))


def _fresh_report(folder: Path) -> Path:
    report = folder / "results.xml"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        report.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"RESULTS={folder} cannot be written: {error.strerror}") from error
    return report


def _no_match(terms: list[str]) -> UsageError:
    return UsageError(f"TEST={','.join(terms)} matches no case; `make list` shows them all")


def _number(variable: str, text: str, least: int) -> int:
    if not re.fullmatch("[0-9]{1,18}", text) or int(text) < least:
        raise UsageError(f"{variable}={text} is not a whole number of at least {least}")
    return int(text)


def _simulators(text: str) -> list[str]:
    names = list(dict.fromkeys(discovery.terms(text)))
    if not names or not set(names) <= set(SIMULATORS):
        raise UsageError(f"SIM={text} is not a simulator; choose {' or '.join(SIMULATORS)}")
    return names


def _shard(text: str) -> slice:
    match = re.fullmatch("([0-9]{1,6})/([0-9]{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UsageError(f"SHARD={text} is not i/k with i from 1 to k")
    return slice(int(match[1]) - 1, None, int(match[2]))


if __name__ == "__main__":
    run_program(app)
