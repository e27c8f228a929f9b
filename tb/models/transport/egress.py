"""Shares a NIC's outgoing link between its QPs."""

from collections.abc import Callable

from msgengine.tb.models.transport.wire import Packet, Port

Turn = Callable[[], int | None]
"""Starts one packet and returns its payload size, or returns None if it has none to start."""


class Egress:
    """Gives turns in rotation at the line rate, so that data never queues ahead of a reply."""

    def __init__(self, port: Port) -> None:
        self._port = port
        self._turns: dict[Turn, None] = {}  # an ordered set
        self._next_slot = 0.0
        self._running = False

    def join(self, turn: Turn) -> None:
        """Call `turn` once in each rotation, until it has no packet."""
        self._turns.setdefault(turn)
        if not self._running:
            self._running = True
            self._port.at(max(self._port.now, self._next_slot), self._rotate)

    def reply(self, packet: Packet) -> None:
        self._take_slot(None)
        self._port.at(self._port.now + self._port.pipeline, self._port.send, packet)

    def _rotate(self) -> None:
        while self._turns and self._next_slot <= self._port.now:
            turn = next(iter(self._turns))
            del self._turns[turn]
            if (payload_bytes := turn()) is not None:
                self._take_slot(payload_bytes)
                self._turns.setdefault(turn)
        self._running = bool(self._turns)
        if self._running:
            self._port.at(self._next_slot, self._rotate)

    def _take_slot(self, payload_bytes: int | None) -> None:
        self._next_slot = max(self._next_slot, self._port.now) + self._port.duration(payload_bytes)
