"""Work that is bound once, and replayed with new data."""

import random
from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from msgengine.hw.abi.core import Routine
from msgengine.sw.algorithms import find_algorithms
from msgengine.sw.cluster import Cluster
from msgengine.sw.compiler import Program
from msgengine.sw.driver import Buffer, Stream, Work
from msgengine.sw.elements import NUMPY_TYPES, Array
from msgengine.sw.errors import UsageError
from msgengine.sw.execution import allocate_buffers
from msgengine.sw.names import counted
from msgengine.sw.random_data import random_inputs
from msgengine.sw.schedule import Space
from msgengine.sw.schedule.collective import COLLECTIVES
from msgengine.sw.schedule.evaluate import Expected
from msgengine.sw.wqe import Subgraph

_WATCHDOG_LOG2 = 21  # longer than all retries on a small topology; a WAIT polls until then
_CAPACITY_OF_TWO_LANES = 10_000
_ECHOED = (3, 5, 7, 1 << 63)
_FLAG_BYTES = 8 * (2 + len(_ECHOED))


class Workload(ABC):
    kind: ClassVar[str]
    polls: ClassVar[bool] = False
    """It has WAITs, which keep an engine awake until the watchdog, so that must be short."""
    name: str
    work: Work
    times = 1
    """How often a run queues it."""

    def __init__(self, cluster: Cluster, stream: Stream, rng: random.Random) -> None:
        self._expected: list[tuple[Buffer, int, bytes]] = []

    @abstractmethod
    def refill(self, seed: int) -> None:
        """Write new inputs, and work out with numpy what memory must hold afterwards."""

    def first_wrong(self) -> str | None:
        for buffer, offset, wanted in self._expected:
            if buffer.read(count=len(wanted), offset=offset).tobytes() != wanted:
                return f"{buffer} differs from numpy's result"
        return None


class RandomCollective(Workload):
    kind = "a collective"
    reduces: ClassVar[bool] = False

    def __init__(self, cluster: Cluster, stream: Stream, rng: random.Random) -> None:
        super().__init__(cluster, stream, rng)
        self._program = program = _random_program(cluster, rng, self.reduces)
        in_place = program.schedule.in_place
        self.name = f"{program} of {program.count} {NUMPY_TYPES[program.dtype].name}"
        self.times = 1 if in_place else rng.choice([1, 1, 1, 2, 3])
        self.name += " in place" if in_place else f", queued {counted(self.times, 'time')}"
        self._inputs, outputs = allocate_buffers(cluster.driver, program)
        self._outputs = outputs or self._inputs
        self.work = stream.bind(program, self._inputs, outputs)

    def refill(self, seed: int) -> None:
        program, self._expected = self._program, []
        arrays = [each[:] for each in random_inputs(program, seed)]
        for rank, buffer in enumerate(self._inputs):
            start = program.span(rank, Space.INPUT).start
            buffer.write(arrays[rank], start)
            if not program.schedule.in_place:
                self._expected.append((buffer, start, arrays[rank].tobytes()))
        expected = Expected(program.layout, arrays, program.op)
        for rank, buffer in enumerate(self._outputs):
            wanted = b"".join(chunk.tobytes() for chunk in expected.chunks(rank))
            self._expected.append((buffer, program.span(rank, Space.OUTPUT).start, wanted))


class RandomReduction(RandomCollective):
    reduces = True


def _random_program(cluster: Cluster, rng: random.Random, reduces: bool) -> Program:
    collective = rng.choice([each for each in COLLECTIVES.values() if each.reduces or not reduces])
    algorithm = rng.choice(list(find_algorithms(collective, "auto")))
    most, ranks = int(2 ** rng.uniform(3, 13)), range(cluster.ranks)
    counts = [[rng.randrange(most) for _ in ranks] for _ in ranks]
    try:
        return cluster.compile(
            collective.name,
            counts if collective.ragged else most * (collective.name != "barrier"),
            rng.choice(["float32", "bfloat16", "int32", "uint8"]),
            op=rng.choice(["sum", "sum", "max"]),
            root=rng.choice(ranks) * collective.rooted,
            algorithm=algorithm,
            in_place=rng.random() < 0.25,
        )
    except UsageError:  # the algorithm does not take this topology
        return _random_program(cluster, rng, reduces)


