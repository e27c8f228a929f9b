"""The two ends of a valid/ready channel, with random stalls. A beat maps field name to value."""

from collections import deque
from collections.abc import Callable

from msgengine.tb.testkit.channel import Channel
from msgengine.tb.testkit.monitors import ChannelMonitor
from msgengine.tb.testkit.run import Run
from msgengine.tb.testkit.stalls import pauses

Beat = dict[str, int]


class _End:
    """`stall` is the share of cycles on which this end holds back; it may change at any time."""

    def __init__(self, run: Run, name: str, stall: float) -> None:
        self.stall = stall
        self.cycles: list[int] = []  # when each beat was taken
        self._run = run
        self._channel = Channel(run, name)
        self._random = run.fork_random()
        self._pattern_stall, self._pattern = stall, pauses(self._random, stall)

    def _pausing(self) -> bool:
        if self.stall != self._pattern_stall:
            self._pattern_stall, self._pattern = self.stall, pauses(self._random, self.stall)
        return self.stall > 0 and next(self._pattern)


class Source(_End):
    """Drives an input channel. The case fails if it ends with a beat not taken.

    With `reorder_by` set to a field, such as an AXI `id`, waiting beats keep their order only
    where that field is the same.
    """

    def __init__(self, run: Run, name: str, *, stall: float = 0) -> None:
        super().__init__(run, name, stall)
        self.queue: deque[Beat] = deque()  # not yet taken, oldest first
        self.reorder_by: str | None = None
        self._offering = False
        self._driven: Beat = dict.fromkeys(self._channel.fields, 0)
        run.each_cycle(self._step)
        run.at_end(self._check_empty)

    def send(self, **fields: int) -> None:
        """Queue a beat. Fields left out are zero."""
        if unknown := fields.keys() - self._driven.keys():
            raise ValueError(f"{self._channel.name} has {[*self._driven]}, not {sorted(unknown)}")
        self.queue.append(fields)

    async def drain(self) -> None:
        """Wait until every queued beat has been taken."""
        await self._run.until(lambda: not self.queue)

    def _step(self) -> None:
        if self._offering:
            if not self._channel.is_ready():
                return
            self.queue.popleft()
            self.cycles.append(self._run.cycle)
        offering = bool(self.queue) and not self._pausing()
        if offering:
            if self.reorder_by:
                self._promote(self.reorder_by)
            self._drive(self.queue[0])
        if offering != self._offering:
            self._channel.valid.value = int(offering)
            self._offering = offering

    def _promote(self, field: str) -> None:
        oldest: dict[int, int] = {}
        for place, beat in enumerate(self.queue):
            oldest.setdefault(beat[field], place)
        place = self._random.choice(list(oldest.values()))
        beat = self.queue[place]
        del self.queue[place]
        self.queue.appendleft(beat)

    def _drive(self, beat: Beat) -> None:
        for field, port in self._channel.fields.items():
            value = int(beat.get(field, 0))
            if value != self._driven[field]:
                port.value = self._driven[field] = value

    def _check_empty(self) -> None:
        assert not self.queue, f"{self._channel.name}: {len(self.queue)} beats were never taken"


class Sink(_End):
    """Takes an output channel's beats, and checks its protocol.

    Beats go to `on_beat` if given. Otherwise they are queued, and the case fails if it ends with
    one unread.
    """

    def __init__(
        self,
        run: Run,
        name: str,
        *,
        stall: float = 0,
        on_beat: Callable[[Beat], None] | None = None,
    ) -> None:
        super().__init__(run, name, stall)
        self.queue: deque[Beat] = deque()  # taken and not yet read, oldest first
        self._deliver = on_beat or self.queue.append
        self._ready = stall == 0
        self._channel.drive_ready(self._ready)
        ChannelMonitor(run, name, self._take)
        if self._channel.can_stall:
            run.each_cycle(self._step)
        run.at_end(self._check_empty)

    async def receive(self) -> Beat:
        """The next beat."""
        return (await self.collect(1))[0]

    async def collect(self, count: int) -> list[Beat]:
        """The next `count` beats."""
        await self._run.until(lambda: len(self.queue) >= count)
        return [self.queue.popleft() for _ in range(count)]

    def _take(self, channel: Channel) -> None:
        self.cycles.append(self._run.cycle)
        self._deliver({field: channel.read(field) for field in channel.fields})

    def _step(self) -> None:
        ready = not self._pausing()
        if ready != self._ready:
            self._channel.drive_ready(ready)
            self._ready = ready

    def _check_empty(self) -> None:
        assert not self.queue, f"{self._channel.name}: an unexpected beat: {self.queue[0]}"
