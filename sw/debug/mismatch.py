"""Follows a wrong byte back through the WQEs that made it, and looks for a race on the way."""

from collections import defaultdict, deque
from typing import NamedTuple

from msgengine.hw.abi.wqe import Opcode
from msgengine.sw.debug.causality import must_follow
from msgengine.sw.debug.history import History, Span
from msgengine.sw.debug.work import Wqe

_MARGIN = 50  # cycles of waves to suggest on each side
_MOST_ANCESTORS = 8


class _Race(NamedTuple):
    reader: Wqe
    writer: Wqe
    addr: int


def explain_mismatch(history: History, rank: int, addr: int) -> str:
    """Who wrote this byte last, the earliest race among its ancestors, and where to look."""
    lineage = _Lineage(history)
    writers = lineage.writers(rank, addr)
    if not writers:
        return f"No WQE wrote address {addr:#x} of rank {rank}."
    last = writers[-1]
    lines = [f"It is at {addr:#x}, last written by {last}{_when(history, last)}."]
    if last in history.partners and last.opcode == Opcode.RECV:
        lines.append(f"The data came from {history.partners[last]}.")
    suspect = last
    ancestors, races = lineage.walk_back(last, addr)
    if race := min(races, key=lambda r: r.reader.issued or 0, default=None):
        suspect = race.reader
        lines.append(f"Cause: {_describe(history, race)}")
    elif writers[1:] and lineage.active(writers[-2]).last > lineage.active(last).first:
        lines.append(f"Cause: a dependency is missing: {writers[-2]}, wrote it at the same time.")
    else:
        shown = [f"  {wqe}{_when(history, wqe)}" for wqe in ancestors[:_MOST_ANCESTORS]]
        lines.append("Nothing raced in this run. Check the inputs, and the WQEs that led to it:")
        lines += shown + ["  ..."] * (len(ancestors) > len(shown))
    return "\n".join([*lines, *_advice(history, suspect)])


class _Lineage:
    def __init__(self, history: History) -> None:
        self._history = history
        self._writing = defaultdict[int, list[Wqe]](list)
        for wqe in history.wqes:
            peer = history.peers.get(wqe.qp) if wqe.qp and wqe.accesses.remote else None
            if wqe.completed is not None and (peer or wqe.accesses.target):
                self._writing[peer.rank if peer else wqe.rank].append(wqe)

    def active(self, wqe: Wqe) -> Span:
        """When it can have touched memory. For a message that needs both ends to be in flight."""
        ends = [wqe]
        if wqe in self._history.partners and wqe.opcode != Opcode.WRITE_IMM:
            ends.append(self._history.partners[wqe])
        return Span(max(end.issued or 0 for end in ends), min(end.completed or 0 for end in ends))

    def writers(self, rank: int, addr: int) -> list[Wqe]:
        """In the order in which they ended. A RECV takes only the bytes that were sent."""
        found = [
            wqe
            for wqe in self._writing[rank]
            if wqe.writes(rank, range(addr, addr + 1), self._history.peers)
            and (wqe.opcode != Opcode.RECV or self._sources(wqe, addr))
        ]
        return sorted(found, key=lambda wqe: self.active(wqe).last)

    def walk_back(self, last: Wqe, addr: int) -> tuple[list[Wqe], list[_Race]]:
        """The WQEs that the byte came through, nearest first, and the races among their reads."""
        pending, seen = deque([(last, addr)]), {(last, addr)}
        ancestors: dict[Wqe, None] = {}  # an ordered set
        races = []
        while pending:
            made_by, at = pending.popleft()
            ancestors[made_by] = None
            for reader, source in self._sources(made_by, at):
                ancestors[reader] = None
                writers = [each for each in self.writers(reader.rank, source) if each is not reader]
                start = self.active(reader).first
                before = [each for each in writers if self.active(each).last <= start]
                races += [
                    _Race(reader, writer, source)
                    for writer in writers[len(before) :]
                    if self._is_race(reader, writer, blank=not before)
                ]
                if before and (step := (before[-1], source)) not in seen:
                    seen.add(step)
                    pending.append(step)
        return list(ancestors), races

    def _is_race(self, reader: Wqe, writer: Wqe, *, blank: bool) -> bool:
        """`writer` had not ended when `reader` began.

        If it began only after `reader` had ended, it may be the buffer's next user. So it counts
        only if it is listed first or nothing had written the byte, and no rule made it come later.
        """
        if Opcode.WAIT in (reader.opcode, writer.opcode):
            return False
        if self.active(writer).first < self.active(reader).last:
            return True
        own = writer.subgraph is reader.subgraph
        meant = writer.index < reader.index if own else blank
        return meant and not must_follow(self._history, writer, reader, self.writers)

    def _sources(self, writer: Wqe, addr: int) -> list[tuple[Wqe, int]]:
        """Who read which byte to make the one at `addr`."""
        offset = addr - (writer.accesses.remote or writer.accesses.target).start
        reader = writer
        if writer.opcode == Opcode.RECV:
            reader = self._history.partners.get(writer, writer)
            if reader.opcode != Opcode.SEND:
                return []
        return [(reader, span[offset]) for span in reader.accesses.sources if offset < len(span)]


def _when(history: History, wqe: Wqe) -> str:
    return f", in cycles {wqe.issued} to {wqe.completed}" if history.timed else ""


def _describe(history: History, race: _Race) -> str:
    reader, writer, addr = race
    own = writer.subgraph is reader.subgraph
    other = writer.title if own else str(writer)
    at = [f" in cycle {cycle}" * history.timed for cycle in (reader.issued, writer.completed)]
    if own and writer.index > reader.index:
        fault = f"{other}, overwrote {addr:#x}{at[1]}, while {reader}, still had to read it"
    else:
        fault = f"{reader}, issued{at[0]} to read {addr:#x}, before {other}, had written it{at[1]}"
    early, late = sorted((reader.index, writer.index))
    cure = f" WQE {late} must wait for WQE {early}, as with wqe_sync={late - early}." * own
    return f"a dependency is missing: {fault}.{cure}"


def _advice(history: History, wqe: Wqe) -> list[str]:
    if not history.timed:
        return ["This simulator has no cycles to look at; one of the RTL has."]
    window = f"{max(0, (wqe.issued or 0) - _MARGIN)}:{(wqe.completed or 0) + _MARGIN}"
    choice = f"--waves-ranks {wqe.rank} --waves-engines {wqe.subgraph.engine}"
    return [f"Look at cycle {wqe.issued}: --waves wrong.fst {choice} --waves-cycles {window}"]
