"""What changed between two exported layouts, and whether old bytes keep their meaning."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from msgengine.sw.wqe.export.layout import layout
from msgengine.sw.wqe.layout_tree import Item, read_layout, tree


@dataclass(frozen=True)
class Change:
    """`breaking`: bytes that were legal would now be rejected, or mean something else."""

    breaking: bool
    message: str

    def __str__(self) -> str:
        return f"{'BREAKING' if self.breaking else 'compatible':10}  {self.message}"


def diff(old: str | os.PathLike[str], new: str | os.PathLike[str] | None = None) -> list[Change]:
    """The changes from one exported file to another, or to this package's formats."""
    before = read_layout(old)
    after = tree(layout()) if new is None else read_layout(new)
    opcodes = {name for kind, name in before.parts if kind == "opcode"}
    changes = [*_Comparison(opcodes).items("", before, after), *_rule_order(before, after)]
    return sorted(dict.fromkeys(changes), key=lambda change: not change.breaking)


def _rule_order(old: Item, new: Item) -> Iterator[Change]:
    shared = [key for key in old.parts if key[0] == "rule" and key in new.parts]
    if shared != [key for key in new.parts if key in shared]:
        yield Change(False, "the rules are in another order: an illegal WQE may get another error")


class _Comparison:
    def __init__(self, old_opcodes: set[str]) -> None:
        self._old_opcodes = old_opcodes
        self._renamed: dict[str, str] = {}

    def items(self, place: str, old: Item, new: Item) -> Iterator[Change]:
        for fact in {**old.facts, **new.facts}:
            was, now = old.facts.get(fact), new.facts.get(fact)
            if was != now and not (fact == "field" and self._renamed.get(str(was)) == now):
                message = f"{place or 'layout'}: {fact} was {_shown(was)}, is {_shown(now)}"
                yield Change(not self._keeps_meaning(fact, was, now), message)
        if old.description != new.description and old.description and new.description:
            yield Change(False, f"{place}: the description is now {new.description!r}")
        yield from self._parts(f"{place}, " if place else "", old, new)

    def _parts(self, place: str, old: Item, new: Item) -> Iterator[Change]:
        added = {key: item for key, item in new.parts.items() if key not in old.parts}
        for (kind, name), item in old.parts.items():
            here = f"{place}{kind} {name}"
            if (kind, name) in new.parts:
                yield from self.items(here, item, new.parts[kind, name])
            elif twin := next((key for key in added if _same(item, added[key])), None):
                self._renamed[name] = twin[1]
                yield Change(False, f"{here}: renamed to {twin[1]}, which your source must follow")
                yield from self.items(here, item, added.pop(twin))
            else:
                yield Change(kind != "rule", f"{here}: removed")
        for (kind, name), item in added.items():
            breaking = kind == "rule" and bool(self._old_among(item.facts.get("opcodes")))
            facts = ", ".join(f"{fact} {_shown(value)}" for fact, value in item.facts.items())
            effect = "; it may reject WQEs that were legal" if breaking else ""
            yield Change(breaking, f"{place}{kind} {name}: added{facts and f' ({facts})'}{effect}")

    def _keeps_meaning(self, fact: str, was: Any, now: Any) -> bool:
        if fact == "opcodes":
            return self._old_among(now) <= self._old_among(was)
        if was is None or now is None:
            return False
        if fact == "types":
            return {self._renamed.get(name, name) for name in was} <= set(now)
        # A field that grows upwards takes bits that were reserved, and so zero.
        return bool(now > was if fact in ("width", "max") else fact == "min" and now < was)

    def _old_among(self, opcodes: list[str] | None) -> set[str]:
        """The old opcodes that a rule covers, by their new names."""
        old = {self._renamed.get(name, name) for name in self._old_opcodes}
        return old if opcodes is None else old & {self._renamed.get(name, name) for name in opcodes}


def _same(old: Item, new: Item) -> bool:
    """Only an unchanged description tells a new name from a new use of the same bits."""
    return bool(old.description) and (old.facts, old.description) == (new.facts, new.description)


def _shown(value: object) -> str:
    if isinstance(value, list):
        return " ".join(value)
    return "none" if value is None else str(value)
