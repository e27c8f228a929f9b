"""Reads an FST dump back, under names that are the same for every simulator."""

from pathlib import Path
from typing import Any

import pywellen

from msgengine.sw.errors import ToolError

_TWIN = ".sleeper."  # of a bench's two copies of a block, the one that has the ports


class DumpReader:
    """A signal is `scope.scope.name`, without Verilog's escapes. Times are in cycles."""

    def __init__(self, file: Path) -> None:
        try:
            waveform = pywellen.Waveform(str(file), multi_threaded=False)
        except RuntimeError as error:
            raise ToolError(f"{file} is no readable dump: {error}") from error
        scale = waveform.timescale
        self.steps_per_cycle: int = 10 ** (-9 - scale.unit.to_exponent()) // scale.factor
        self._variables: dict[str, Any] = {
            each.full_name.replace("\\", "").replace(_TWIN, "."): each
            for each in waveform.all_vars()
        }

    def __contains__(self, signal: str) -> bool:
        return signal in self._variables

    def signals_of(self, scope: str) -> list[str]:
        """The names of the signals directly in a module, without the fields of any."""
        inside = (name.removeprefix(f"{scope}.") for name in self._variables)
        return sorted(name for name in inside if name.isidentifier())

    def width(self, signal: str) -> int:
        return int(self._variables[signal].bitwidth)

    def gtkwave_name(self, signal: str) -> str:
        width = self.width(signal)
        return f"{self._variables[signal].full_name}{f'[{width - 1}:0]' if width > 1 else ''}"

    def changes(self, signal: str) -> list[tuple[float, int | None]]:
        """Each value and when it begins. One with unknown bits is None."""
        return [
            (time / self.steps_per_cycle, _known(value))
            for time, value in self._variables[signal].signal
        ]

    def value(self, signal: str, cycle: float) -> int | None:
        """What it shows from that time on."""
        return _known(self._variables[signal].signal.value_at(round(cycle * self.steps_per_cycle)))

    def raised(self, signal: str) -> list[float]:
        """When it changes to something other than 0. Never, if it is not in the dump."""
        return [cycle for cycle, value in self.changes(signal) if value] if signal in self else []


def _known(value: object) -> int | None:
    return value if isinstance(value, int) else None
