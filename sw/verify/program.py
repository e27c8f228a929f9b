"""A job's WQEs, decoded, with room for what a run finds out about them.

*Knowledge* is a set of WQEs whose memory accesses are certainly over, as the bits of an integer.
Bits are numbered within a *group*, the subgraphs that can hear from each other, which keeps the
sets of a program with many independent lanes small.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgengine.hw.abi.wqe import SEMAPHORE_BYTES, Opcode
from msgengine.sw.job.accesses import Fields, accesses
from msgengine.sw.job.model import End, Job
from msgengine.sw.verify.problems import Place
from msgengine.sw.wqe.fields import layout_in, split, word_of

_OPCODES = {int(opcode): opcode for opcode in Opcode}


class Wqe:
    __slots__ = (
        *("thread", "index", "word", "fields", "opcode", "sources", "target", "remote"),
        *("bit", "at_issue", "at_end"),
    )

    def __init__(self, thread: "Thread", index: int, word: int) -> None:
        self.thread = thread
        self.index = index
        self.word = word
        self.fields: Fields = layout_in(word).unpack(word)
        self.opcode = _OPCODES.get(self.fields["opcode"])
        self.sources, self.target, self.remote = accesses(self.fields)
        self.bit = 0
        self.at_issue = 0
        """Its subgraph's knowledge when it issued, kept until it ends."""
        self.at_end = 0
        """What its completion implies: 0 until then, and again once its subgraph has learned it."""

    @property
    def place(self) -> Place:
        return Place(self.thread.rank, self.thread.number, self.index)

    @property
    def end(self) -> End:
        return End(self.thread.rank, self.fields["qp"])

    def knows(self, knowledge: int, other: "Wqe") -> bool:
        """Whether knowledge of this WQE's group has `other` in it."""
        return other.thread.group is self.thread.group and bool(knowledge >> other.bit & 1)

    def __str__(self) -> str:
        return f"{self.thread} WQE {self.index}" + (f" ({self.opcode.name})" if self.opcode else "")


class Thread:
    """One subgraph."""

    def __init__(self, rank: int, number: int, data: bytes) -> None:
        self.rank = rank
        self.number = number
        self.wqes = [Wqe(self, index, word_of(wqe)) for index, wqe in enumerate(split(data))]
        self.group = self

    def __str__(self) -> str:
        return f"rank {self.rank} subgraph {self.number}"


@dataclass
class Route:
    """One direction of a connection."""

    messages: list[Wqe] = field(default_factory=list)
    recvs: list[Wqe] = field(default_factory=list)

    @property
    def consumers(self) -> list[Wqe]:
        """The messages that take a RECV, so the n-th pairs with `recvs[n]`."""
        return [wqe for wqe in self.messages if wqe.opcode is not Opcode.WRITE]


class Program:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.peers = job.peers()
        self.threads = [
            Thread(rank, number, data)
            for rank, each in enumerate(job.ranks)
            for number, data in enumerate(each.subgraphs)
        ]
        self.wqes = [wqe for thread in self.threads for wqe in thread.wqes]
        self.routes: defaultdict[End, Route] = defaultdict(Route)
        """By the sending end."""
        polled: list[set[int]] = [set() for _ in job.ranks]
        for wqe in self.wqes:
            if wqe.opcode is Opcode.WAIT:
                polled[wqe.thread.rank].add(wqe.fields["addr"])
            elif "qp" in wqe.fields and (peer := self.peers.get(wqe.end)):
                if wqe.opcode is Opcode.RECV:
                    self.routes[peer].recvs.append(wqe)
                else:
                    self.routes[wqe.end].messages.append(wqe)
        self._polled = [sorted(addresses) for addresses in polled]
        self._form_groups(any(polled))

    def destination(self, wqe: Wqe) -> tuple[int, range]:
        """The rank and bytes that a WQE may write."""
        if wqe.remote and wqe.end in self.peers:
            return self.peers[wqe.end].rank, wqe.remote
        return wqe.thread.rank, wqe.target

    def polled(self, rank: int, span: range) -> Sequence[int]:
        """The locations of WAITs that overlap these bytes."""
        addresses = self._polled[rank]
        if not addresses or not span:
            return ()
        first = bisect_left(addresses, span.start - SEMAPHORE_BYTES + 1)
        return addresses[first : bisect_left(addresses, span.stop)]

    def _form_groups(self, has_waits: bool) -> None:
        for route in self.routes.values():
            threads = {wqe.thread for wqe in (*route.messages, *route.recvs)}
            first = threads.pop()
            for thread in threads:
                _root(thread).group = _root(first)
        users: dict[tuple[int, int], Thread] = {}
        for wqe in self.wqes if has_waits else ():
            rank, span = self.destination(wqe)
            for addr in self.polled(rank, wqe.sources[0] if wqe.opcode is Opcode.WAIT else span):
                _root(wqe.thread).group = _root(users.setdefault((rank, addr), wqe.thread))
        for thread in self.threads:
            thread.group = _root(thread)


def _root(thread: Thread) -> Thread:
    while thread.group is not thread:
        thread.group = thread.group.group
        thread = thread.group
    return thread
