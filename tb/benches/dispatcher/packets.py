"""Work packets as a case plans them, and the records that they may end in."""

from dataclasses import dataclass, field

from msgengine.hw.abi.packet import DESCRIPTOR
from msgengine.hw.abi.status import Status

Place = tuple[int, int]
"""An engine and a context."""

Blame = tuple[int, int, int, int, int]
"""A record's `BLAME` fields."""
BLAME = ("status", "engine", "context", "subgraph", "wqe_index")


@dataclass
class Subgraph:
    """A descriptor, and what its engine will do with it."""

    engine: int
    context: int
    cycles: int | None = 1
    """From LAUNCH to DONE. None: until it is aborted, or ended by the case."""
    status: Status = Status.OK
    wqe_index: int = 0
    fields: dict[str, int] = field(default_factory=dict)
    """Further fields of the descriptor."""
    flipped: int = 0
    """Bits of the descriptor that are inverted in memory."""
    refusal: Status = Status.OK
    """What the dispatcher must find wrong with the descriptor."""

    word: int = 0
    launch_cycle: int | None = None
    done_cycle: int | None = None
    aborts: int = 0
    flags: dict[str, int] = field(default_factory=dict)
    """The flag fields of its DONE."""

    @property
    def place(self) -> Place:
        return self.engine, self.context


@dataclass
class Packet:
    subgraphs: list[Subgraph]
    descriptor_addr: int | None = None
    flipped: int = 0
    refusal: Status = Status.OK
    """What the dispatcher must find wrong with the packet itself. ABORTED gives it an old epoch."""

    stream: int = 0
    sequence: int = 0
    epoch_after: int = 0
    first_report: Blame | None = None
    """The first error that an engine reported."""
    record: dict[str, int] = field(default_factory=dict)
    retired_cycle: int = 0

    @property
    def launchable(self) -> list[Subgraph]:
        """Those before the first bad descriptor."""
        bad = [position for position, each in enumerate(self.subgraphs) if each.refusal]
        return [] if self.refusal else self.subgraphs[: min(bad, default=None)]

    @property
    def advances_epoch(self) -> bool:
        faults = [self.refusal, *(each.refusal or each.status for each in self.subgraphs)]
        return self.refusal != Status.ABORTED and any(faults)

    def expected_flags(self) -> dict[str, int]:
        """The flag fields of its record: every flag, and the lowest subgraph that raised one."""
        flags = {"overflow": 0, "invalid": 0, "flagged_subgraph": 0, "flagged_wqe_index": 0}
        for position, each in reversed([*enumerate(self.subgraphs)]):
            if raised := {name: value for name, value in each.flags.items() if value}:
                flags |= {"flagged_subgraph": position, "flagged_wqe_index": 0, **raised}
        return flags

    def legal_blames(self) -> list[Blame]:
        """There are two when an engine's error races with a bad descriptor."""
        if self.refusal:
            return [(self.refusal, 0, 0, 0, 0)]
        blames = [self.first_report] if self.first_report else []
        position = len(self.launchable)
        for bad in self.subgraphs[position : position + 1]:
            word = 0 if bad.refusal == Status.PACKET_FETCH_ERROR else bad.word ^ bad.flipped
            engine, context = DESCRIPTOR["engine"].get(word), DESCRIPTOR["context"].get(word)
            blames.append((bad.refusal, engine, context, position, 0))
        return blames or [(Status.OK, 0, 0, 0, 0)]
