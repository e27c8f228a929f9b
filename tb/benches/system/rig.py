"""What the system cases share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from msgengine.hw.abi.status import Status
from msgengine.sw.cluster import Cluster
from msgengine.sw.driver import Buffer, DeviceError, Stream
from msgengine.sw.elements import Array
from msgengine.tb.simulators.cocotb_client import CocotbSimulation
from msgengine.tb.testkit import HostRun


def start(run: HostRun, ranks: int, *, engines: int | None = None, stall: float = 0) -> Cluster:
    cluster = Cluster(ranks, run.sim, engines=engines, seed=run.random.getrandbits(32))
    simulation = cluster.driver.simulation
    assert isinstance(simulation, CocotbSimulation)
    simulation.configure(stall=stall)
    return cluster


def random_arrays(run: HostRun, ranks: int, count: int, dtype: Any = np.float32) -> list[Array]:
    """Floats whose sum depends on its order, or integers whose sum wraps."""
    rng = np.random.default_rng(run.random.getrandbits(64))
    if np.issubdtype(dtype, np.integer):
        limits = np.iinfo(dtype)
        return list(rng.integers(limits.min, limits.max, (ranks, count), dtype, endpoint=True))
    scales = 2.0 ** rng.integers(-6, 4, (ranks, count))  # no sum overflows, even in 8 bits
    return list((rng.standard_normal((ranks, count)) * scales).astype(dtype))


def ring_sum(arrays: Sequence[Array]) -> Array:
    """Part p starts at rank p and goes round, rounded to the element type at each hop."""
    ranks = len(arrays)
    parts = [np.array_split(array, ranks) for array in arrays]
    totals = [parts[part][part] for part in range(ranks)]
    for hop in range(1, ranks):
        totals = [total + parts[(part + hop) % ranks][part] for part, total in enumerate(totals)]
    return np.concatenate(totals)


def assert_all_equal(outputs: Sequence[Array], expected: Array) -> None:
    """Bit for bit, on every rank."""
    bits = f"u{expected.itemsize}"
    for rank, output in enumerate(outputs):
        wrong = np.flatnonzero(output.view(bits) != expected.view(bits))
        assert not wrong.size, (
            f"rank {rank}: {wrong.size} {expected.dtype} elements are wrong; element {wrong[0]} is "
            f"{output[wrong[0]]}, not {expected[wrong[0]]}"
        )


def filled(cluster: Cluster, rank: int, data: Array | bytes, memory: str = "hbm") -> Buffer:
    size = data.nbytes if isinstance(data, np.ndarray) else len(data)
    buffer = cluster.driver.allocate(rank, size, memory=memory)
    buffer.write(data)
    return buffer


def contents(buffer: Buffer) -> bytes:
    return buffer.read().tobytes()


def failure_of(stream: Stream) -> DeviceError:
    """Wait for work that must fail."""
    try:
        stream.wait()
    except DeviceError as error:
        return error
    raise AssertionError("the work succeeded")


def statuses(error: DeviceError) -> dict[int, tuple[Status, int]]:
    """Each rank's status and WQE index, after one submission."""
    return {record.rank: (record.status, record.wqe_index) for record in error.records}


class AllReduce:
    """One collective with buffers of its own, bound to a stream and not yet queued."""

    def __init__(self, run: HostRun, cluster: Cluster, stream: Stream, count: int) -> None:
        self._arrays = random_arrays(run, cluster.ranks, count)
        inputs = [filled(cluster, rank, array) for rank, array in enumerate(self._arrays)]
        self.outputs = [cluster.driver.allocate(each.rank, each.size) for each in inputs]
        program = cluster.compile("all_reduce", count, np.float32, algorithm="ring")
        self.work = stream.bind(program, inputs, self.outputs)

    def check(self) -> None:
        outputs = [buffer.read(np.float32) for buffer in self.outputs]
        assert_all_equal(outputs, ring_sum(self._arrays))
