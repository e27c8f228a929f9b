"""Each rank's WQEs in order, with the fewest dependencies that cover every hazard.

No race: a rank *knows* that an operation has ended once it has waited for it, or for anything that
could only end later. That crosses ranks, since a message brings what its sender knew. A hazard gets
a `wqe_sync` unless it is known to have ended. A RECV's buffer is written only after the SEND has
issued, so there the sender's knowledge is enough, and such a RECV can be posted early.

No deadlock: every rank issues in the one global order of the operations, and waits only for earlier
ones, so the earliest that has not ended can always run. Early RECVs break that order. Nothing waits
for one ahead of its place, except the WQE a whole window later, so they move less far than that.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import groupby

from msgengine.hw.abi.wqe import HEADER, Opcode
from msgengine.sw.compiler.operations import Operation

# What an operation's end implies is a bit set over all operations, so keeping every one would take
# quadratic memory. Forgetting costs at worst a needless dependency.
_REMEMBERED = 4096
_LEAD = 16
"""How far ahead of its turn's end a RECV is posted, if the turn is shorter than that."""


@dataclass(frozen=True)
class Instruction:
    """A WQE without its sizes and addresses. A NOP has the operation that it holds back."""

    opcode: Opcode
    operation: Operation
    wqe_sync: int

    @property
    def peer(self) -> int | None:
        ends = {Opcode.SEND: self.operation.target, Opcode.RECV: self.operation.sources[0]}
        return ends[self.opcode].rank if self.opcode in ends else None


@dataclass(eq=False)
class _Entry:
    opcode: Opcode
    operation: Operation
    after: "_Entry | None" = None
    movable: bool = False


@dataclass
class _Rank:
    entries: list[_Entry] = field(default_factory=list)
    entry_of: dict[Operation, _Entry] = field(default_factory=dict)
    known: int = 0


def assign_flow(operations: list[Operation], ranks: int, window: int) -> list[list[Instruction]]:
    """The instructions of each rank. `operations` must come after their hazards."""
    planner = _Planner(operations, ranks)
    for operation in operations:
        planner.place(operation)
    return [_number(_post_recvs_early(rank.entries, window)) for rank in planner.ranks]


class _Planner:
    def __init__(self, operations: list[Operation], ranks: int) -> None:
        self.ranks = [_Rank() for _ in range(ranks)]
        self._numbers = {operation: number for number, operation in enumerate(operations)}
        self._implied: dict[int, int] = {}
        self._latest_message: defaultdict[tuple[int, int], int] = defaultdict(int)

    def place(self, operation: Operation) -> None:
        number = self._numbers[operation]
        if operation.is_message:
            implied = self._place_message(operation)
        else:
            rank = self.ranks[operation.target.rank]
            opcode = Opcode.COPY if len(operation.sources) == 1 else Opcode.REDUCE
            self._append(rank, opcode, operation, operation.producers + operation.users)
            implied = rank.known
        self._implied[number] = implied
        self._implied.pop(number - _REMEMBERED, None)

    def _place_message(self, message: Operation) -> int:
        route = message.sources[0].rank, message.target.rank
        sender, receiver = (self.ranks[rank] for rank in route)
        self._append(sender, Opcode.SEND, message, message.producers)
        hazards = [user for user in message.users if not sender.known >> self._numbers[user] & 1]
        self._append(receiver, Opcode.RECV, message, hazards).movable = not hazards

        # Messages of one QP arrive in order. A RECV that may move proves nothing about its rank.
        implied = self._latest_message[route] | sender.known | (receiver.known if hazards else 0)
        self._latest_message[route] = implied | 1 << self._numbers[message]
        return implied

    def _append(
        self, rank: _Rank, opcode: Opcode, operation: Operation, hazards: list[Operation]
    ) -> _Entry:
        waits: list[_Entry] = []
        for hazard in sorted(hazards, key=self._numbers.__getitem__, reverse=True):
            number = self._numbers[hazard]
            if not rank.known >> number & 1:
                rank.known |= self._implied.get(number, 0) | 1 << number
                waits.append(rank.entry_of[hazard])
        # A WQE names one dependency; NOPs ahead of it carry the others.
        rank.entries += [_Entry(Opcode.NOP, operation, wait) for wait in reversed(waits[1:])]
        entry = rank.entry_of[operation] = _Entry(opcode, operation, waits[0] if waits else None)
        rank.entries.append(entry)
        return entry


def _post_recvs_early(entries: list[_Entry], window: int) -> list[_Entry]:
    """Move RECVs to the front of their *turn*, which is one hop of one segment.

    That is early enough for the peer's SEND. Much earlier, they would use up the window while the
    turn before is still on the wire. So would NOPs, and a RECV takes a NOP's place where it can.
    """
    # A RECV passes at most `reach` WQEs, and at most `reach` later RECVs land among those.
    reach = (window - 1) // 2
    places: dict[_Entry, float] = {entry: position for position, entry in enumerate(entries)}
    latest_recv: dict[int, float] = {}
    for _, members in groupby(
        entries, lambda entry: (entry.operation.hop, entry.operation.segment)
    ):
        turn = list(members)
        front = min(places[turn[0]], places[turn[-1]] - _LEAD) - 0.5
        nops = [entry for entry in turn if entry.opcode is Opcode.NOP]
        for recv in (entry for entry in turn if entry.opcode is Opcode.RECV):
            peer = recv.operation.sources[0].rank
            if recv.movable:
                earliest = max(places[recv] - reach - 0.5, latest_recv.get(peer, -window))
                if nop := next((n for n in nops if earliest < places[n] < places[recv]), None):
                    nops.remove(nop)
                    recv.after, places[recv] = nop.after, places.pop(nop)
                else:
                    places[recv] = max(earliest, front)
            latest_recv[peer] = places[recv]
    return sorted(places, key=places.__getitem__)


def _number(entries: list[_Entry]) -> list[Instruction]:
    positions = {entry: position for position, entry in enumerate(entries)}
    instructions = []
    for entry in entries:
        distance = positions[entry] - positions[entry.after or entry]
        # What the field cannot reach left the window long ago, so it is complete.
        wqe_sync = distance if distance <= HEADER["wqe_sync"].max else 0
        instructions.append(Instruction(entry.opcode, entry.operation, wqe_sync))
    return instructions
