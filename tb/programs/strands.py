"""Which WQEs are sure to have had their effect before another issues, and how to make it so.

A set of WQEs is an integer with a bit for each. A WQE only ever waits for WQEs that were drawn
before it, or for the other end of its own message, so no program can deadlock.
"""

from dataclasses import dataclass
from random import Random

from msgengine.hw.abi.format import VERSION
from msgengine.hw.abi.wqe import WQES, Opcode
from msgengine.tb.programs.arena import Block

_FLAGS = ("fence", "rx_sync", "sync")


@dataclass(eq=False, slots=True)
class Wqe:
    opcode: Opcode
    fields: dict[str, int]
    index: int
    bit: int
    implies: int
    """The WQEs that have had their effect when this one is complete, itself included."""

    def __bytes__(self) -> bytes:
        return WQES[self.opcode].encode(opcode=self.opcode, version=VERSION, **self.fields)


class Strand:
    """One context of one engine: a subgraph in each packet of its stream.

    `owners` is shared by all strands, and has the strand of each bit.
    """

    def __init__(
        self, rank: int, stream: int, place: int, owners: list["Strand"], random: Random
    ) -> None:
        self.rank, self.stream, self.place = rank, stream, place
        self.subgraphs: list[list[Wqe]] = [[]]
        self.recent: list[Block] = []
        self.reach = 0
        """The WQEs that flow control alone can make the next one wait for."""
        self._needless = random.choice([0, 0, 0.05, 0.2])  # WQEs with a field but no hazard
        self._known = 0  # those that it waits for anyway
        self._pending: list[Wqe] = []
        self._owners = owners
        self._random = random

    def append(self, opcode: Opcode, fields: dict[str, int], after: int = 0) -> Wqe:
        """Add a WQE that issues only after the WQEs of `after`, which must be within reach."""
        random = self._random
        if after & ~self._known:
            self._order(fields, after)
        wqes = self.subgraphs[-1]
        if random.random() < self._needless:
            self._add_needless(fields, len(wqes))
        bit = 1 << len(self._owners)
        self._owners.append(self)
        wqe = Wqe(opcode, fields, len(wqes), bit, self._known | bit)
        wqes.append(wqe)
        self._pending.append(wqe)
        self.reach |= bit
        return wqe

    def learn(self, wqe: Wqe, implied: int) -> None:
        """The completion of its latest WQE also tells of `implied`."""
        wqe.implies |= implied
        self.reach |= implied
        if wqe.opcode is Opcode.WAIT:
            self._complete([wqe])

    def next_packet(self, done: int) -> None:
        """`done` is the reach of all strands of this rank and stream."""
        self._known = self.reach = done
        self._pending = []
        self.subgraphs.append([])

    def _order(self, fields: dict[str, int], after: int) -> None:
        """One mechanism for each hazard, so that ignoring any of them leaves a race."""
        named: Wqe | None = None
        while missing := after & ~self._known:
            latest = 1 << missing.bit_length() - 1
            target = next(wqe for wqe in self._pending if wqe.implies & latest)
            luck = self._random.random()
            if luck < 0.12:
                fields["sync"] = 1
                self._complete(self._pending)
            elif target.opcode is Opcode.RECV and luck < 0.55:
                fields["rx_sync"] = 1
                self._complete([wqe for wqe in self._pending if wqe.opcode is Opcode.RECV])
            elif luck > 0.75:
                target.fields["fence"] = 1
                self._complete([target])
            else:
                if named:  # The field is taken, but WQEs issue in order, so a NOP can wait too.
                    self.append(Opcode.NOP, {"wqe_sync": len(self.subgraphs[-1]) - named.index})
                named = target
                self._complete([target])
        if named:
            fields["wqe_sync"] = len(self.subgraphs[-1]) - named.index

    def _add_needless(self, fields: dict[str, int], index: int) -> None:
        """For the combinations, and for a `wqe_sync` from beyond the window."""
        if self._random.random() < 0.7:
            fields.setdefault("wqe_sync", self._random.randint(0, index))
        fields |= {flag: 1 for flag in _FLAGS if self._random.random() < 0.25}

    def _complete(self, wqes: list[Wqe]) -> None:
        for wqe in wqes:
            self._known |= wqe.implies
        unknown = ~self._known
        self._pending = [wqe for wqe in self._pending if wqe.implies & unknown]
