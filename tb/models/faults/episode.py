"""One injected fault, from its start to its end."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field

from msgengine.sw.faults import Fault


@dataclass(eq=False)
class Episode:
    fault: Fault
    seed: str
    """For its random choices."""
    over: bool = False
    strikes: int = 0
    unseen: list[Callable[[], int]] = field(default_factory=list)
    """Each counts strikes that happen out of Python's sight, and are not yet in `strikes`."""
    undo: ExitStack = field(default_factory=ExitStack)

    @property
    def rank(self) -> int:
        """For the kinds that need one."""
        assert self.fault.rank is not None
        return self.fault.rank

    def count(self) -> int:
        return self.strikes + sum(count() for count in self.unseen)

    def end(self) -> None:
        self.strikes, self.unseen, self.over = self.count(), [], True
        self.undo.close()


def chosen(unit: int | None, count: int) -> range:
    """The one that a fault names, or else all."""
    return range(count) if unit is None else range(unit, unit + 1)
