"""The QPs of one stream."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from msgengine.sw.driver.chip import Chip
from msgengine.sw.errors import UsageError

_Key = tuple[int, int, int, int]
"""The lower rank, the higher rank, the NIC and the channel."""


@dataclass
class _Connection:
    ends: list[tuple[Chip, int]]
    """Each chip and its chip-wide QP number, in the key's order."""
    holders: int = 0


class Connections:
    """Connects on demand and reuses. New QPs work after the next `Simulation.settle`.

    A connection that nobody holds stays open until its NIC runs out of QPs.
    """

    def __init__(self, chips: Sequence[Chip]) -> None:
        self.opened = 0
        """How many have ever been made."""
        self._chips = chips
        self._connections: dict[_Key, _Connection] = {}
        self._epoch = 0

    def hold(self, a: int, b: int, nic: int, channel: int) -> tuple[int, int]:
        """The chip-wide QP numbers of the connection, on rank `a` and on rank `b`."""
        key = min(a, b), max(a, b), nic, channel
        connection = self._connections.get(key) or self._connect(key)
        connection.holders += 1
        for chip, number in connection.ends:
            chip.idle_qps[nic].pop(number, None)
        (_, lower), (_, higher) = connection.ends
        return (lower, higher) if a <= b else (higher, lower)

    def release(self, a: int, b: int, nic: int, channel: int) -> None:
        key = min(a, b), max(a, b), nic, channel
        connection = self._connections[key]
        connection.holders -= 1
        if not connection.holders:
            for chip, number in connection.ends:
                chip.idle_qps[nic][number] = partial(self._disconnect, key)

    def reset(self) -> None:
        """Open every connection afresh. What is still on the wire will be dropped."""
        self._epoch += 1
        for connection in self._connections.values():
            self._open(connection)

    def _connect(self, key: _Key) -> _Connection:
        *ranks, nic, _ = key
        connection = _Connection([])
        try:
            for chip in (self._chips[rank] for rank in ranks):
                connection.ends.append((chip, chip.take_qp(nic)))
        except UsageError:
            for chip, number in connection.ends:
                chip.give_back_qp(number)
            raise
        self._connections[key] = connection
        self.opened += 1
        self._open(connection)
        return connection

    def _disconnect(self, key: _Key) -> None:
        for chip, number in self._connections.pop(key).ends:
            chip.give_back_qp(number)

    def _open(self, connection: _Connection) -> None:
        a, b = (chip.endpoints[number] for chip, number in connection.ends)
        for end, peer in ((a, b), (b, a)):
            self._chips[end.rank].connect(end, peer, self._epoch)
