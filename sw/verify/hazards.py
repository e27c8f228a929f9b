"""Data races.

Accesses come in one legal order. Two that conflict are safe in every order just if the later one
started with the earlier one in its knowledge. Since knowledge is passed on, it is enough to compare
with the last write and with what has happened since.
"""

from typing import NamedTuple

from msgengine.sw.verify.problems import Findings, show_span
from msgengine.sw.verify.program import Wqe
from msgengine.sw.verify.spans import Spans

_Readers = tuple[Wqe, "_Readers"] | None
"""A linked list, which the halves of a run can share when it is cut."""


class _History(NamedTuple):
    writer: Wqe | None = None
    readers: _Readers = None
    adders: tuple[Wqe, ...] = ()
    """Atomic, so they do not conflict with each other."""


class Hazards:
    """One rank's memory."""

    def __init__(self, rank: int, findings: Findings) -> None:
        self._rank = rank
        self._findings = findings
        self._memory = Spans(_History())
        self._reported: set[tuple[Wqe, Wqe]] = set()

    def read(self, span: range, wqe: Wqe, knowledge: int) -> None:
        histories = self._memory.values
        for position in self._memory.cut(span):
            writer, readers, adders = histories[position]
            self._check([writer, *adders], "writes", wqe, "reads", knowledge, position)
            histories[position] = _History(writer, (wqe, readers), adders)

    def write(self, span: range, wqe: Wqe, knowledge: int) -> None:
        positions = self._memory.cut(span)
        for position in positions:
            writer, readers, adders = self._memory.values[position]
            self._check([writer, *adders], "writes", wqe, "writes", knowledge, position)
            self._check(_others(readers, wqe), "reads", wqe, "writes", knowledge, position)
        self._memory.replace(positions, [span.start], [_History(wqe)])

    def add(self, span: range, wqe: Wqe, knowledge: int) -> None:
        histories = self._memory.values
        for position in self._memory.cut(span):
            writer, readers, adders = histories[position]
            self._check([writer], "writes", wqe, "adds to", knowledge, position)
            self._check(_others(readers, wqe), "reads", wqe, "adds to", knowledge, position)
            # A subgraph's SETs and WAITs run one at a time, so its last stands for all.
            others = (adder for adder in adders if adder.thread is not wqe.thread)
            histories[position] = _History(writer, readers, (*others, wqe))

    def last_writer(self, addr: int) -> Wqe | None:
        writer, _, adders = self._memory.values[self._memory.cut(range(addr, addr + 1)).start]
        return adders[-1] if adders else writer

    def _check(
        self, earlier: list[Wqe | None], did: str, wqe: Wqe, does: str, known: int, position: int
    ) -> None:
        for other in earlier:
            if other and not wqe.knows(known, other) and (other, wqe) not in self._reported:
                self._reported.add((other, wqe))
                where = f"{show_span(self._memory.run(position))} on rank {self._rank}"
                message = (
                    f"{wqe} {does} {where}, and nothing orders it with {other}, which {did} them"
                )
                self._findings.add("race", message, other, wqe)
                return


def _others(readers: _Readers, wqe: Wqe) -> list[Wqe | None]:
    """The NMC may write over its own source. A NIC, in a loopback, may not."""
    found: list[Wqe | None] = []
    while readers:
        reader, readers = readers
        if reader is not wqe or wqe.remote:
            found.append(reader)
    return found
