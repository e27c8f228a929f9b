"""`msgengine wqe`."""

from typing import Annotated

import typer
from typer import Option

app = typer.Typer(no_args_is_help=True, help="Encode, decode and check WQEs; export their formats.")


@app.command()
def export(format: Annotated[str, Option(metavar="NAME", help="c.")]) -> None:
    """Print every format."""
    from msgengine.sw.wqe.export import export

    print(export(format), end="")
