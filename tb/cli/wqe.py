"""`msgengine wqe`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from msgengine.sw.errors import RunError, UsageError
from msgengine.sw.outfile import write_file

app = typer.Typer(no_args_is_help=True, help="Encode, decode and check WQEs; export their formats.")

_FORMATS = "binary, listing, json, xxd, hexdump, readmemh, hex or c"

File = Annotated[str, Argument(metavar="FILE", help="WQEs in any format; - is standard input.")]
From = Annotated[
    str | None,
    Option("--from", metavar="FORMAT", help=f"xxd-e, {_FORMATS}.", show_default="by its syntax"),
]
To = Annotated[str, Option(metavar="FORMAT", help=f"{_FORMATS}.")]
Output = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", help="Write here.", show_default="standard output"),
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


@app.command()
def encode(file: File, output: Output = None, source: From = None, to: To = "binary") -> None:
    """Turn a listing, or any other format, into bytes. No rule is checked."""
    from msgengine.sw.wqe import files

    data = files.read_wqes(file, source)
    content = files.render_wqes(data, to)
    if output:
        write_file(output, content)
    elif content == data and sys.stdout.isatty():
        raise UsageError("the output is binary; give -o FILE, or --to xxd to see it")
    else:
        typer.echo(content, nl=False)


@app.command()
def decode(
    file: File,
    output: Output = None,
    source: From = None,
    to: To = "listing",
    as_json: Json = False,
) -> None:
    """Print WQEs as a listing that `encode` reads back. No rule is checked."""
    encode(file, output, source, "json" if as_json else to)


@app.command()
def check(
    file: File,
    expect: Annotated[
        str | None, Option(metavar="FILE", help="The WQEs that you meant, in any format.")
    ] = None,
    subgraph: Annotated[
        bool, Option("--subgraph", help="The file is one subgraph: check wqe_sync too.")
    ] = False,
    sim: Annotated[
        str, Option(metavar="NAME", help="verilator or icarus for RTL; reference for none.")
    ] = "verilator",
    source: From = None,
    expect_from: Annotated[
        str | None, Option(metavar="FORMAT", help="As --from, for --expect.")
    ] = None,
    quiet: Annotated[
        bool, Option("--quiet", "-q", help="Print only the WQEs that are wrong.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Send each WQE through the engine's RTL decoder, and print its fields and verdict."""
    from msgengine import wqe

    data = wqe.read(file, source)
    expected = None if expect is None else wqe.read(expect, expect_from)
    report = wqe.check(data, expected, subgraph=subgraph, sim=sim)
    typer.echo(json.dumps(report.as_json()) if as_json else report.problems() if quiet else report)
    if not report.ok:
        raise typer.Exit(RunError.exit_status)


@app.command()
def export(
    format: Annotated[str, Option(metavar="NAME", help="c, json, markdown or systemverilog.")],
) -> None:
    """Print every format, register, rule and status code."""
    from msgengine.sw.wqe.export import export

    typer.echo(export(format).encode(), nl=False)


@app.command()
def vectors(
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="The folder to write to.")
    ],
) -> None:
    """Write golden legal and illegal WQEs, with their expected verdicts."""
    from msgengine.sw.wqe.vectors import write_vectors

    legal, illegal = write_vectors(output)
    print(f"Wrote {len(legal)} legal and {len(illegal)} illegal WQEs to {output}.")
    print("The verdicts in the .json files are those of `msgengine wqe check --subgraph`.")


@app.command()
def diff(
    old: Annotated[str, Argument(metavar="OLD.json", help="From `export --format json`.")],
    new: Annotated[
        str | None,
        Argument(metavar="NEW.json", help="Another export.", show_default="this version's formats"),
    ] = None,
    as_json: Json = False,
) -> None:
    """Show what changed between two layouts. Exit with 1 if old bytes would change meaning."""
    from msgengine.sw.wqe.diff import diff

    changes = diff(old, new)
    breaking = sum(change.breaking for change in changes)
    if as_json:
        print(json.dumps({"ok": not breaking, "changes": list(map(vars, changes))}, indent=2))
    else:
        summary = f"{breaking} breaking, {len(changes) - breaking} compatible."
        print(*changes, summary if changes else "No change.", sep="\n")
    if breaking:
        raise typer.Exit(RunError.exit_status)
