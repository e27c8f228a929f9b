"""Protocol monitors. They drive nothing, and fail the case in the cycle that a rule is broken."""

from collections import defaultdict, deque
from collections.abc import Callable

from msgengine.tb.testkit.channel import Channel
from msgengine.tb.testkit.run import Run

_PAGE_BYTES = 4096
_INCR = 1


class ChannelMonitor:
    """Valid and ready are never X, and an offer stays, unchanged, until it is taken.

    `on_transfer` is called with the channel in each cycle that a beat is taken.
    """

    def __init__(
        self, run: Run, name: str, on_transfer: Callable[[Channel], None] | None = None
    ) -> None:
        self.transfers = 0
        self._channel = Channel(run, name)
        self._on_transfer = on_transfer
        self._stalled: dict[str, str] | None = None
        run.each_cycle(self._step)

    def _step(self) -> None:
        channel = self._channel
        valid, ready = channel.is_valid(), channel.is_ready()
        if self._stalled is not None:
            assert valid, f"{channel.name}: valid fell before the beat was taken"
            changed = [
                field for field, bits in channel.bits().items() if bits != self._stalled[field]
            ]
            assert not changed, f"{channel.name}: {', '.join(changed)} changed during a stall"
        if valid and ready:
            self._stalled = None
            self.transfers += 1
            if self._on_transfer:
                self._on_transfer(channel)
        elif valid and self._stalled is None:
            self._stalled = channel.bits()


class AxiMonitor:
    """Checks the AXI4 or AXI4-Lite port whose signals start with `prefix`, such as "m_axi".

    Beyond each channel's handshake: no burst crosses 4 KB, `wlast` and `rlast` end each burst,
    a response follows its request, and no burst is unfinished when the case ends.
    """

    def __init__(self, run: Run, prefix: str) -> None:
        self._prefix = prefix
        self._reads: defaultdict[int, deque[int]] = defaultdict(deque)  # by ID: beats to come
        self._writes: deque[tuple[int, int]] = deque()  # ID and beats of bursts that await data
        self._lasts: deque[bool] = deque()  # wlast of beats that await their address
        self._beats_written = 0  # of the oldest burst in _writes
        self._responses: defaultdict[int, int] = defaultdict(int)  # by ID: responses owed
        # Responses come first here, since one may not share a cycle with its request.
        handlers = {"r": self._r, "b": self._b, "ar": self._ar, "aw": self._aw, "w": self._w}
        self.channels = {
            name: ChannelMonitor(run, f"{prefix}_{name}", handler)
            for name, handler in handlers.items()
            if f"{prefix}_{name}valid" in run.ports
        }
        if not self.channels:
            raise ValueError(f"the design has no AXI port called {prefix}")
        run.at_end(self._check_finished)

    @property
    def idle(self) -> bool:
        """Whether every burst has finished."""
        owed = any(self._reads.values()) or any(self._responses.values())
        return not (owed or self._writes or self._lasts)

    def _ar(self, channel: Channel) -> None:
        self._reads[_optional(channel, "id", 0)].append(_burst_beats(channel))

    def _r(self, channel: Channel) -> None:
        bursts = self._reads[_optional(channel, "id", 0)]
        assert bursts, f"{channel.name}: data that no read asked for"
        bursts[0] -= 1
        last = bursts[0] == 0
        assert _optional(channel, "last", last) == last, f"{channel.name}: rlast is misplaced"
        if last:
            bursts.popleft()

    def _aw(self, channel: Channel) -> None:
        self._writes.append((_optional(channel, "id", 0), _burst_beats(channel)))
        self._pair_writes()

    def _w(self, channel: Channel) -> None:
        self._lasts.append(bool(_optional(channel, "last", 1)))
        self._pair_writes()

    def _pair_writes(self) -> None:
        while self._writes and self._lasts:
            identifier, beats = self._writes[0]
            self._beats_written += 1
            last = self._beats_written == beats
            assert self._lasts.popleft() == last, (
                f"{self._prefix}_w: wlast is wrong on beat {self._beats_written} of {beats}"
            )
            if last:
                self._writes.popleft()
                self._beats_written = 0
                self._responses[identifier] += 1

    def _b(self, channel: Channel) -> None:
        identifier = _optional(channel, "id", 0)
        assert self._responses[identifier], f"{channel.name}: a response before its write ended"
        self._responses[identifier] -= 1

    def _check_finished(self) -> None:
        assert self.idle, f"{self._prefix}: a burst is unfinished at the end of the case"


def _optional(channel: Channel, field: str, default: int) -> int:
    return channel.read(field) if field in channel.fields else default


def _burst_beats(channel: Channel) -> int:
    """The length of the burst on an address channel, which must keep to one page."""
    address, beats = channel.read("addr"), _optional(channel, "len", 0) + 1
    size = 1 << _optional(channel, "size", 0)
    if _optional(channel, "burst", _INCR) == _INCR:
        end = address % _PAGE_BYTES // size * size + beats * size
        assert end <= _PAGE_BYTES, f"{channel.name}: {beats} beats from {address:#x} cross 4 KB"
    return beats
