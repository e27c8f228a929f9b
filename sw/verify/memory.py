"""The memory of all ranks, as the verifier sees it: who touched it, what it holds, who polls it."""

from collections import defaultdict
from collections.abc import Sequence

from msgengine.hw.abi.wqe import SEMAPHORE_BYTES
from msgengine.sw.verify.contents import Contents, Run, Spoiled
from msgengine.sw.verify.hazards import Hazards
from msgengine.sw.verify.problems import Findings
from msgengine.sw.verify.program import Program, Wqe
from msgengine.sw.verify.semaphores import MODULUS, Change, Rivals, Semaphore, is_met

_MOST_RUNS = 1 << 16
"""In one write. Copies that double a pattern would otherwise make billions."""


class Memory:
    """Each access comes with the knowledge that it starts with."""

    def __init__(self, program: Program, rivals: Rivals, findings: Findings) -> None:
        self.contents = Contents(program.job)
        self.hazards = [Hazards(rank, findings) for rank in range(len(program.job.ranks))]
        self._program = program
        self._semaphores = defaultdict[tuple[int, int], Semaphore](
            lambda: Semaphore(rivals, findings)
        )
        self._parked = defaultdict[tuple[int, int], list[Wqe]](list)
        self._to_poll: list[Wqe] = []

    def read(self, span: range, wqe: Wqe) -> list[Run]:
        if not span:
            return []
        self.hazards[wqe.thread.rank].read(span, wqe, wqe.at_issue)
        return self.contents.read(wqe.thread.rank, span)

    def write(self, rank: int, span: range, runs: Sequence[Run], wqe: Wqe, knowledge: int) -> None:
        if len(runs) > _MOST_RUNS:
            runs = [Run(0, Spoiled(wqe, "moves too many pieces to follow", certain=False), 0)]
        if span:
            self.hazards[rank].write(span, wqe, knowledge)
            self._change(rank, span, runs, wqe, knowledge, None)

    def store(self, wqe: Wqe) -> None:
        runs = _constant(wqe.fields["value"])
        self.write(wqe.thread.rank, wqe.target, runs, wqe, wqe.at_issue)

    def add(self, wqe: Wqe, amount: int, knowledge: int) -> None:
        rank, old = wqe.thread.rank, self.value_for(wqe)
        runs = [Run(0, Spoiled(wqe, "adds to data"), 0)] if old is None else _constant(old + amount)
        self.hazards[rank].add(wqe.target, wqe, knowledge)
        self._change(rank, wqe.target, runs, wqe, knowledge, amount)

    def value_for(self, wqe: Wqe) -> int | None:
        """What is at the location of a SET or WAIT."""
        return self.contents.number(wqe.thread.rank, wqe.fields["addr"])

    def watch(self, wait: Wqe) -> None:
        self._to_poll.append(wait)

    def release_waits(self) -> list[tuple[Wqe, int]]:
        """End the WAITs that are met. Returns each with what is known after it."""
        released = []
        while self._to_poll:
            wait = self._to_poll.pop()
            location, value = (wait.thread.rank, wait.fields["addr"]), self.value_for(wait)
            if value is None or not is_met(wait, value):
                self._parked[location].append(wait)
                continue
            knowledge = wait.at_issue | self._semaphores[location].release(wait, value)
            if wait.fields["subtract"]:
                self.add(wait, -wait.fields["value"], knowledge)
            released.append((wait, knowledge))
        return released

    def _change(
        self, rank: int, span: range, runs: Sequence[Run], wqe: Wqe, known: int, added: int | None
    ) -> None:
        polled = {
            addr: self.contents.number(rank, addr) for addr in self._program.polled(rank, span)
        }
        self.contents.write(rank, span, runs)
        for addr, before in polled.items():
            # Seeing one word of a longer write does not prove that the rest has landed.
            whole = span == range(addr, addr + SEMAPHORE_BYTES)
            implies, after = known | whole << wqe.bit, self.contents.number(rank, addr)
            self._semaphores[rank, addr].change(Change(wqe, known, implies, before, after, added))
            self._to_poll += self._parked.pop((rank, addr), [])


def _constant(value: int) -> list[Run]:
    return [Run(0, (value % MODULUS).to_bytes(SEMAPHORE_BYTES, "little"), 0)]
