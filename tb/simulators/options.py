"""What `configure` sets on every simulator of the RTL."""

from dataclasses import dataclass

from msgengine.sw.errors import UsageError


@dataclass(frozen=True)
class Options:
    stall: float = 0
    sleep: bool = True
    events: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.stall < 1:
            raise UsageError(f"stall is {self.stall}; it must be at least 0 and less than 1")
