"""The QPs of one stream."""

from collections.abc import Sequence

from msgengine.sw.device import Endpoint
from msgengine.sw.driver.chip import Chip


class Connections:
    """Connects on demand and reuses. New QPs work after the next `Simulation.settle`."""

    def __init__(self, chips: Sequence[Chip]) -> None:
        self._chips = chips
        self._qps: dict[tuple[int, int, int, int], tuple[int, int]] = {}
        self._ends: list[tuple[Endpoint, Endpoint]] = []
        self._epoch = 0

    def __len__(self) -> int:
        return len(self._ends)

    def between(self, a: int, b: int, nic: int, channel: int) -> tuple[int, int]:
        """The chip-wide QP numbers of the connection, on rank `a` and on rank `b`."""
        if (a, b, nic, channel) not in self._qps:
            (qp_a, end_a), (qp_b, end_b) = (self._chips[rank].new_qp(nic) for rank in (a, b))
            self._qps[b, a, nic, channel] = qp_b, qp_a
            self._qps[a, b, nic, channel] = qp_a, qp_b
            self._ends.append((end_a, end_b))
            self._open(end_a, end_b)
        return self._qps[a, b, nic, channel]

    def reset(self) -> None:
        """Open every connection afresh. What is still on the wire will be dropped."""
        self._epoch += 1
        for ends in self._ends:
            self._open(*ends)

    def _open(self, a: Endpoint, b: Endpoint) -> None:
        for end, peer in ((a, b), (b, a)):
            self._chips[end.rank].connect(end, peer, self._epoch)
