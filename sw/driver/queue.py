"""What is under way on one stream, over all ranks."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from msgengine.sw.device import Simulation
from msgengine.sw.driver import health
from msgengine.sw.driver.chip import Chip
from msgengine.sw.driver.records import Record
from msgengine.sw.driver.ring import Ring
from msgengine.sw.driver.work import Image, Work
from msgengine.sw.errors import ToolError


@dataclass(frozen=True)
class _Submission:
    number: int
    work: Work
    sequences: dict[int, int]


@dataclass
class Batch:
    """What has happened since the queue was last drained."""

    records: list[Record]
    submissions: int = 0
    first_cycle: int | None = None
    stuck: bool = False
    images: list[Image] = field(default_factory=list)
    """The packet of each record."""


class Queue:
    """Keeps every rank's packets in the same order, and waits for room when the rings are full."""

    def __init__(
        self,
        simulation: Simulation,
        chips: Sequence[Chip],
        stream: int,
        contexts: range,
        slots: int,
        first_sequence: int,
    ) -> None:
        self.placements = [
            (engine, context)
            for context in contexts
            for engine in range(simulation.topology.engines)
        ]
        self.rings = [Ring(chip, stream, contexts, slots, first_sequence) for chip in chips]
        self._simulation = simulation
        self._chips = chips
        self._stream = stream
        self.slots = slots
        self._pending: deque[_Submission] = deque()
        self._batch = Batch([])

    @property
    def idle(self) -> bool:
        return not self._pending

    def append(self, work: Work) -> None:
        for packet in work._packets():
            self._append_packet(packet)
        self._batch.submissions += 1

    def _append_packet(self, work: Work) -> None:
        if len(self._pending) == self.slots:
            self._retire(1)
        sequences = {
            rank: self.rings[rank].append(image.addr, image.subgraphs)
            for rank, image in work._images.items()
        }
        work._count_use(+1)
        self._pending.append(_Submission(self._batch.submissions, work, sequences))

    def announce(self, ranks: Iterable[int]) -> None:
        for rank in ranks:
            if self.rings[rank].announce() and self._batch.first_cycle is None:
                self._batch.first_cycle = self._simulation.now

    def drain(self) -> Batch:
        self._retire(len(self._pending))
        batch, self._batch = self._batch, Batch([])
        return batch

    def _retire(self, count: int) -> None:
        """Wait for the oldest `count` submissions, and only then read their records."""
        self.announce(range(len(self.rings)))
        awaited = {
            (rank, self._stream): sequence
            for submission in list(self._pending)[:count]
            for rank, sequence in submission.sequences.items()
        }
        if not self._wait(awaited):
            self._batch.stuck = True
            for chip in self._chips:
                chip.abort(self.placements)
            if not self._wait(awaited):
                raise ToolError(f"stream {self._stream} hangs, and does not answer an abort")
        now = self._simulation.now
        for _ in range(count):
            submission = self._pending.popleft()
            submission.work._count_use(-1)
            for rank, sequence in submission.sequences.items():
                record = self.rings[rank].read_record(sequence, submission.number, now)
                image = submission.work._images[rank]
                self._batch.records.append(record)
                self._batch.images.append(image)
                if image.chip.on_retired:
                    image.chip.on_retired(record, image)

    def _wait(self, awaited: dict[tuple[int, int], int]) -> bool:
        """False if they hang. Packets that a reset has lost are not waited for."""

        def remaining() -> dict[tuple[int, int], int]:
            return {key: number for key, number in awaited.items() if not self.rings[key[0]].lost}

        while (packets := remaining()) and not self._simulation.wait(packets):
            health.examine(self._chips)
            if remaining() == packets:
                return False
        return True
