"""What a WAIT proves, in every order.

A WAIT learns only the changes that it could not have ended without. That can be worked out when the
changes that it does not yet know of form one sequence, or all add. It is certain to end if, once
met, it stays met under each change that does not wait for it. Anything else is reported as doubt.

A change that comes later in this run may come earlier in another. If such an add could stand in for
one that a WAIT relied on, it goes into `rivals`, and the run has to be repeated with that in mind.
"""

import operator
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

from msgengine.hw.abi.wqe import SEMAPHORE_BYTES, Compare, Opcode
from msgengine.sw.verify.problems import Findings
from msgengine.sw.verify.program import Thread, Wqe

MODULUS = 1 << 8 * SEMAPHORE_BYTES
_AT_LEAST = (Compare.GE, Compare.GT, Compare.EQ)
_WRAPS = "may wrap the location around"

Rivals = defaultdict[Wqe, set[Wqe]]
"""For a WAIT, the SETs that may add before it ends, although this run has them after."""


@dataclass(frozen=True)
class Change:
    wqe: Wqe
    knowledge: int
    """What it started with."""
    implies: int
    """What seeing it proves."""
    before: int | None
    after: int | None
    added: int | None
    """None for a store."""

    def applied_to(self, value: int | None) -> int | None:
        if self.added is None:
            return self.after
        return None if value is None else value + self.added

    @property
    def may_wrap(self) -> bool:
        if self.wqe.opcode is Opcode.WAIT:
            return self.wqe.fields["compare"] not in _AT_LEAST
        return self.applied_to(self.before) != self.after

    def follows(self, other: Wqe) -> bool:
        return self.wqe.knows(self.knowledge, other)


@dataclass
class _Passed:
    wait: Wqe
    needed: list[Change]
    value: int | None
    """What it would see, had it been slow."""


@dataclass
class _Waiter:
    """What one subgraph has to do with a location."""

    seen: int = 0
    unknown: list[Change] = field(default_factory=list)
    passed: list[_Passed] = field(default_factory=list)


def is_met(wait: Wqe, value: int | None) -> bool:
    """A negative value is one that the WAIT cannot see: more was subtracted than is known added."""
    compare = getattr(operator, Compare(wait.fields["compare"]).name.lower())
    return value is not None and 0 <= value < MODULUS and bool(compare(value, wait.fields["value"]))


class Semaphore:
    """One location that some WAIT polls."""

    def __init__(self, rivals: Rivals, findings: Findings) -> None:
        self._rivals = rivals
        self._findings = findings
        self._changes: list[Change] = []
        self._waiters = defaultdict[Thread, _Waiter](_Waiter)
        self._doubted = False
        self._wrapped: Wqe | None = None

    def change(self, change: Change) -> None:
        self._changes.append(change)
        if change.may_wrap:
            self._wrapped = change.wqe
        for waiter in self._waiters.values():
            for passed in reversed(waiter.passed):
                if passed.wait is change.wqe or change.follows(passed.wait):
                    break
                self._overtake(passed, change)

    def release(self, wait: Wqe, value: int) -> int:
        """What a WAIT that is met by `value` has learned."""
        waiter = self._waiters[wait.thread]
        changes = [*waiter.unknown, *self._changes[waiter.seen :]]
        waiter.unknown = [each for each in changes if not wait.knows(wait.at_issue, each.wqe)]
        waiter.seen = len(self._changes)
        needed = self._needed(wait, value, waiter.unknown)
        waiter.passed.append(_Passed(wait, needed, value))
        learned = 0
        for change in needed:
            learned |= change.implies
        return learned

    def _overtake(self, passed: _Passed, change: Change) -> None:
        passed.value = change.applied_to(passed.value)
        if change.wqe.opcode is Opcode.WAIT:
            self._doubt(passed.wait, change.wqe, "may subtract first")
        elif self._wrapped:
            self._doubt(passed.wait, self._wrapped, _WRAPS)
        elif not is_met(passed.wait, passed.value):
            self._doubt(passed.wait, change.wqe, "may change the location before it looks")
        elif change.added and not all(change.follows(each.wqe) for each in passed.needed):
            self._rivals[passed.wait].add(change.wqe)

    def _needed(self, wait: Wqe, value: int, changes: list[Change]) -> list[Change]:
        """After a doubt it is all of them, so that one fault is reported once."""
        if taker := next((c.wqe for c in changes if c.wqe.opcode is Opcode.WAIT), None):
            self._doubt(wait, taker, "subtracts from the same location at the same time")
            return changes
        if changes and self._wrapped:
            self._doubt(wait, self._wrapped, _WRAPS)
            return changes
        base = _undo(changes, value)
        rivals = self._rivals.get(wait, set())
        if not rivals and all(later.follows(earlier.wqe) for earlier, later in pairwise(changes)):
            return self._first_enough(wait, base, changes)
        if base is None or any(change.added is None for change in changes):
            self._doubt(wait, changes[0].wqe, "is one of several unordered stores and adds")
            return changes
        return self._indispensable(wait, base, changes, rivals)

    def _first_enough(self, wait: Wqe, value: int | None, changes: list[Change]) -> list[Change]:
        for count, change in enumerate(changes):
            if value is None or is_met(wait, value):  # Data might meet it too.
                return changes[:count]
            value = change.applied_to(value)
        return changes

    def _indispensable(
        self, wait: Wqe, base: int, adds: list[Change], rivals: set[Wqe]
    ) -> list[Change]:
        """Each subgraph must supply what all the others together cannot."""
        compare, value = wait.fields["compare"], wait.fields["value"]
        if is_met(wait, max(base, 0)):
            return []
        supply = Counter[Thread]()
        for add in (*(change.wqe for change in adds), *rivals):
            supply[add.thread] += add.fields["value"]
        least = value + (compare in (Compare.GT, Compare.NE))
        spare = base + supply.total() - least
        needed = []
        for change in adds:
            if supply[change.wqe.thread] > spare:
                needed.append(change)
                supply[change.wqe.thread] -= change.wqe.fields["value"]
        return needed

    def _doubt(self, wait: Wqe, other: Wqe, reason: str) -> None:
        if not self._doubted:
            self._doubted = True
            message = f"cannot prove that {wait} ends, or what it waits for: {other} {reason}"
            self._findings.add("deadlock", message, wait, other, certain=False)


def _undo(changes: list[Change], value: int | None) -> int | None:
    """The value without these changes."""
    for change in reversed(changes):
        if change.added is None:
            value = change.before
        elif value is not None:
            value -= change.added
    return value
