"""Where a dump's story begins, goes wrong and ends."""

from collections.abc import Mapping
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
    last_work: float | None
    """The completion, or if a hang came before the first error, when that began."""


def find_story(dump: DumpReader, views: Mapping[str, View]) -> Story:
    """`views` has the view of each block, by its scope."""
    launches: list[float] = []
    ends: list[float] = []
    errors: list[tuple[float, str]] = []
    for scope, view in views.items():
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
    first_error, scope = min(errors, default=(None, None))
    last_work = completion = max(ends, default=None)
    if first_error is not None:
        before = max((cycle for cycle in launches + ends if cycle < first_error), default=None)
        if before is not None and first_error - before > _LONG_SILENCE:
            last_work = before
    return Story(min(launches, default=None), first_error, completion, scope, last_work)
