"""The `msgengine` command. Each command's module imports what is slow only when it runs."""

import gc
from typing import Annotated

import typer

import msgengine
from msgengine.tb.cli import rtl, run, study, tools, wqe
from msgengine.tb.cli.compile import compile_
from msgengine.tb.cli.exec import exec_
from msgengine.tb.cli.mpi import under_mpi
from msgengine.tb.cli.perf import perf
from msgengine.tb.cli.program import run_program
from msgengine.tb.cli.verify import verify

_OBJECTS_PER_COLLECTION = 10_000  # setting up makes many objects, and hardly any garbage

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command(cls=run.Command)(under_mpi(run.run))
app.command("perf")(under_mpi(perf))
app.command("compile", cls=run.Command)(compile_)
app.command("exec")(exec_)
app.command()(verify)
app.add_typer(wqe.app, name="wqe")
app.command()(study.study)
app.command()(rtl.rtl)
app.command()(tools.tools)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"msgengine {msgengine.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """An open message engine for collective communication.

    Exit status: 0 fine, 1 what was checked is wrong, 2 bad usage or input, 3 a tool failed.
    """


def main() -> None:
    """The entry point of the script."""
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    run_program(app)
