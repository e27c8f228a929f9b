"""The outcome of one case."""

import shlex
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path


class Verdict(Enum):
    """FAIL is the case's own finding; ERROR means that it could not run to a finding."""

    PASS = "pass"
    FAIL = "failure"
    ERROR = "error"
    SKIP = "skipped"


@dataclass
class Result:
    """One entry of the summary and of the JUnit file."""

    name: str
    sim: str
    seed: int
    verdict: Verdict
    message: str = ""
    details: str = ""
    cycle: int | None = None  # where the case ended
    wall_s: float = 0
    figures: dict[str, float] = field(default_factory=dict)
    shrunk: bool = False
    log: Path | None = None
    waves: Path | None = None  # the save file

    @property
    def bad(self) -> bool:
        """Whether this makes the whole run fail."""
        return self.verdict in (Verdict.FAIL, Verdict.ERROR)

    @property
    def headline(self) -> str:
        """The first line of the message, with the cycle of a failure."""
        line = self.message.strip().partition("\n")[0][:300]
        return f"at cycle {self.cycle}: {line}" if self.bad and self.cycle is not None else line

    @property
    def repeat(self) -> str:
        """The command that runs just this again."""
        return f"make sim SIM={self.sim} TEST={shlex.quote(self.name)} SEED={self.seed}"
