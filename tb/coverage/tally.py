"""Merges Verilator's counts over cases, instances and sizes.

What is to be covered is always the shipped design. A smaller variant adds its hits only where it
has the very same statement, but for its numbers, or a signal of the same name and width.
"""

import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from enum import Enum

from msgengine.tb.build import Design
from msgengine.tb.coverage.outline import Module, modules

_LONGEST_CODE = 160
_ENCODED = re.compile("__0([0-9A-Fa-f]{2})")  # how Verilator spells `$`, `.` and a second `_`
_OURS = "msgengine_"


class Kind(Enum):
    ENTRY = "the start of a process, or its reset: no run can miss these"
    DECISION = "an arm of an `if`, a `case` or a `?:`"
    TOGGLE = "a bit of a flip-flop or of a top's port that rises, or that falls"


@dataclass(frozen=True)
class Counter:
    """One of Verilator's counters. Those with the same `identity` are merged."""

    kind: Kind
    scope: str
    identity: Hashable
    place: str = field(compare=False)
    what: str = field(compare=False)
    third_party: bool = field(compare=False, default=False)


def keys(counts: str) -> tuple[set[str], set[str]]:
    """Every key in a coverage file, and those that were hit."""
    entries = [line.rpartition(" ") for line in counts.split("\n") if line.startswith("C ")]
    return {key for key, _, _ in entries}, {key for key, _, count in entries if count != "0"}


def hit_points(hit: set[str]) -> set[str]:
    """The labels of the cover statements among `hit`."""
    return {_fields(key)["o"] for key in hit if "\x02v_user/" in key}


def counters(design: Design, wanted: set[str]) -> Iterator[Counter]:
    """The line and toggle counters that the keys in `wanted` stand for."""
    files = design.files()
    by_line = {
        (module.file, module.first + offset): module
        for module in modules(files, design.top)
        for offset in range(1 + module.text.count("\n"))
    }
    for key in wanted:
        fields = _fields(key)
        file, line = fields["f"], int(fields["l"])
        if file not in files:  # Verilator's own package `std`
            continue
        module, place = by_line[file, line], f"{file}:{line}"
        if not file.startswith(_OURS):
            kind = Kind.TOGGLE if fields["t"] == "toggle" else Kind.DECISION
            identity = place, fields["n"], fields["o"]
            yield Counter(kind, module.scope, identity, place, fields["o"], third_party=True)
        elif fields["t"] == "toggle":
            toggle = _ENCODED.sub(lambda code: chr(int(code[1], 16)), fields["o"])
            name = re.split(r"\[|:", toggle)[0]
            if name in module.state:
                identity_of_bit = toggle, module.signals[name][0]
                yield Counter(Kind.TOGGLE, module.scope, identity_of_bit, place, toggle)
        elif fields["t"] != "user" and line in module.statements:  # not a declaration's value
            yield from _line_counter(module, line, fields["o"], place)


def _line_counter(module: Module, line: int, arm: str, place: str) -> Iterator[Counter]:
    statement = module.statements[line]
    offset = line - statement.first
    code = module.readable(statement.lines[offset]).strip()
    if "dump_module" in code:  # Yosys's empty `if`, which only makes a process run at time 0
        return
    is_reset = re.fullmatch(r"if \(\w*(rst|reset)\) begin", code)
    kind = Kind.ENTRY if arm == "block" or is_reset else Kind.DECISION
    assigned = re.search(r"(\S+) +<?= ", module.readable("\n".join(statement.lines)))
    target = f" in the process of {assigned[1]}" if assigned and statement.lines[1:] else ""
    what = f"{arm} of `{code.removesuffix(' begin')[:_LONGEST_CODE]}`{target}"
    yield Counter(kind, module.scope, (statement.identity, offset, arm), place, what)


def _fields(key: str) -> dict[str, str]:
    pairs = (pair.partition("\x02") for pair in key[4:-1].split("\x01"))
    return {name: value for name, _, value in pairs}
