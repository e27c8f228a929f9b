"""`msgengine rtl`."""

from pathlib import Path
from typing import Annotated

import typer


def rtl(
    name: Annotated[str, typer.Argument(metavar="BLOCK", help="engine, doorbell or dispatcher.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write to.")
    ],
) -> None:
    """Write a block's Verilog and a list of its files.

    nmc, engine_control and decoder are parts of engine. They can be written too, but may change.
    """
    from msgengine.tb.build.export import export
    from msgengine.tb.designs import design_named

    design = design_named(name)
    print(f"Wrote module {design.top}; its files are listed in {export(design, output)}")
