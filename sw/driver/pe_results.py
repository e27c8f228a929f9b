"""How PE programs ended."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgengine.hw.abi.status import Status
from msgengine.sw.elements import Array
from msgengine.sw.errors import RunError


@dataclass(frozen=True)
class PeResult:
    """Of one program. Cycles only order events if the simulator is untimed."""

    rank: int
    pe: int
    status: Status
    step: int | None
    """On an error: the step that failed or was stopped, if it was stopped in one."""
    began: list[int] = field(repr=False)
    """The cycle in which each step began. For a put, with a credit in hand, its doorbell write."""
    ended: list[int] = field(repr=False)
    loaded: dict[int, Array] = field(repr=False)
    """What each `load` read, by its step."""


class PeError(RunError):
    """A PE's program failed. `result` is the root cause, and `results` has every program's."""

    def __init__(self, message: str, result: PeResult, results: Sequence[PeResult]) -> None:
        super().__init__(message)
        self.result = result
        self.results = list(results)

    def __reduce__(self) -> tuple[type["PeError"], tuple[str, PeResult, list[PeResult]]]:
        return type(self), (str(self), self.result, self.results)
