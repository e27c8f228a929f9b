"""`msgengine compile`. Its options are those of `run`, taken from that command's signature."""

import inspect
import json
import sys
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from msgengine.tb.cli.run import run

_ONLY_FOR_RUNNING = ("output", "faults", "debugger")


def compile_(
    job: Annotated[Path, Option("--output", "-o", metavar="JOB", help="The folder to write.")],
    data: Annotated[
        bool | None,
        Option(help="Write inputs and expected outputs.", show_default="up to 256 MiB in all"),
    ] = None,
    **options: Any,
) -> None:
    """Write what `run` would run as a job, for `exec`, `verify` or your own tools."""
    from msgengine.sw.driver.driver import DOORBELLS, SEQUENCERS
    from msgengine.sw.job.compile import compile_job
    from msgengine.sw.names import choose_name
    from msgengine.sw.request import Request

    for_exec = [
        f"--{name} {mode}"
        for name, modes in (("doorbell", DOORBELLS), ("sequencer", SEQUENCERS))
        if (mode := choose_name(name, options[name], modes)) != getattr(Request, name)
    ]
    options |= {"inputs": options["inputs"] or [], "output": None}
    request = Request(**{f.name: options[f.name] for f in fields(Request) if f.name in options})
    compiled = compile_job(request, job, data)
    print(json.dumps(compiled.as_json(), indent=2) if options["as_json"] else compiled)
    if options["explain"] and not options["as_json"]:
        print(f"\n{compiled.program.explain()}")
    if for_exec:
        print(
            f"note: a job is the same in any mode; give {' '.join(for_exec)} to exec",
            file=sys.stderr,
        )


def _signature() -> inspect.Signature:
    shared = inspect.signature(inspect.unwrap(run)).parameters.values()
    *own, _ = inspect.signature(compile_).parameters.values()
    kept = [each for each in (*own, *shared) if each.name not in _ONLY_FOR_RUNNING]
    return inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in kept])


vars(compile_)["__signature__"] = _signature()
