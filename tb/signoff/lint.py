"""Runs Verilator's `-Wall` on the three tops, with the waivers that `msgengine rtl` writes."""

from typing import Annotated

import typer

from msgengine.sw.errors import RunError
from msgengine.tb.build.lint import warnings
from msgengine.tb.cli.program import run_program
from msgengine.tb.designs import TOPS, design_named

_SHOWN = 20

app = typer.Typer(add_completion=False)


@app.command()
def lint(test: Annotated[str, typer.Option(help="Blocks, comma-separated.")] = "") -> None:
    """Any warning that is not waived is a failure."""
    designs = {name: design_named(name) for name in test.replace(",", " ").split() or TOPS}
    failed = []
    print(f"{'block':16}warnings")
    for name, design in designs.items():
        found = warnings(design)
        print(f"{name:16}{len(found):8}", *found[:_SHOWN], sep="\n  ", flush=True)
        failed += [name] * bool(found)
    if failed:
        raise RunError(f"Verilator warns of {', '.join(failed)}")


if __name__ == "__main__":
    run_program(app)
