"""`msgengine run`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option
from typer.core import TyperCommand

from msgengine.sw.errors import RunError
from msgengine.sw.faults import Kind
from msgengine.sw.simulators import DEFAULT_SIMULATOR
from msgengine.tb.cli.debugging import with_debugging

if TYPE_CHECKING:
    from msgengine.sw.debug.debugger import Debugger


Faults = Annotated[
    list[str] | None,
    Option(
        "--fault",
        metavar="KIND:NAME=VALUE,...",
        help=f"Inject one, as in loss:rate=0.01; repeat for more. {', '.join(Kind)}.",
    ),
]


class Command(TyperCommand):
    """Lets `--input` take every file that follows it, which the parser cannot do by itself."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spelled_out: list[str] = []
        in_files = False
        for word in args:
            if word.startswith("-"):
                in_files = word.partition("=")[0] == "--input"
            elif in_files and spelled_out[-1] != "--input":
                spelled_out.append("--input")
            spelled_out.append(word)
        return super().parse_args(ctx, spelled_out)


Doorbell = Annotated[
    str, Option(metavar="MODE", help="express, or classic: NICs read requests from a ring.")
]
Sequencer = Annotated[
    str, Option(metavar="MODE", help="hardware, or firmware: the RISC-V cores order the WQEs.")
]


@with_debugging
def run(
    collective: Annotated[
        str,
        Argument(
            metavar="COLLECTIVE",
            help="all_reduce, reduce_scatter, all_gather, all_to_all, all_to_all_v, broadcast, "
            "reduce, gather, scatter, send_recv or barrier.",
        ),
    ],
    ranks: Annotated[
        int | None, Option(metavar="N", help="Chips.", show_default="4, or one a file")
    ] = None,
    size: Annotated[
        str | None,
        Option(metavar="BYTES", help="Of random data: a rank's larger buffer.", show_default="64K"),
    ] = None,
    inputs: Annotated[
        list[Path] | None, Option("--input", metavar="FILE...", help="One .npy file a rank.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="DIR", help="Write rank0.npy, ... here.")
    ] = None,
    dtype: Annotated[
        str | None,
        Option(
            metavar="TYPE",
            help="float32, bfloat16, float16, float64, e4m3, e5m2, or (u)int8, 32 or 64.",
            show_default="float32, or the files'",
        ),
    ] = None,
    op: Annotated[
        str, Option(metavar="NAME", help="sum, avg, min, max, prod, and, or or xor.")
    ] = "sum",
    root: Annotated[int, Option(metavar="R", help="Of a rooted collective.")] = 0,
    group: Annotated[
        str | None, Option(metavar="R,R,...", help="Only these ranks take part.")
    ] = None,
    counts: Annotated[
        str | None,
        Option(
            metavar="N,N/N,N",
            help="For all_to_all_v: elements to each target, a row a source.",
            show_default="random",
        ),
    ] = None,
    in_place: Annotated[bool, Option("--in-place", help="Use one buffer a rank.")] = False,
    algorithm: Annotated[
        str,
        Option(
            metavar="NAME",
            help="auto, direct, one_shot, ring, halving_doubling, tree, hierarchical, "
            "your own FILE.py, or an MSCCL FILE.xml.",
        ),
    ] = "auto",
    explain: Annotated[bool, Option("--explain", help="Show why that algorithm.")] = False,
    topology: Annotated[
        Path | None,
        Option(metavar="FILE.toml", help="Racks and timing.", show_default="the simulator's"),
    ] = None,
    engines: Annotated[
        int | None, Option(metavar="N", help="Engines a rank.", show_default="the simulator's")
    ] = None,
    sim: Annotated[
        str, Option(metavar="NAME", help="native, verilator or icarus for RTL; reference for none.")
    ] = DEFAULT_SIMULATOR,
    doorbell: Doorbell = "express",
    sequencer: Sequencer = "hardware",
    seed: Annotated[
        int, Option(metavar="N", help="For the random data, and the reference's order.")
    ] = 0,
    faults: Faults = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    *,
    debugger: "Debugger",
) -> None:
    """Run a collective, and check it bit for bit against numpy."""
    from msgengine.sw import run as runner
    from msgengine.sw.request import Request

    report = runner.run(
        Request(
            collective=collective,
            ranks=ranks,
            size=size,
            inputs=inputs or [],
            output=output,
            dtype=dtype,
            op=op,
            in_place=in_place,
            algorithm=algorithm,
            engines=engines,
            sim=sim,
            seed=seed,
            topology=topology,
            root=root,
            group=group,
            counts=counts,
            doorbell=doorbell,
            sequencer=sequencer,
            faults=faults,
        ),
        debugger,
    )
    typer.echo(json.dumps(report.as_json() | debugger.as_json(), indent=2) if as_json else report)
    if explain and not as_json:
        typer.echo(f"\n{report.program.explain()}")
    if report.first_wrong:
        raise RunError(report.first_wrong)
