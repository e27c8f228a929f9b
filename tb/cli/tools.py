"""`msgengine tools`."""

import json
from typing import Annotated

import typer


def tools(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="TOOL", help="verilator, icarus or yosys; all by default."),
    ] = None,
    install: Annotated[
        bool, typer.Option("--install", help="Install missing ones from conda-forge.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show which simulators were found, and where."""
    from msgengine.tb.build.tools import NAMES, find, require

    found = {name.lower(): (require if install else find)(name.lower()) for name in names or NAMES}
    if as_json:
        entries = {
            name: tool and {"path": str(tool.path), "version": tool.version}
            for name, tool in found.items()
        }
        print(json.dumps(entries, indent=2))
        return
    for name, tool in found.items():
        place = f"{tool.version:6} {tool.path}" if tool else "missing; add --install to fetch it"
        print(f"{name:10} {place}")