class Signals(Workload):
    """What collectives do not use: WRITE, WRITE_IMM, SET, WAIT and CALL, in a ring of ranks.

    Each rank adds the three blocks that the rank before it writes, in two subgraphs.
    """

    kind, polls = "signals", True

    def __init__(self, cluster: Cluster, stream: Stream, rng: random.Random) -> None:
        super().__init__(cluster, stream, rng)
        self._count = count = int(2 ** rng.uniform(1, 11))
        self.name, size, ranks = f"signals of {count} int32", 4 * count, range(cluster.ranks)
        self._sources, self._targets, self._sums, self._flags = (
            [cluster.driver.allocate(rank, length) for rank in ranks]
            for length in (3 * size + 8, 3 * size, size, _FLAG_BYTES)
        )
        graphs = {rank: [Subgraph(), Subgraph()] for rank in ranks}
        for rank in ranks:
            peer = (rank + 1) % len(ranks)
            source, target, flags = self._sources[rank], self._targets[peer], self._flags[peer]
            nic = rng.choice(cluster.topology.nics_between(rank, peer))
            qp, far_qp = stream.connect(rank, peer, nic=nic, channel=rank)
            sender, (other, adder) = graphs[rank][0], graphs[peer]
            blocks = [
                (qp, source.addr + at, size, source.key, target.addr + at, target.key)
                for at in range(0, 3 * size, size)
            ]
            sender.write(*blocks[0])
            sender.write(qp, source.addr + 3 * size, 8, source.key, flags.addr, flags.key)
            sender.write_imm(*blocks[1])
            sender.write_imm(*blocks[2])
            other.set(flags.addr + 8, 1, add=True)
            other.call(Routine.ECHO, flags.addr + 16, *_ECHOED)

            # The RECVs come late, so the sender is often parked.
            adder.wait(flags.addr, "==", 1, subtract=True)
            for _ in range(2):
                adder.recv(far_qp, target.addr, 0, target.key)
            sources = target.addr, target.addr + size
            total = self._sums[peer].addr
            adder.reduce(total, *sources, count, "int32", sources=3, stride=size, rx_sync=True)
            adder.set(flags.addr + 8, 1, add=True)
        self.work = stream.load(graphs, watchdog_log2=_WATCHDOG_LOG2)

    def refill(self, seed: int) -> None:
        shape = len(self._sources), 3, self._count
        blocks: Array = np.random.default_rng(seed).integers(-(2**31), 2**31, shape, np.int32)
        self._expected = []
        for rank, source in enumerate(self._sources):
            source.write(blocks[rank].tobytes() + (1).to_bytes(8, "little"))
            self._flags[rank].write(bytes(_FLAG_BYTES))
            self._expected += [
                (self._sums[rank], 0, blocks[rank - 1].sum(0, np.int32).tobytes()),
                (self._flags[rank], 0, np.array([0, 2, *_ECHOED], np.uint64).tobytes()),
            ]


class DeviceCounts(Workload):
    """An AllToAllv whose counts change with each run, so that the cores patch its WQEs anew."""

    kind, polls = "counts on the device", True

    def __init__(self, cluster: Cluster, stream: Stream, rng: random.Random) -> None:
        super().__init__(cluster, stream, rng)
        self._most = int(2 ** rng.uniform(1, 10))
        capacity = rng.choice([cluster.ranks * self._most, _CAPACITY_OF_TWO_LANES])
        program = cluster.compile_device_all_to_all_v(capacity, capacity, np.int32)
        self.name = f"{program}, of up to {self._most} int32 in {counted(program.lanes, 'lane')}"
        self.times = rng.choice([1, 1, 2])
        self._buffers = [
            [cluster.driver.allocate(n, program.size(n, name)) for n in range(cluster.ranks)]
            for name in ("input", "output", "send_counts", "recv_counts")
        ]
        self.work = stream.bind_device_all_to_all_v(
            program, *self._buffers, watchdog_log2=_WATCHDOG_LOG2
        )

    def refill(self, seed: int) -> None:
        rng, ranks = np.random.default_rng(seed), len(self._buffers[0])
        counts = rng.integers(0, self._most, (ranks, ranks), np.int64, endpoint=True)
        blocks = [[rng.bytes(4 * count) for count in row] for row in counts.tolist()]
        self._expected = []
        for rank, (source, target, sent, received) in enumerate(zip(*self._buffers, strict=True)):
            source.write(b"".join(blocks[rank]))
            target.write(bytes(target.size))
            sent.write(counts[rank])
            wanted = b"".join(row[rank] for row in blocks).ljust(target.size, b"\0")
            self._expected += [(target, 0, wanted), (received, 0, counts[:, rank].tobytes())]
