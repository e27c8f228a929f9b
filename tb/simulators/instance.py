"""One top in the harness: its handshakes, and when it gets a clock."""

import random
from collections.abc import Callable
from typing import Any

from msgengine.hw.abi.format import NEVER
from msgengine.tb.models.axi_slave import Beat, ProtocolError
from msgengine.tb.simulators import pins
from msgengine.tb.simulators.channels import Drain, Feed
from msgengine.tb.simulators.options import Options
from msgengine.tb.simulators.pinout import BUSY_BIT, ENABLE_BIT, RESET_BIT, Pinout
from msgengine.tb.testkit.stalls import pauses

_ENABLE, _RESET, _BUSY = 1 << ENABLE_BIT, 1 << RESET_BIT, 1 << BUSY_BIT


class Instance:
    """`step` prepares one clock edge, and must be called whenever the cycle reaches `due`.

    No output of a top depends combinationally on an input. So the outputs that the last edge left
    already say which beats the next edge will move, and one visit a cycle is enough.
    """

    def __init__(self, name: str, port: Callable[[str], Any], pinout: Pinout) -> None:
        self.name = name
        self.pinout = pinout
        self.due = 0
        self._port = port
        self._always = 0
        self._stall = self._least_stall = 0.0
        self._feeds: dict[str, Feed] = {}
        self._drains: dict[str, Drain] = {}
        for channel in pinout.channels:
            label, wires = f"{name} {channel.name}", port(channel.name)
            if channel.is_input:
                self._feeds[channel.name] = Feed(channel, pins.writer(wires))
            else:
                self._drains[channel.name] = Drain(label, channel, pins.reader(wires))
        self._drain_of = {drain.mask: drain for drain in self._drains.values()}
        self._drain_mask = sum(self._drain_of)
        self._feeding: list[Feed] = []  # those with a beat
        self._refused = 0  # drains that held back at the last edge
        self._valids = 0  # feeds that offered at the last edge
        self._control = 0
        self._drive_control = pins.writer(port("control"))
        self._read_status = pins.reader(port("status"))
        self._readers = {output: pins.reader(port(output)) for output in pinout.outputs}

    def configure(self, options: Options, seed: int) -> None:
        self._always = 0 if options.sleep else _ENABLE
        self.due = 0
        self._stall = options.stall
        self.hold_back(self._least_stall, seed)

    def hold_back(self, share: float, seed: int) -> None:
        """Stall on at least this share of the chances, whatever the options say."""
        self._least_stall, stall = share, max(share, self._stall)
        ends: dict[str, Feed | Drain] = {**self._feeds, **self._drains}
        for channel, end in ends.items():
            rng = random.Random(f"{seed}/{self.name}/{channel}")
            end.pauses = pauses(rng, stall) if stall else None

    def reset(self, **straps: int) -> None:
        """Hold the top in reset until the first `step`."""
        for strap, value in straps.items():
            pins.writer(self._port(strap))(value)
        self._control = _ENABLE | _RESET
        self._drive_control(self._control)

    def send(self, channel: str, beat: Beat) -> None:
        """Queue a beat for an input channel. Fields left out are zero."""
        feed = self._feeds[channel]
        if not feed.queue:
            self._feeding.append(feed)
        feed.push(beat)
        self.due = 0

    def listen(self, channel: str, on_beat: Callable[[Beat], None]) -> None:
        """Every output channel needs a listener, which must not `send` at once."""
        self._drains[channel].on_beat = on_beat

    def watch_inputs(self, on_taken: Callable[[], None], *, but: str) -> None:
        """Be told of each beat that the top takes, on all input channels but one."""
        for channel, feed in self._feeds.items():
            feed.on_taken = None if channel == but else on_taken

    def read(self, output: str) -> int:
        """An output that belongs to no channel."""
        bits = self._readers[output]()
        try:
            return int(bits, 2)
        except ValueError:
            raise ProtocolError(f"{self.name}: {output} has unknown bits: {bits}") from None

    def step(self, cycle: int) -> None:
        bits = self._read_status()
        try:
            status = int(bits, 2)
        except ValueError:
            raise ProtocolError(f"{self.name}: unknown bits in {self._unknown(bits)}") from None
        offers = status & self._drain_mask | self._refused
        # The edge after the last offer lowers its valid, for the sake of waveforms.
        needed = status & _BUSY or self._feeding or self._valids
        if offers:
            self._take(offers, status)
        self._valids = self._offer(status) if self._feeding else 0
        self.due = 0 if needed else self._next_wake(cycle)
        enable = self._always if self.due else _ENABLE
        control = enable | self._valids | self._drain_mask & ~self._refused
        if control != self._control:
            self._control = control
            self._drive_control(control)

    def _take(self, offers: int, status: int) -> None:
        self._refused = 0
        while offers:
            mask = offers & -offers
            offers ^= mask
            if not self._drain_of[mask].step(status & mask):
                self._refused |= mask
        if not status & _BUSY:
            raise ProtocolError(f"{self.name}: a valid output is high, but busy is low")

    def _offer(self, status: int) -> int:
        valids = 0
        for feed in self._feeding:
            if feed.step(status & feed.mask):
                valids |= feed.mask
        self._feeding = [feed for feed in self._feeding if feed.queue]
        return valids

    def _next_wake(self, cycle: int) -> int:
        wake_at = self.read("wake_at")
        if wake_at == cycle:
            return 0
        return wake_at if wake_at > cycle else NEVER

    def _unknown(self, status: str) -> str:
        names = {BUSY_BIT: "busy"} | {
            channel.bit: channel.prefix + ("ready" if channel.is_input else "valid")
            for channel in self.pinout.channels
        }
        return ", ".join(name for bit, name in names.items() if status[-1 - bit] not in "01")
