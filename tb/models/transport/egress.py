"""Shares a NIC's outgoing link between its QPs."""

from collections.abc import Callable

from msgengine.tb.models.transport.wire import Packet, Port

Turn = Callable[[], float | None]
"""Starts one packet and returns its cycles on the link, or returns None if it has none to start."""


class Egress:
    """Gives turns in rotation at the line rate, so that data never queues ahead of a reply."""

    def __init__(self, port: Port) -> None:
        self._port = port
        self._timeline = port.timeline
        self._turns: dict[Turn, None] = {}  # an ordered set
        self._next_slot = 0.0
        self._running = False

    def join(self, turn: Turn) -> None:
        """Call `turn` once in each rotation, until it has no packet."""
        self._turns.setdefault(turn)
        if not self._running:
            self._running = True
            self._port.at(max(self._timeline.now, self._next_slot), self._rotate)

    def reply(self, packet: Packet) -> None:
        port, now = self._port, self._timeline.now
        self._next_slot = max(self._next_slot, now) + port.reply_cycles
        port.at(now + port.pipeline, port.send, packet)

    def _rotate(self) -> None:
        turns, now = self._turns, self._timeline.now
        while turns and self._next_slot <= now:
            turn = next(iter(turns))
            del turns[turn]
            if (cycles := turn()) is not None:
                self._next_slot = now + cycles
                turns[turn] = None
        self._running = bool(turns)
        if turns:
            self._timeline.at(self._next_slot, self._port.number, self._rotate)
