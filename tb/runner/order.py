"""What the runner and the process of one case tell each other."""

import importlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from msgengine.tb.testkit.case import Cases
from msgengine.tb.testkit.run import HostRun

_VARIABLE = "MSGENGINE_CASE"
_NOTES = "notes.json"


@dataclass(frozen=True)
class Order:
    """Which case to run. It travels in the environment."""

    name: str
    module: str
    attribute: str
    variant: str
    sim: str
    seed: int
    ports: dict[str, str]
    cycles: int | None

    def environment(self) -> dict[str, str]:
        """The variables for the case's process, in which sets have a fixed order too."""
        return {_VARIABLE: json.dumps(asdict(self)), "PYTHONHASHSEED": "0"}

    @classmethod
    def received(cls) -> "Order":
        """The order that this process was started with."""
        return cls(**json.loads(os.environ[_VARIABLE]))

    @property
    def definition(self) -> Cases:
        """The decorated function."""
        definition: Cases = getattr(importlib.import_module(self.module), self.attribute)
        return definition

    def call(self, run: HostRun) -> Any:
        """Call the case's function."""
        return self.definition.function(run, *self.definition.variants[self.variant])


@dataclass
class Notes:
    """What a case leaves in its folder when it ends, however it ends, unless its process dies."""

    figures: dict[str, float] = field(default_factory=dict)
    shrunk: bool = False
    failure: str | None = None  # set by host cases; cocotb gives its own verdict

    @classmethod
    def read(cls, folder: Path) -> "Notes | None":
        """The notes in `folder`, if the case got as far as leaving them."""
        path = folder / _NOTES
        return cls(**json.loads(path.read_text())) if path.exists() else None


@contextmanager
def taking_notes(run: HostRun) -> Iterator[Notes]:
    """Leave the notes of `run` in the working folder at the end of the block."""
    path, notes = Path(_NOTES).absolute(), Notes(run.figures)
    try:
        yield notes
    finally:
        notes.shrunk = run.shrunk
        path.write_text(json.dumps(asdict(notes)))
