"""`make bench`: runs studies one after another, and keeps each one's JSON and plot."""

import json
import sys
from pathlib import Path

import typer

from msgengine.sw.errors import Error, RunError
from msgengine.sw.outfile import write_file
from msgengine.sw.plot import check_plot_file, write_plot
from msgengine.tb.cli.program import run_program
from msgengine.tb.studies import find_study, run_study, summaries

app = typer.Typer(add_completion=False)


@app.command()
def bench(test: str = "", results: Path = Path("sim_build")) -> None:
    """Run the studies named in `test`, or all. One that fails does not stop the others."""
    names = [find_study(name) for name in test.replace(",", " ").split()] or list(summaries())
    folder = results / "studies"
    failed = []
    for name in names:
        try:
            _run_and_keep(name, folder)
        except Error as error:
            print(f"{name} failed: {error}\n", file=sys.stderr)
            failed.append(name)
    if failed:
        raise RunError(f"these studies failed: {', '.join(failed)}")
    print(f"The figures and plots are in {folder}")


def _run_and_keep(name: str, folder: Path) -> None:
    figures, plot = folder / f"{name}.json", folder / f"{name}.png"
    check_plot_file(plot)
    for stale in (figures, plot):
        stale.unlink(missing_ok=True)
    study = run_study(name)
    print(study.as_text(name), end="\n\n", flush=True)
    write_file(figures, json.dumps(study.as_json(name), indent=2).encode())
    write_plot(plot, study.charts)


if __name__ == "__main__":
    run_program(app)
