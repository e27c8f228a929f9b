"""`msgengine perf`. The flags that nccl-tests lacks are taken from `run`'s signature."""

import inspect
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from msgengine.sw.errors import UsageError
from msgengine.tb.cli.debugging import with_debugging
from msgengine.tb.cli.run import run

if TYPE_CHECKING:
    from msgengine.sw.debug.debugger import Debugger

_AS_IN_RUN = (
    "collective",
    "group",
    "algorithm",
    "topology",
    "engines",
    "sim",
    "doorbell",
    "sequencer",
    "seed",
)


def _flag(names: str, metavar: str, text: str, default: str | bool = True) -> Any:
    panel = "As in nccl-tests"
    flags = names.split()
    return Option(*flags, metavar=metavar, help=text, show_default=default, rich_help_panel=panel)


def _perf(
    *,
    ranks: Annotated[int | None, _flag("-g --ngpus --ranks", "N", "Chips.", "4")] = None,
    least: Annotated[str | None, _flag("-b --minbytes", "BYTES", "First size.", "1M")] = None,
    most: Annotated[str | None, _flag("-e --maxbytes", "BYTES", "Last size.", "-b")] = None,
    step: Annotated[str | None, _flag("-i --stepbytes", "BYTES", "Add this.", "1M")] = None,
    factor: Annotated[int, _flag("-f --stepfactor", "N", "Or multiply by this.", False)] = 1,
    dtype: Annotated[str, _flag("-d --datatype --dtype", "TYPE", "As in run, or all.")] = "float",
    op: Annotated[str, _flag("-o --op", "NAME", "As in run, or all.")] = "sum",
    root: Annotated[str, _flag("-r --root", "R", "A rank, or all.")] = "0",
    timed: Annotated[int, _flag("-n --iters", "N", "Timed runs, queued together.")] = 1,
    warmup: Annotated[int, _flag("-w --warmup_iters", "N", "Untimed runs before those.")] = 0,
    checked: Annotated[int, _flag("-c --check", "N", "Runs checked against numpy.")] = 1,
    json_file: Annotated[Path | None, _flag("-J --output_file", "FILE", "Write JSON.")] = None,
    size: Annotated[str | None, Option(metavar="BYTES", help="One size: both -b and -e.")] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw busbw and time, as .png, .svg or .pdf.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON, and no table.")] = False,
    debugger: "Debugger",
    **options: Any,
) -> None:
    """Time a collective over a range of sizes, and print nccl-tests' table."""
    from msgengine.sw.perf.session import Outputs, perf
    from msgengine.sw.perf.sweep import Repeats, Sizes
    from msgengine.sw.request import Request
    from msgengine.tb.progress import progress_bar

    if size is not None and (least, most) != (None, None):
        raise UsageError("give --size, or -b and -e, not both")
    sizes = Sizes.parse(least if size is None else size, most, step, factor)
    unused: dict[str, Any] = {"size": None, "inputs": [], "output": None, "in_place": False}
    request = Request(ranks=ranks, dtype=dtype, op=op, **unused, **options)
    with progress_bar() as bar:
        task = bar.add_task("Starting", total=1)
        outputs = Outputs(
            show=lambda text: print(text, flush=True),
            progress=lambda text, done: bar.update(task, description=text, completed=done),
            as_json=as_json,
            json_file=json_file,
            plot_file=plot,
        )
        perf(request, sizes, root, Repeats(checked, warmup, timed), outputs, debugger)


def _signature() -> inspect.Signature:
    theirs = inspect.signature(inspect.unwrap(run)).parameters
    *own, _ = inspect.signature(_perf).parameters.values()
    names = (*_AS_IN_RUN, "faults")
    shared = [theirs[name].replace(kind=inspect.Parameter.KEYWORD_ONLY) for name in names]
    return inspect.Signature([*shared, *own])


vars(_perf)["__signature__"] = _signature()
perf = with_debugging(_perf)
