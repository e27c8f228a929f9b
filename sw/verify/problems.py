"""What the verifier finds."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

from msgengine.sw.errors import RunError
from msgengine.sw.names import counted

JSON_VERSION = 1
MOST_OF_A_KIND = 20

Kind = Literal["illegal", "bounds", "mismatch", "deadlock", "race", "wrong_result"]


class Place(NamedTuple):
    rank: int
    subgraph: int
    wqe_index: int


class Placed(Protocol):
    @property
    def place(self) -> Place: ...


@dataclass(frozen=True)
class Problem:
    kind: Kind
    message: str
    wqes: Sequence[Place] = ()
    certain: bool = True
    """False if the verifier could prove neither the fault nor its absence."""

    def __str__(self) -> str:
        return f"{self.kind}{'' if self.certain else ' (not ruled out)'}: {self.message}"


@dataclass
class Findings:
    """One fault can cause thousands of problems, so only the first of each kind are kept."""

    problems: list[Problem] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)

    def add(self, kind: Kind, message: str, *wqes: Placed, certain: bool = True) -> None:
        self.counts[kind] += 1
        if self.counts[kind] <= MOST_OF_A_KIND:
            self.problems.append(Problem(kind, message, [wqe.place for wqe in wqes], certain))

    def verdict(self, subject: str, collective: str | None, notes: Sequence[str] = ()) -> "Verdict":
        omitted = self.counts.total() - len(self.problems)
        return Verdict(subject, collective, self.problems, omitted, notes)

    def copy(self) -> "Findings":
        return Findings(list(self.problems), self.counts.copy())


@dataclass(frozen=True)
class Verdict:
    subject: str
    collective: str | None
    """What the results were checked against. With None, they were not."""
    problems: Sequence[Problem]
    omitted: int
    """Problems beyond those listed."""
    notes: Sequence[str]

    @property
    def ok(self) -> bool:
        return not self.problems

    def check(self) -> None:
        """Raise RunError unless `ok`."""
        if self.problems:
            raise RunError(str(self))

    def as_json(self) -> dict[str, Any]:
        return {
            "version": JSON_VERSION,
            "ok": self.ok,
            "subject": self.subject,
            "collective": self.collective,
            "problems": [
                vars(problem) | {"wqes": [place._asdict() for place in problem.wqes]}
                for problem in self.problems
            ],
            "omitted": self.omitted,
            "notes": list(self.notes),
        }

    def __str__(self) -> str:
        if self.problems:
            title = f"REJECTED, {counted(len(self.problems) + self.omitted, 'problem')}"
            lines = [str(problem) for problem in self.problems]
            lines += [f"and {self.omitted:,} more"] if self.omitted else []
        else:
            title = "OK"
            lines = [
                "legal, in bounds, every message matched, no deadlock and no race in any order",
                f"computes {self.collective}"
                if self.collective
                else "results NOT CHECKED: the job names no collective",
            ]
        lines += [f"note: {note}" for note in self.notes]
        return "\n  ".join([f"{self.subject}: {title}", *lines])


def show_span(span: range) -> str:
    return f"{counted(len(span), 'byte')} at {span.start:#x}"
