"""Runs a case on an instrumented model, unless just that run has been made before."""

import gzip
import hashlib
import json
from dataclasses import dataclass
from functools import cache as memoise
from pathlib import Path

import msgengine
from msgengine.sw.errors import RunError
from msgengine.tb.build import Build, cache, settings
from msgengine.tb.build.design import sources
from msgengine.tb.build.verilator import COUNTS
from msgengine.tb.coverage.forks import Forks
from msgengine.tb.runner.discovery import Case
from msgengine.tb.runner.result import Verdict

SEED = 1
"""That of `make sim`."""
_PACKAGE = Path(msgengine.__file__).parent
_MUTANT = "mutant.txt"  # read by msgengine_mutant.v
_OUTCOME = "outcome.json"


@dataclass(frozen=True)
class Outcome:
    """`failure` is empty if the case passed. `folder` holds what the simulator wrote."""

    failure: str
    cycle: int
    folder: Path

    def log(self) -> str:
        return (self.folder / Build.LOG).read_text(errors="replace")

    def counts(self) -> str:
        """Verilator's coverage file."""
        return gzip.decompress((self.folder / f"{COUNTS}.gz").read_bytes()).decode()


def run_once(case: Case, model: Forks, mutant: int = 0, cycles: int | None = None) -> Outcome:
    """The outcome of `case`, within `cycles` if given and else within its own limit.

    It is kept under the model's content and the text of every module that the case imports.
    """
    limit = cycles or case.definition.cycles

    def make(folder: Path) -> None:
        (folder / _MUTANT).write_text(f"{mutant}\n")
        result = model.run(case, SEED, limit, folder)
        if result.verdict is Verdict.ERROR:
            raise RunError(f"{case.name}, with mutant {mutant}: {result.headline}")
        if (counts := folder / COUNTS).exists():
            (folder / f"{COUNTS}.gz").write_bytes(gzip.compress(counts.read_bytes(), 1))
            counts.unlink()
        failure = result.headline if result.bad else ""
        (folder / _OUTCOME).write_text(json.dumps([failure, result.cycle]))

    code = [_digest(module) for module in (case.module, "msgengine.tb.runner.cocotb_worker")]
    shelf = settings.build_dir() / "runs" / (f"{case.name}+{mutant}" if mutant else case.name)
    folder = cache.entry(shelf, [model.built.folder.name, code, SEED, limit], make)
    failure, cycle = json.loads((folder / _OUTCOME).read_text())
    return Outcome(failure, cycle, folder)


def run_passing(case: Case, model: Forks) -> Outcome:
    """The same for a model with no fault in it, on which a failure ends the sign-off step."""
    outcome = run_once(case, model)
    if outcome.failure:
        raise RunError(f"{case.name} fails on the unchanged RTL {outcome.failure}")
    return outcome


@memoise
def _digest(module: str) -> str:
    texts = sources(module)
    for folder in {(_PACKAGE / name).parent for name in texts}:
        texts |= {image.name: image.read_text() for image in folder.glob("*.hex")}  # firmware
    return hashlib.sha256(json.dumps(texts, sort_keys=True).encode()).hexdigest()
