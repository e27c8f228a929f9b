"""Looks for a case that a mutant fails, in as few cycles as it can."""

import re
from collections import Counter
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from msgengine.tb.build import Design, build, settings
from msgengine.tb.coverage.forks import Forks
from msgengine.tb.coverage.runs import run_once, run_passing
from msgengine.tb.mutation.draw import mutated
from msgengine.tb.mutation.sites import Mutant
from msgengine.tb.runner.discovery import Case

_MATTERS = re.compile(r"^mutant (\d+) matters in (\d+) cycles$", re.M)
_START_UP_CYCLES = 1_500
"""Starting a case costs about as much as running this many."""
_OFTEN = 30
"""A case in which a fault matters in more cycles than this is no likelier to notice it."""


@dataclass(frozen=True)
class _Witness:
    """A case, and what it did with mutant 0."""

    case: Case
    model: Forks
    cycles: int
    matters: Counter[int]

    @property
    def limit(self) -> int:
        return self.case.definition.cycles or self.cycles


class Trial(ExitStack):
    """Builds each design once with all the mutants, and requires every case to pass with none."""

    def __init__(
        self, cases: dict[Design, list[Case]], mutants: list[Mutant], pool: Executor
    ) -> None:
        super().__init__()
        self._witnesses: list[_Witness] = []
        self._tried, self._caught = Counter[str](), Counter[str]()
        for design, its_cases in cases.items():
            model = self.enter_context(Forks(build(mutated(design, mutants), "verilator")))
            outcomes = pool.map(partial(run_passing, model=model), its_cases)
            for case, outcome in zip(its_cases, outcomes, strict=True):
                matters = Counter[int]()
                for number, cycles in _MATTERS.findall(outcome.log()):
                    matters[int(number)] += int(cycles)
                self._witnesses.append(_Witness(case, model, outcome.cycle, matters))

    def catcher(self, mutant: Mutant, likely: tuple[str, ...] = ()) -> str | None:
        """A case that fails with `mutant`, and how. One in which it changes no value cannot.

        Cases whose names start with one of `likely` are tried before others.
        """
        note = settings.build_dir() / "mutation-catchers" / str(mutant.number)
        last_time = note.read_text() if note.exists() else ""
        waiting = [each for each in self._witnesses if each.matters[mutant.number]]
        waiting.sort(
            key=lambda each: (
                each.case.name != last_time,
                not each.case.name.startswith(likely),
                -self._promise(each, mutant),
            )
        )
        hangs = False
        while waiting:
            witness = waiting.pop(0)
            name, patience = witness.case.name, witness.cycles * 5 // 4 + 200
            cycles = witness.limit if hangs or name == last_time else min(witness.limit, patience)
            outcome = run_once(witness.case, witness.model, mutant.number, cycles)
            if outcome.failure and outcome.cycle >= cycles and cycles < witness.limit:
                # Only a case's own limit may fail it, so go on with those whose limit is short.
                hangs, waiting = True, [witness, *waiting]
                waiting.sort(key=lambda each: (not each.case.name.startswith(likely), each.limit))
                continue
            self._tried[name] += 1
            if outcome.failure:
                self._caught[name] += 1
                note.parent.mkdir(exist_ok=True)
                note.write_text(name)
                return f"{name} {outcome.failure}"
        return None

    def _promise(self, witness: _Witness, mutant: Mutant) -> float:
        name = witness.case.name
        record = (1 + self._caught[name]) / (2 + self._tried[name])
        exposure = min(witness.matters[mutant.number], _OFTEN)
        # A case that fails does so, on average, well before its end.
        return record * exposure / (_START_UP_CYCLES + witness.cycles / 2)
