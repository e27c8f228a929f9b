"""What `configure` sets on every simulator of the RTL."""

import numbers
from dataclasses import dataclass

from msgengine.sw.errors import UsageError
from msgengine.sw.names import quoted


@dataclass(frozen=True)
class Options:
    stall: float = 0
    sleep: bool = True
    events: bool = False

    def __post_init__(self) -> None:
        stall: object = self.stall
        if not (isinstance(stall, numbers.Real) and 0 <= float(stall) < 1):
            raise UsageError(
                f"stall is {quoted(stall)}; it must be a number, at least 0 and less than 1"
            )
