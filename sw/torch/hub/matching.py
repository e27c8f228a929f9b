"""Finds the calls that belong together, and answers those that can never run.

Nothing reaches the cluster until all its ranks have called and agree. So no program ever waits
there for a rank, and one stream serves any number of groups without deadlock.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import product

from msgengine.sw.torch.hub.messages import COUNTERS, RECV, SEND, Call, Payload, Reply


@dataclass(eq=False)
class Ticket:
    """A call that has reached the hub. `number` is its rank's name for it."""

    rank: int
    number: int
    call: Call
    payloads: Sequence[Payload]
    arrived: float = field(default_factory=time.monotonic)

    @property
    def deadline(self) -> float:
        return self.arrived + self.call.timeout_s


@dataclass
class _Round:
    """One collective of one group. After an `error`, it stays to tell the ranks that come late."""

    tickets: dict[int, Ticket] = field(default_factory=dict)
    error: str | None = None


class Matcher:
    """`run` gets a collective's tickets in the members' order, or a SEND's and its RECV's."""

    def __init__(
        self,
        run: Callable[[list[Ticket]], None],
        answer: Callable[[Ticket, Reply, Sequence[Payload]], None],
    ) -> None:
        self._run = run
        self._answer = answer
        self._rounds: dict[tuple[str, int], _Round] = {}
        self._waiting: list[Ticket] = []
        self._running: dict[Ticket, list[Ticket]] = {}
        self._gone: dict[int, str] = {}
        self._died: set[int] = set()

    def arrive(self, ticket: Ticket) -> None:
        self._waiting.append(ticket)
        if ticket.call.name == COUNTERS:
            self._start([ticket])
        elif ticket.call.name in (SEND, RECV):
            self._pair(ticket)
        else:
            self._join_round(ticket)
        self._fail_hopeless()

    def depart(self, rank: int, died: bool) -> None:
        """What a rank has called still runs if it left in good order, but for its RECVs."""
        self._gone[rank] = f"rank {rank} {'has died' if died else 'has left the job'}"
        for ticket in self._waiting.copy():
            if ticket.rank == rank and (died or ticket.call.name == RECV):
                self._fail(ticket, self._gone[rank])
        if died:
            self._died.add(rank)
            for ticket, partners in self._running.copy().items():
                if any(partner.rank == rank for partner in partners):
                    self.finish(ticket, Reply(f"{ticket.call}: {self._gone[rank]}"))
        self._fail_hopeless()

    def finish(self, ticket: Ticket, reply: Reply, outputs: Sequence[Payload] = ()) -> None:
        if self._running.pop(ticket, None):
            self._answer(ticket, reply, outputs)

    def expire(self) -> float | None:
        """Fail the calls whose time is up. Returns the seconds until the next one's is."""
        while self._waiting:
            ticket = min(self._waiting, key=lambda each: each.deadline)
            if (left_s := ticket.deadline - time.monotonic()) > 0:
                return left_s
            absent = ", ".join(map(self._whereabouts, self._awaited(ticket)))
            waited = f"Timed out waiting {1000 * ticket.call.timeout_s:.0f}ms"  # as gloo words it
            self._fail(ticket, f"{waited} on rank {ticket.rank} for {absent}")
        return None

    def _join_round(self, ticket: Ticket) -> None:
        call = ticket.call
        round_ = self._rounds.setdefault((call.group, call.sequence), _Round())
        round_.tickets[ticket.rank] = ticket
        first = next(iter(round_.tickets.values()))
        if error := round_.error or _disagreement(first, ticket):
            self._fail(ticket, error)
        if len(round_.tickets) < len(call.members):
            return
        if not error:
            tickets = [round_.tickets[rank] for rank in call.members]
            if error := _unequal_blocks(tickets):
                self._fail(ticket, error)
            else:
                self._start(tickets)
        del self._rounds[call.group, call.sequence]

    def _pair(self, ticket: Ticket) -> None:
        """The oldest that fits, so messages of one tag between two ranks stay in order."""
        for other in self._waiting:
            send, recv = (ticket, other) if ticket.call.name == SEND else (other, ticket)
            ours, theirs = send.call, recv.call
            if (
                (ours.name, theirs.name) == (SEND, RECV)
                and (ours.group, ours.tag, ours.peer) == (theirs.group, theirs.tag, recv.rank)
                and theirs.peer in (None, send.rank)
            ):
                if error := _disagreement(send, recv):
                    self._fail(send, error)
                    self._fail(recv, error)
                else:
                    self._start([send, recv])
                return

    def _start(self, tickets: list[Ticket]) -> None:
        for ticket in tickets:
            self._waiting.remove(ticket)
            self._running[ticket] = tickets
        self._run(tickets)

    def _fail(self, ticket: Ticket, cause: str) -> None:
        """A collective fails for all its ranks."""
        failed = [ticket]
        if round_ := self._round_of(ticket):
            round_.error, failed = cause, list(round_.tickets.values())
        for each in filter(self._waiting.__contains__, failed):
            self._waiting.remove(each)
            each.payloads = ()
            self._answer(each, Reply(f"{each.call}: {cause}"), ())

    def _fail_hopeless(self) -> None:
        for ticket in self._waiting.copy() if self._gone else ():
            awaited = self._awaited(ticket) if ticket in self._waiting else []
            gone = sorted(self._gone.keys() & awaited, key=lambda rank: rank not in self._died)
            others_may_send = ticket.call.name == RECV and len(gone) < len(awaited)
            if gone and (gone[0] in self._died or not others_may_send):
                self._fail(ticket, self._gone[gone[0]])

    def _round_of(self, ticket: Ticket) -> _Round | None:
        call = ticket.call
        return None if call.name in (SEND, RECV) else self._rounds[call.group, call.sequence]

    def _awaited(self, ticket: Ticket) -> list[int]:
        if ticket.call.peer is not None:
            return [ticket.call.peer]
        present = round_.tickets if (round_ := self._round_of(ticket)) else [ticket.rank]
        return [rank for rank in ticket.call.members if rank not in present]

    def _whereabouts(self, rank: int) -> str:
        other = next((ticket for ticket in self._waiting if ticket.rank == rank), None)
        return f"rank {rank}, which waits in {other.call}" if other else f"rank {rank}"


def _disagreement(a: Ticket, b: Ticket) -> str | None:
    a, b = sorted((a, b), key=lambda ticket: ticket.rank)
    for ticket in (a, b):
        if ticket.call.refusal:
            return f"on rank {ticket.rank}, {ticket.call.refusal}"
    for term in a.call.terms | b.call.terms:
        ours, theirs = a.call.terms.get(term), b.call.terms.get(term)
        if ours != theirs:
            return (
                f"ranks disagree on the {term}: rank {a.rank} has {ours}, "
                f"but rank {b.rank} has {theirs}"
            )
    return None


def _unequal_blocks(tickets: list[Ticket]) -> str | None:
    for (i, source), (j, target) in product(enumerate(tickets), repeat=2):
        for ours, theirs in zip(source.call.parts, target.call.parts, strict=True):
            if ours.sends and ours.sends[j] != theirs.receives[i]:
                return (
                    f"ranks disagree on a size: rank {source.rank} sends {ours.sends[j]} bytes "
                    f"to rank {target.rank}, which expects {theirs.receives[i]}"
                )
    return None
