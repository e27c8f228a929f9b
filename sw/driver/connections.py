"""The QPs of one stream."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from msgengine.sw.driver import health
from msgengine.sw.driver.chip import Chip

_Key = tuple[int, int, int, int]
"""The lower rank, the higher rank, the NIC that was asked for and the channel."""


@dataclass
class _Connection:
    ends: list[tuple[Chip, int]]
    """Each chip and its chip-wide QP number, in the key's order."""
    holders: int = 0


class Connections:
    """Connects on demand and reuses. New QPs work after the next `Simulation.settle`.

    A connection that nobody holds stays open until its NIC runs out of QPs. Its chip-wide QP
    numbers stay the same when it moves off a drained NIC, or back.
    """

    def __init__(self, chips: Sequence[Chip]) -> None:
        self.opened = 0
        """How many have ever been made."""
        self._chips = chips
        self._connections: dict[_Key, _Connection] = {}
        self._changes = health.changes(chips)
        self.avoided = health.drained(chips)
        """The NICs that were drained at the last `reset`."""

    @property
    def outdated(self) -> bool:
        """Whether a chip or a NIC has come or gone since the last `reset`."""
        return self._changes != health.changes(self._chips)

    def hold(self, a: int, b: int, nic: int, channel: int) -> tuple[int, int]:
        """The chip-wide QP numbers of the connection, on rank `a` and on rank `b`."""
        key = min(a, b), max(a, b), nic, channel
        connection = self._connections.get(key) or self._connect(key)
        connection.holders += 1
        for chip, number in connection.ends:
            chip.idle_qps[chip.endpoints[number].nic].pop(number, None)
        (_, lower), (_, higher) = connection.ends
        return (lower, higher) if a <= b else (higher, lower)

    def release(self, a: int, b: int, nic: int, channel: int) -> None:
        key = min(a, b), max(a, b), nic, channel
        connection = self._connections[key]
        connection.holders -= 1
        if not connection.holders:
            for chip, number in connection.ends:
                chip.idle_qps[chip.endpoints[number].nic][number] = partial(self._disconnect, key)

    def reset(self) -> None:
        """Open every connection afresh, where it belongs. What is on the wire will be dropped."""
        for connection in self._connections.values():
            self._open(connection)
        if self.outdated:
            for key in [key for key, each in self._connections.items() if not each.holders]:
                if self._is_misplaced(key):
                    self._disconnect(key)
            for key in [key for key in self._connections if self._is_misplaced(key)]:
                self._move(key)
            self._changes, self.avoided = health.changes(self._chips), health.drained(self._chips)

    def _connect(self, key: _Key) -> _Connection:
        self._connections[key] = connection = _Connection(self._take_qps(key))
        self.opened += 1
        self._open(connection)
        return connection

    def _take_qps(self, key: _Key) -> list[tuple[Chip, int]]:
        """Both or neither."""
        ends = []
        with ExitStack() as undo:
            for rank, nic in zip(key[:2], self._nics(key), strict=True):
                chip = self._chips[rank]
                ends.append((chip, chip.take_qp(nic)))
                undo.callback(chip.give_back_qp, ends[-1][1])
            undo.pop_all()
        return ends

    def _nics(self, key: _Key) -> tuple[int, int]:
        a, b, nic, channel = key
        return health.place(self._chips[a], self._chips[b], nic, channel)

    def _is_misplaced(self, key: _Key) -> bool:
        ends = self._connections[key].ends
        return tuple(chip.endpoints[number].nic for chip, number in ends) != self._nics(key)

    def _move(self, key: _Key) -> None:
        connection = self._connections[key]
        for (chip, number), (_, spare) in zip(connection.ends, self._take_qps(key), strict=True):
            chip.swap_qps(number, spare)
            chip.give_back_qp(spare)
        self._open(connection)

    def _disconnect(self, key: _Key) -> None:
        for chip, number in self._connections.pop(key).ends:
            chip.give_back_qp(number)

    def _open(self, connection: _Connection) -> None:
        """Under an epoch that no packet between these chips has, whoever had the QPs before."""
        epoch = 1 + max(chip.epoch for chip, _ in connection.ends)
        a, b = (chip.endpoints[number] for chip, number in connection.ends)
        for end, peer in ((a, b), (b, a)):
            self._chips[end.rank].epoch = epoch
            self._chips[end.rank].connect(end, peer, epoch)
