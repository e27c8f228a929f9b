"""`make signoff`: runs the steps one after another, and keeps each one's output."""

import os
import subprocess
import sys
import time
from pathlib import Path

import typer

from msgengine.sw.errors import RunError
from msgengine.sw.names import choose_name
from msgengine.tb.cli.program import run_program

app = typer.Typer(add_completion=False)

# A step may run make itself, and must not take this run's choice of steps for its own.
_NOT_INHERITED = ("TEST", "MAKEFLAGS", "MFLAGS", "MAKELEVEL")


def steps(
    results: Path = Path("sim_build"), sim: str = "verilator", seed: str = "1", jobs: str = ""
) -> dict[str, list[str]]:
    """What follows `python -m` for each step, in the order of docs/verification.md."""

    def own(*names: str) -> dict[str, list[str]]:
        return {name: [f"{__package__}.{name}"] for name in names}

    def pytest(name: str, *arguments: str) -> list[str]:
        return ["pytest", "-q", "-m", "signoff", f"--junitxml={results}/{name}.xml", *arguments]

    benches = [f"--sim={sim}", f"--seed={seed}", f"--jobs={jobs}", f"--results={results}"]
    return {
        **own("lint", "power_up"),
        "synth": ["msgengine.tb.synth"],
        **own("proofs"),
        "benches": ["msgengine.tb.runner", "run", "--long", *benches],
        **own("coverage", "mutation", "faults", "random_programs", "fuzz", "hard_cases"),
        "tests": pytest("pytest", "-n", jobs or "auto", "--ignore=tests/docs"),
        **own("pytorch", "mpi"),
        "docs": pytest("docs", "tests/docs"),
        "studies": ["msgengine.tb.studies", f"--results={results}"],
    }


@app.command()
def signoff(
    test: str = "",
    results: Path = Path("sim_build"),
    sim: str = "verilator",
    seed: str = "1",
    jobs: str = "",
) -> None:
    """Run the steps named in `test`, or all. One that fails does not stop the others."""
    commands = steps(results, sim, seed, jobs)
    asked = test.replace(",", " ").split() or commands
    names = [choose_name("step", name, commands) for name in asked]
    logs = {name: results / "signoff" / f"{name}.log" for name in names}
    for log in logs.values():
        log.parent.mkdir(parents=True, exist_ok=True)
        log.unlink(missing_ok=True)

    summary, failed = [], []
    for name, log in logs.items():
        print(f"\n== {name}: python -m {' '.join(commands[name])}", flush=True)
        start = time.monotonic()
        passed = _run(commands[name], log)
        verdict = "passed" if passed else "FAILED"
        summary.append(f"{name:16} {verdict} {time.monotonic() - start:6.0f} s  {log}")
        if not passed:
            failed.append(name)
    print("", *summary, sep="\n", flush=True)
    if failed:
        raise RunError(f"repeat what failed with `make signoff TEST={','.join(failed)}`")


def _run(command: list[str], log: Path) -> bool:
    environment = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
    step = subprocess.Popen(
        [sys.executable, "-u", "-m", *command],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=environment,
    )
    with step, log.open("wb", buffering=0) as kept:
        assert step.stdout
        while output := os.read(step.stdout.fileno(), 1 << 16):
            kept.write(output)
            sys.stdout.buffer.write(output)
            sys.stdout.flush()
    return step.returncode == 0


if __name__ == "__main__":
    run_program(app)
