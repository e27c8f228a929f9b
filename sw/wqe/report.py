"""The result of `wqe check`, for people and as JSON."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from msgengine.hw.abi.format import VERSION
from msgengine.hw.abi.status import Status
from msgengine.sw.wqe.fields import FIELDS, code_name
from msgengine.sw.wqe.files.listing import listing_line
from msgengine.sw.wqe.intent import Difference
from msgengine.sw.wqe.rejections import Rejection

_LEFT_TO_EXEC = {
    "QP state": (Status.QP_UNMAPPED, Status.QP_CLOSED),
    "keys and their regions": (Status.LOCAL_ACCESS, Status.REMOTE_ACCESS),
    "a SEND's length against its RECV's": (Status.LOCAL_LENGTH, Status.REMOTE_LENGTH),
    "waits that never end": (Status.WATCHDOG,),
}


@dataclass(frozen=True)
class CheckedWqe:
    """One WQE as the decoder saw it. `fields` has only the header's if the opcode is unknown."""

    index: int
    raw: bytes
    status: Status
    fields: dict[str, int]
    rejection: Rejection | None
    differences: list[Difference]
    hints: list[str]

    @property
    def ok(self) -> bool:
        """The decoder accepted it. It may still have `differences`."""
        return self.status is Status.OK

    @property
    def error(self) -> str | None:
        return None if self.ok else self.status.name

    @property
    def opcode(self) -> str | None:
        return code_name(FIELDS["opcode"], self.fields["opcode"])

    def as_json(self) -> dict[str, Any]:
        return {
            "index": self.index,
            "ok": self.ok,
            "error": self.error,
            "opcode": self.opcode,
            "fields": self.fields,
            "raw": self.raw.hex(),
            "rejection": self.rejection and asdict(self.rejection),
            "differences": [asdict(difference) for difference in self.differences],
            "hints": self.hints,
        }

    def __str__(self) -> str:
        verdict = "REJECTED" if not self.ok else "DIFFERS" if self.differences else "ok"
        notes = [f"differs: {difference.message}" for difference in self.differences]
        notes += [f"hint: {hint}" for hint in self.hints]
        if self.rejection:
            notes.insert(0, f"{self.error} ({self.status.value:#04x}): {self.rejection.message}")
        line = f"WQE {self.index:<3} {verdict:8} {listing_line(self.fields, every_field=True)}"
        return "\n    ".join([line, *notes])


@dataclass(frozen=True)
class CheckReport:
    """True if every WQE is legal, and as expected. Its `str` is what the command prints."""

    sim: str
    subgraph: bool
    compared: bool
    wqes: list[CheckedWqe]
    count_mismatch: str | None
    hints: list[str]

    @property
    def ok(self) -> bool:
        return not self.count_mismatch and not any(map(_is_wrong, self.wqes))

    def __bool__(self) -> bool:
        return self.ok

    def as_json(self) -> dict[str, Any]:
        unchecked = [] if self.subgraph else [Status.BAD_WQE_SYNC]
        unchecked += [status for statuses in _LEFT_TO_EXEC.values() for status in statuses]
        return {
            "version": VERSION,  # of the WQEs, since this reads back as a file of them
            "sim": self.sim,
            "ok": self.ok,
            "subgraph": self.subgraph,
            "count_mismatch": self.count_mismatch,
            "hints": self.hints,
            "not_checked": [status.name for status in unchecked],
            "wqes": [wqe.as_json() for wqe in self.wqes],
        }

    def __str__(self) -> str:
        return "\n".join([*map(str, self.wqes), "", *self._summary(), *self._limits()])

    def __repr__(self) -> str:
        """Short, since pytest prints it for `assert check(...)`."""
        first = next(filter(_is_wrong, self.wqes), None)
        return f"<{next(self._summary())}{f' The first is WQE {first.index}.' if first else ''}>"

    def problems(self) -> str:
        """As `str`, with only the WQEs that are rejected or differ."""
        return "\n".join([*map(str, filter(_is_wrong, self.wqes)), *self._summary()])

    def _summary(self) -> Iterator[str]:
        legal = sum(wqe.ok for wqe in self.wqes)
        counts = f"{legal} accepted, {len(self.wqes) - legal} rejected"
        if self.compared:
            counts += f", {sum(bool(wqe.differences) for wqe in self.wqes)} not as expected"
        ran = "The reference decoder (no RTL)" if self.sim == "reference" else "The RTL decoder"
        yield f"{ran}{'' if self.sim == 'reference' else f' under {self.sim}'}: {counts}."
        if self.count_mismatch:
            yield f"DIFFERS: {self.count_mismatch}."
        yield from (f"hint: {hint}" for hint in self.hints)

    def _limits(self) -> Iterator[str]:
        if not self.subgraph:
            yield "Not checked: back-references (wqe_sync). Add --subgraph if this is one subgraph."
        if not self.compared:
            yield "Not checked: that legal fields hold what you meant. Add --expect FILE."
        yield f"Only `msgengine exec` checks {', '.join(_LEFT_TO_EXEC)}."


def _is_wrong(wqe: CheckedWqe) -> bool:
    return not wqe.ok or bool(wqe.differences)
