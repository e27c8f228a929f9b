"""Python's end of each channel of an instance in the harness."""

from collections import deque
from collections.abc import Callable, Iterator

from msgengine.tb.models.axi_slave import Beat, ProtocolError
from msgengine.tb.simulators.pinout import Channel

Pauses = Iterator[bool] | None
"""Says when to hold back. It is asked only when a beat waits, so sleep cannot change its course."""


class Feed:
    """Offers queued beats to an input channel, one a cycle."""

    def __init__(self, channel: Channel, drive: Callable[[int], None]) -> None:
        self.mask = 1 << channel.bit
        self.queue: deque[int] = deque()
        self._offsets = channel.offsets
        self._drive = drive
        self.pauses: Pauses = None
        self.on_taken: Callable[[], None] | None = None
        self._offering = False
        drive(0)

    def push(self, beat: Beat) -> None:
        offsets, word = self._offsets, 0
        for field, value in beat.items():
            word |= value << offsets[field]
        self.queue.append(word)

    def step(self, ready: int) -> bool:
        """Return valid for the coming edge. The queue must not be empty."""
        if not self._offering:
            if self.pauses and next(self.pauses):
                return False
            self._drive(self.queue[0])
        self._offering = not ready
        if ready:
            self.queue.popleft()
            if self.on_taken:
                self.on_taken()
        return True


class Drain:
    """Takes the beats of an output channel, and checks that an offer stays until it is taken."""

    on_beat: Callable[[Beat], None]

    def __init__(self, name: str, channel: Channel, read: Callable[[], str]) -> None:
        self.mask = 1 << channel.bit
        self._name = name
        self._fields = [
            (field, offset, (1 << channel.widths[field]) - 1)
            for field, offset in channel.offsets.items()
        ]
        self._read = read
        self.pauses: Pauses = None
        self._refused: str | None = None

    def step(self, valid: int) -> bool:
        """Return ready for the coming edge. Call it if valid is high, or if it last refused."""
        if not valid:
            raise ProtocolError(f"{self._name}: valid fell before the beat was taken")
        bits = self._read()
        if self._refused is not None and bits != self._refused:
            raise ProtocolError(f"{self._name}: the payload changed before it was taken")
        if self.pauses and next(self.pauses):
            self._refused = bits
            return False
        self._refused = None
        try:
            word = int(bits, 2)
        except ValueError:
            raise ProtocolError(f"{self._name}: unknown bits in {self._unknown(bits)}") from None
        self.on_beat({field: word >> offset & mask for field, offset, mask in self._fields})
        return True

    def _unknown(self, bits: str) -> str:
        word = int("".join("0" if bit in "01" else "1" for bit in bits), 2)
        return ", ".join(field for field, offset, mask in self._fields if word >> offset & mask)
