"""Where a dump's story begins, goes wrong and ends."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from msgengine.tb.waves.reader import DumpReader
from msgengine.tb.waves.views import View

_LONG_SILENCE = 10_000  # cycles


@dataclass(frozen=True)
class Story:
    """Cycles, each None if the dump has no such thing."""

    launch: float | None
    first_error: float | None
    completion: float | None
    troubled_scope: str | None
    """The block with the first error."""
    shown: tuple[float, float]
    """From the launch to the completion, or to the start of a hang. Without them, all cycles."""


def find_story(dump: DumpReader, views: Mapping[str, View | None]) -> Story:
    """`views` has the view of each block, by its scope, if it has one."""
    launches: list[float] = []
    ends: list[float] = []
    errors: list[tuple[float, str]] = []
    for scope, view in views.items():
        if view is None:
            continue
        launches += dump.raised(f"{scope}.{view.launch.path}")
        for pair in view.ends:
            strobe, status = (f"{scope}.{each.path}" for each in pair)
            strobes = dump.raised(strobe)
            ends += strobes
            suspects = dump.raised(status)
            errors += [
                (cycle, scope)
                for cycle in (strobes + suspects if suspects else [])
                if dump.value(strobe, cycle) and dump.value(status, cycle)
            ]
    launch, completion = min(launches, default=None), max(ends, default=None)
    first_error, troubled = min(errors) if errors else (None, None)
    if launch is None or completion is None or _start(dump, views):
        shown = _start(dump, views), max(dump.changes(f"{each}.clk")[-1][0] for each in views)
    else:
        shown = launch, _last_work(launches + ends, first_error)
    return Story(launch, first_error, completion, troubled, shown)


def _start(dump: DumpReader, scopes: Iterable[str]) -> float:
    """0 unless a window of cycles was chosen. A simulator may begin to dump at its first edge."""
    start = min(dump.changes(f"{scope}.rst")[0][0] for scope in scopes)
    return start if start > 1 else 0


def _last_work(cycles: list[float], first_error: float | None) -> float:
    if first_error is not None:
        before = max((cycle for cycle in cycles if cycle < first_error), default=first_error)
        if first_error - before > _LONG_SILENCE:
            return before
    return max(cycles)
