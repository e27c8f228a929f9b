"""Puts a harness's claims, covers and planted faults to the solver."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgengine.tb.build import abc
from msgengine.tb.formal.circuit import FALSE, TRUE
from msgengine.tb.formal.harness import Claim, Harness, Stuck, output
from msgengine.tb.formal.problem import Problem
from msgengine.tb.formal.trace import write_trace

SEARCH_CYCLES = 64
"""How far from reset a cover, or the effect of a planted fault, may lie."""


@dataclass(frozen=True)
class Result:
    """The cycles after reset at which the cover and each fault showed, and what went wrong."""

    cover: int | None
    faults: list[int]
    problem: str | None = None


class _Miss(Exception):
    """A check did not end as it has to."""


class Prover:
    """Failed proofs leave a trace in `traces`. `seconds` limits each solver's processor time.

    A cover or a fault needs just one trace, so those searches start from a chip that powered up
    with zeros, and take the harness's narrowed inputs. Proofs do neither.
    """

    def __init__(self, harness: Harness, traces: Path, seconds: int) -> None:
        self._harness, self._traces, self._seconds = harness, traces, seconds
        self._circuit = harness.joined()
        self._cuts = {bit >> 1: None for name in harness.cuts for bit in harness.bits(name)}
        self._cuts.pop(0, None)
        self._cleared = dict.fromkeys(harness.design.registers, FALSE) | self._circuit.starts

    def check(self, claim: Claim, *, proof_only: bool = False) -> Result:
        """Prove `claim` from what it is given, reach its cover, and break it with each fault."""
        cover, faults = None, []
        try:
            self._trace_file(claim).unlink(missing_ok=True)
            self._prove(claim)
            if claim.has_cover and not proof_only:
                cover = self._cover(claim)
                faults += [self._plant(claim, fault) for fault in claim.faults]
        except _Miss as miss:
            return Result(cover, faults, str(miss))
        return Result(cover, faults)

    def _prove(self, claim: Claim) -> None:
        problem = Problem(self._circuit, self._cuts, self._circuit.starts)
        broken = self._violations(problem, claim, claim.given)
        if witness := self._search(claim, "proof", problem, broken, claim.method.cycles):
            self._fail(claim, problem, witness, f"false {len(witness.cycles)} cycles after reset")
        if not claim.method.is_bounded:
            problem = Problem(self._circuit, self._cuts, starts={})
            held = problem.delayed(self._so_far(problem, [claim.name]))
            late = TRUE
            for _ in range(claim.method.cycles):
                late = problem.delayed(late)
            step = problem.both(held, late)
            broken = [problem.both(step, v) for v in self._violations(problem, claim, claim.given)]
            if witness := self._search(claim, "step", problem, broken, claim.method.cycles + 1):
                self._fail(claim, problem, witness, "false, or in need of a stronger invariant")

    def _cover(self, claim: Claim) -> int:
        problem = self._narrowed(claim, {})
        (reached,) = map(problem.copy, output(self._circuit, f"{claim.name}_cover"))
        goal = problem.both(self._so_far(problem, self._harness.assumed_by(claim)), reached)
        if witness := self._search(claim, "cover", problem, [goal], SEARCH_CYCLES):
            return len(witness.cycles)
        raise _Miss(f"the cover is not reached in {SEARCH_CYCLES} cycles")

    def _plant(self, claim: Claim, fault: Stuck) -> int:
        """No lemma is assumed, since the fault may well break that first."""
        bits = self._harness.bits(fault.signal)
        bits = bits if fault.bit is None else [bits[fault.bit]]
        stuck = {bit >> 1: (fault.value >> n ^ bit) & 1 for n, bit in enumerate(bits)}
        problem = self._narrowed(claim, stuck)
        sound = problem.every(
            v ^ 1 for v in self._violations(problem, claim, self._harness.assumed_by(claim))
        )
        step, cycles = f"fault{claim.faults.index(fault)}", SEARCH_CYCLES
        if claim.method.is_bounded:
            cycles = claim.method.cycles
        if witness := self._search(claim, step, problem, [sound ^ 1], cycles):
            return len(witness.cycles)
        raise _Miss(f"the planted fault {fault} is not noticed in {cycles} cycles")

    def _narrowed(self, claim: Claim, stuck: dict[int, int]) -> Problem:
        forced = {**self._cuts, **self._harness.held_for(claim), **stuck}
        return Problem(self._circuit, forced, self._cleared)

    def _so_far(self, problem: Problem, names: Sequence[str]) -> int:
        bits = [problem.copy(bit) for name in names for bit in output(self._circuit, name)]
        return problem.so_far(problem.every(bits))

    def _violations(self, problem: Problem, claim: Claim, given: Sequence[str]) -> list[int]:
        premise = self._so_far(problem, given)
        conditions = output(self._circuit, claim.name)
        return [problem.both(premise, problem.copy(bit) ^ 1) for bit in conditions]

    def _search(
        self, claim: Claim, step: str, problem: Problem, goals: list[int], cycles: int
    ) -> abc.Witness | None:
        shelf = f"{self._harness.name}/{claim.name}.{step}"
        solver = abc.Solver.HARD if step in ("proof", "step") else abc.Solver.DEEP
        try:
            return abc.search(shelf, problem.aiger(goals, cycles), cycles, solver, self._seconds)
        except abc.OutOfTime:
            raise _Miss(f"no verdict on its {step} in {self._seconds} s") from None

    def _trace_file(self, claim: Claim) -> Path:
        return self._traces / f"{self._harness.name}.{claim.name}.vcd"

    def _fail(self, claim: Claim, problem: Problem, witness: abc.Witness, verdict: str) -> None:
        path = self._trace_file(claim)
        widths = {name: len(bits) for name, bits in self._circuit.signals.items()}
        write_trace(path, widths, problem.replay(witness.cycles))
        raise _Miss(f'"{claim.labels[witness.output]}" is {verdict}; see the end of {path}')
