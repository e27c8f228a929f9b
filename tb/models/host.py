"""The host's side of a simulation: what it has been told, and how often it touched a device."""

from collections.abc import Callable, Mapping

from msgengine.hw.abi import posted
from msgengine.hw.abi.packet import RECORD, SEQUENCE_BITS
from msgengine.hw.abi.posted import Kind

_SEQUENCES = 1 << SEQUENCE_BITS


class Host:
    """One for a whole cluster."""

    def __init__(self) -> None:
        self.accesses_during_run = 0
        self.at_next_start: list[Callable[[], None]] = []
        self._heads: dict[tuple[int, int], int] = {}  # by rank and stream: the next to retire

    def receive(self, rank: int, address: int, message: int) -> None:
        """Take a posted write whose target is the host. Only RETIRED means anything."""
        if posted.ADDRESS["kind"].get(address) == Kind.RETIRED:
            stream = posted.ADDRESS["queue"].get(address)
            self.set_head(rank, stream, RECORD["sequence"].get(message) + 1)

    def note_start(self) -> None:
        """The host is starting some work."""
        while self.at_next_start:
            self.at_next_start.pop(0)()

    def set_head(self, rank: int, stream: int, sequence: int) -> None:
        self._heads[rank, stream] = sequence

    def has_retired(self, packets: Mapping[tuple[int, int], int]) -> bool:
        """Whether, for each `(rank, stream): sequence`, that packet has. Numbers wrap."""
        return all(
            0 < (self._heads.get(stream, 0) - sequence) % _SEQUENCES <= _SEQUENCES // 2
            for stream, sequence in packets.items()
        )
