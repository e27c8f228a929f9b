"""The debugging options, which every command that simulates shares."""

import functools
import inspect
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from msgengine.sw.errors import UsageError

if TYPE_CHECKING:
    from msgengine.sw.debug.debugger import Debugger


def _option(metavar: str, text: str, default: str | bool = False) -> Any:
    return Option(metavar=metavar, help=text, show_default=default, rich_help_panel="Debugging")


def _debugger(
    waves: Annotated[Path | None, _option("FILE.fst", "Dump signals, with a .gtkw beside.")] = None,
    waves_ranks: Annotated[str, _option("LIST", "Ranks to dump, as in 0,2-3.", "0-3")] = "",
    waves_engines: Annotated[str, _option("LIST", "Engines to dump.", "0-1")] = "",
    waves_cycles: Annotated[str, _option("FIRST:LAST", "Cycles to dump.", "all")] = "",
    trace: Annotated[Path | None, _option("FILE.json", "Write a timeline for Perfetto.")] = None,
    counters: Annotated[
        bool, Option("--counters", help="Print the hardware counters.", rich_help_panel="Debugging")
    ] = False,
) -> "Debugger":
    from msgengine.sw.debug.debugger import Debugger
    from msgengine.sw.waves import Waves

    if waves is None and (waves_ranks or waves_engines or waves_cycles):
        raise UsageError("ranks, engines and cycles are chosen for waves; add --waves FILE.fst")
    chosen = Waves.parse(waves, waves_ranks, waves_engines, waves_cycles) if waves else None
    return Debugger(waves=chosen, trace=trace, counters=counters)


def with_debugging(command: Callable[..., None]) -> Callable[..., None]:
    """Put the options in the place of the command's parameter `debugger`, which they then make.

    Counters are printed after the report. With `as_json`, the command adds `debugger.as_json()`.
    """
    options = inspect.signature(_debugger).parameters
    own = [
        each for each in inspect.signature(command).parameters.values() if each.name != "debugger"
    ]

    def wrapper(**arguments: Any) -> None:
        debugger = _debugger(**{name: arguments.pop(name) for name in options})
        save_file = debugger.waves.file.with_suffix(".gtkw") if debugger.waves else None
        before = _written_at(save_file)
        try:
            command(**arguments, debugger=debugger)
        finally:
            if debugger.counters and not arguments.get("as_json"):
                print(debugger.counters, flush=True)
            if _written_at(save_file) != before:
                print(f"Waves: gtkwave {shlex.quote(str(save_file))}", file=sys.stderr)

    functools.update_wrapper(wrapper, command, assigned=("__name__", "__doc__"))
    keywords = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *options.values())]
    wrapper.__dict__["__signature__"] = inspect.Signature(keywords)
    wrapper.__annotations__ = {each.name: each.annotation for each in keywords}
    return wrapper


def _written_at(path: Path | None) -> int | None:
    return path.stat().st_mtime_ns if path and path.exists() else None
