"""An AllToAllv whose counts only the device sees, on the reference and on the RTL."""

from dataclasses import replace

import numpy as np
import pytest

from msgengine import Cluster, DeviceError, Status, Subgraph, UsageError
from msgengine.sw.topology import Topology

WIDTH, SEND, RECV, GUARD = 37, 600, 700, 256
MATRICES = [
    [[5, 0, 595], [1, 2, 3], [0, 300, 102]],
    [[0, 0, 0], [7, 0, 0], [0, 0, 1]],
    [[200, 1, 0], [250, 0, 349], [250, 13, 31]],
]
SMALL = replace(Topology.small(3), engines=2)


class Exchange:
    """PEs write the counts and the items, release the work and read what came."""

    def __init__(self, cluster, group=None, width=WIDTH):
        self.driver, self.stream = cluster.driver, cluster.driver.stream()
        self.group, self.width = group or cluster, width
        self.program = self.group.compile_device_all_to_all_v(SEND, RECV, np.int32, width=width)
        self.trigger, self.guards = self.stream.trigger(), []
        names = ("input", "output", "send_counts", "recv_counts")
        self.buffers = [[self._allocate(r, name) for r in self.group.members] for name in names]
        self.work = self.stream.bind_device_all_to_all_v(
            self.program, *self.buffers, trigger=self.trigger
        )

    def _allocate(self, rank, name):
        """Across a multiple of 4 GiB, so that addresses carry, and with a guard after it."""
        size = self.program.size(0, name)
        addr = (len(self.guards) // self.group.ranks + 1 << 32) - size // 8 * 4
        self.guards.append(self.driver.allocate(rank, GUARD, addr=addr + size))
        return self.driver.allocate(rank, size, addr=addr)

    def items(self, turn, position):
        random = np.random.default_rng([turn, position])
        return random.integers(1, 2**31, (SEND, self.width), np.int32)

    def launch(self, matrices):
        self.stream.enqueue(*[self.work] * len(matrices))
        programs = [self.driver.pe_program(rank) for rank in self.group.members]
        for position, program in enumerate(programs):
            source, target, sent, received = (listed[position] for listed in self.buffers)
            for turn, matrix in enumerate(matrices):
                program.compute(700 * ((position + turn) % 3))
                program.store(source, self.items(turn, position))
                program.store(target, bytes(target.size))
                program.store(sent, np.int64(matrix[position]))
                program.release(self.trigger)
                program.wait_done(self.trigger)
                program.load(received, np.int64)
                program.load(target, np.int32)
        launch = self.driver.launch(*programs)
        self.stream.start()
        return launch

    def assert_right(self, matrices=MATRICES):
        before = self.driver.simulation.traffic().host_accesses_during_run
        results = self.launch(matrices).wait()
        self.stream.wait()
        assert self.driver.simulation.traffic().host_accesses_during_run == before
        for target, result in enumerate(results):
            loaded = iter(result.loaded.values())
            for turn, matrix in enumerate(matrices):
                blocks = [
                    np.split(self.items(turn, source), np.cumsum(row))[target]
                    for source, row in enumerate(matrix)
                ]
                expected = np.concatenate([*blocks, np.zeros((RECV, self.width), np.int32)])
                assert next(loaded).tolist() == [row[target] for row in matrix]
                np.testing.assert_array_equal(next(loaded), expected[:RECV].ravel())
        assert not any(guard.read().any() for guard in self.guards)

    def assert_refused(self, matrix, culprit):
        before = self.driver.simulation.traffic().payload_bytes
        self.launch([matrix, MATRICES[0]])
        with pytest.raises(DeviceError, match=f"rank {culprit}, .*COUNT_RANGE") as caught:
            self.stream.wait()
        firsts = [each.status for each in caught.value.records[:3]]
        assert firsts == [Status.COUNT_RANGE if r == culprit else Status.ABORTED for r in range(3)]
        assert "waited for something" not in str(caught.value)
        counts_and_verdicts = 3 * 2 * (8 + 8)
        assert self.driver.simulation.traffic().payload_bytes == before + counts_and_verdicts
        assert not any(buffer.read().any() for buffer in [*self.buffers[1], *self.guards])


BAD = {
    "one more than the input": ([[1, 1, 1], [300, 1, 300], [1, 1, 1]], 1),
    "one more than the output": ([[0, 0, 600], [0, 0, 100], [0, 0, 1]], 2),
    "negative, with a legal sum": ([[1, 1, 1], [1, 1, 1], [-1, 2, 0]], 2),
    "only in the high word": ([[1, 1 << 32, 1], [1, 1, 1], [1, 1, 1]], 0),
    "a sum that wraps 32 bits": ([[1, 1, 1], [1 << 31, 0, 1 << 31], [1, 1, 1]], 1),
    "a sum that wraps 64 bits": ([[1, 1, 1], [1, 1, 1], [-(1 << 63), -(1 << 63), 0]], 2),
}


@pytest.mark.parametrize("seed", range(4))
def test_replays_and_bad_counts_in_any_order(seed):
    with Cluster(3, "reference", engines=2, seed=seed) as cluster:
        exchange = Exchange(cluster)
        assert exchange.program.lanes == 4
        for matrix, culprit in BAD.values():
            exchange.assert_refused(matrix, culprit)
        exchange.assert_right()


@pytest.mark.parametrize("sequencer", ["hardware", "firmware"])
def test_three_matrices_with_no_host_on_the_rtl_and_then_bad_ones(sequencer):
    with Cluster(sim="native", topology=SMALL, sequencer=sequencer) as cluster:
        exchange = Exchange(cluster)
        exchange.assert_right()
        for matrix, culprit in BAD.values():
            exchange.assert_refused(matrix, culprit)
        exchange.assert_right(MATRICES[2:])


@pytest.mark.parametrize("sim", ["verilator", pytest.param("icarus", marks=pytest.mark.signoff)])
def test_under_cocotb(sim):
    with Cluster(2, sim) as cluster:
        Exchange(cluster, width=1).assert_right([[[3, 50], [0, 9]]])


@pytest.mark.parametrize("sim", ["reference", "native"])
@pytest.mark.parametrize("members", [[1], [2, 0]], ids=str)
def test_groups(sim, members):
    with Cluster(sim=sim, topology=SMALL) as cluster:
        matrix = [row[: len(members)] for row in MATRICES[2][: len(members)]]
        Exchange(cluster, cluster.group(members)).assert_right([matrix])


def test_more_ranks_than_a_window_holds_in_two_racks():
    topology = Topology(34, engines=1, nics=2, scale_out_nics=1, rack_size=17)
    with Cluster(sim="reference", topology=topology) as cluster:
        matrix = np.random.default_rng(0).integers(0, 17, (34, 34))
        Exchange(cluster, width=1).assert_right([matrix])


def test_one_large_block_uses_every_nic_alike():
    with Cluster(2, "reference") as cluster:
        Exchange(cluster, width=256).assert_right([[[0, SEND], [0, 0]]])
        sent = [
            nic.counters["sent_bytes"] for nic in cluster.driver.simulation.devices[0].doorbells
        ]
        assert [bytes_ // 1024 for bytes_ in sent] == [SEND // 10] * 10 + [0] * 2


def test_earlier_work_may_write_the_counts_with_no_trigger(cluster):
    program, stream = (
        cluster.compile_device_all_to_all_v(4, 4, np.int8),
        cluster.driver.stream(slots=1),
    )
    names = ("input", "output", "send_counts", "recv_counts")
    buffers = [[cluster.driver.allocate(r, program.size(r, n)) for r in range(4)] for n in names]
    buffers[0][3].write(b"abcd")
    router = Subgraph()
    router.set(buffers[2][3].addr, 1)
    router.set(buffers[2][3].addr + 16, 3)
    work = stream.bind_device_all_to_all_v(program, *buffers)
    stream.submit(stream.load({3: router}), work)
    assert {record.submission for record in stream.wait().records} == {0, 1}
    assert [each.read().tobytes().rstrip(b"\0") for each in buffers[1]] == [b"a", b"", b"bcd", b""]

    work.free()
    buffers[0][0].free()
    with pytest.raises(UsageError, match="has been freed"):
        stream.submit(work)
    assert not any(cluster.driver.chip(rank).sram._used for rank in range(4))


def test_mistakes(cluster):
    program, stream = cluster.compile_device_all_to_all_v(4, 4, np.int64), cluster.driver.stream()
    a, b, c, d = ([cluster.driver.allocate(rank, 32) for rank in range(4)] for _ in range(4))
    short = [*d[:3], cluster.driver.allocate(3, 16)]
    mistakes = {
        "rank 3's recv_counts has 16 bytes, but the program needs 32": (program, a, b, c, short),
        "must all differ": (program, a, b, c, c),
        "must be a list of 4 buffers": (program, a, b[:3], c, d),
        "from this cluster's compile_device_all_to_all_v": (
            cluster.compile("barrier", 0, "int8"),
            a,
            b,
            c,
            d,
        ),
    }
    for message, arguments in mistakes.items():
        with pytest.raises(UsageError, match=message):
            stream.bind_device_all_to_all_v(*arguments)
    narrow = cluster.driver.stream(slots=1)
    with pytest.raises(UsageError, match="a triggered run takes 2 slots"):
        narrow.bind_device_all_to_all_v(program, a, b, c, d, trigger=narrow.trigger())
    with pytest.raises(UsageError, match="4,294,967,296 bytes is too large"):
        cluster.compile_device_all_to_all_v(1, 1 << 20, np.float32, width=1024)
    with pytest.raises(UsageError, match="send_capacity must be at least 0"):
        cluster.compile_device_all_to_all_v(-1, 1, np.float32)
