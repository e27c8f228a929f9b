"""Collectives that PEs release, in many orders."""

import numpy as np
import pytest

from msgengine import Cluster, DeviceError, PeError, Status, Subgraph, UsageError
from msgengine.sw.elements import NUMPY_TYPES

RANKS, COUNT = 3, 20_000


class Triggered:
    def __init__(self, cluster, collective="all_reduce", count=COUNT, **options):
        self.driver, self.stream = cluster.driver, cluster.driver.stream()
        self.trigger = self.stream.trigger()
        self.program = program = cluster.compile(collective, count, np.int32)
        self.inputs, self.outputs = (
            [self.driver.allocate(rank, program.size(rank, space)) for rank in range(RANKS)]
            for space in ("input", "output")
        )
        self.work = self.stream.bind(
            program, self.inputs, self.outputs, trigger=self.trigger, **options
        )

    def programs(self, rounds, delays=(0,) * RANKS):
        """Each round is one array a rank."""
        programs = [self.driver.pe_program(rank) for rank in range(RANKS)]
        for arrays in rounds:
            for program, array, delay in zip(programs, arrays, delays, strict=True):
                program.compute(delay)
                program.store(self.inputs[program.rank], array)
                program.release(self.trigger)
                program.wait_done(self.trigger)
                program.load(self.outputs[program.rank], NUMPY_TYPES[self.program.dtype])
        return programs

    def run(self, rounds, delays=(0,) * RANKS):
        """Each rank's output of each round."""
        self.stream.enqueue(*[self.work] * len(rounds))
        launch = self.driver.launch(*self.programs(rounds, delays))
        self.stream.start()
        results = launch.wait()
        self.stream.wait()
        return [list(result.loaded.values()) for result in results]

    def assert_it_sums(self, random_arrays, **options):
        rounds = [random_arrays(RANKS, COUNT, "int32", seed) for seed in range(3)]
        np.testing.assert_array_equal(self.run(rounds, **options), [list(map(sum, rounds))] * RANKS)
        assert not any(buffer.read().any() for buffer in self.trigger.buffers)


@pytest.fixture(params=range(3), ids=lambda seed: f"seed{seed}")
def cluster(request):
    with Cluster(RANKS, "reference", engines=2, seed=request.param) as cluster:
        yield cluster


def test_replays_need_no_host_however_far_apart_the_releases_are(cluster, random_arrays):
    triggered = Triggered(cluster)
    assert triggered.program.lanes > 1
    triggered.assert_it_sums(random_arrays, delays=(0, 1 << 30, 5000))
    assert cluster.driver.simulation.traffic().host_accesses_during_run == 0


@pytest.mark.parametrize(
    "collective",
    ["reduce_scatter", "all_gather", "all_to_all", "broadcast", "reduce", "gather", "scatter"],
)
def test_any_collective_gives_what_it_gives_untriggered(collective, random_arrays):
    with Cluster(RANKS, "reference", engines=2) as cluster:
        triggered = Triggered(cluster, collective, 5)
        arrays = [random_arrays(1, each.size // 4, "int32", 1)[0] for each in triggered.inputs]
        outputs = [rounds[-1] for rounds in triggered.run([arrays] * 2, delays=(9000, 0, 0))]
        for found, plain in zip(outputs, getattr(cluster, collective)(arrays).outputs, strict=True):
            np.testing.assert_array_equal(found, plain)


def test_nothing_is_written_into_a_rank_before_its_release(cluster):
    triggered, simulation = Triggered(cluster, "all_gather"), cluster.driver.simulation
    for buffer in triggered.inputs:
        buffer.write(np.ones(COUNT, np.int32))
    triggered.stream.submit(triggered.work)
    simulation.advance(1 << 24)
    assert simulation.traffic().payload_bytes == 0
    for early in triggered.trigger.buffers[:2]:
        early.write(np.uint64([1]))
    simulation.advance(1 << 26)
    assert triggered.outputs[0].read().any()
    assert not triggered.outputs[2].read().any()
    triggered.trigger.buffers[2].write(np.uint64([1]))
    triggered.stream.wait()
    assert all((buffer.read(np.int32) == 1).all() for buffer in triggered.outputs)
    assert triggered.trigger.buffers[0].read(np.uint64, 2).tolist() == [0, 1]


def test_releases_are_counted(cluster):
    stream, counter = cluster.driver.stream(), cluster.driver.allocate(0, 8)
    trigger, graph, program = stream.trigger(), Subgraph(), cluster.driver.pe_program(0)
    graph.set(counter.addr, 1, add=True)
    for verb in (program.release, program.wait_done):
        for _ in range(3):
            verb(trigger)
    stream.submit(*[stream.load({0: [graph, graph, Subgraph()]}, trigger=trigger)] * 5)
    cluster.driver.launch(program).wait()
    cluster.driver.simulation.advance(1 << 24)
    assert counter.read(np.uint64) == 6


@pytest.mark.parametrize("pes_first", [False, True])
def test_a_rank_that_is_never_released_is_an_error_and_the_counters_are_reset(
    cluster, random_arrays, pes_first
):
    triggered = Triggered(cluster)
    triggered.stream.submit(triggered.work, triggered.work)
    launch = cluster.driver.launch(*triggered.programs([random_arrays(RANKS, COUNT)])[:2])
    if pes_first:
        with pytest.raises(PeError, match=r"step 3 \(wait_done\): ABORTED.*Its stream's wait"):
            launch.wait()
    with pytest.raises(DeviceError, match=r"Cause: .* rank 2's .* no PE has released it"):
        triggered.stream.wait()
    with pytest.raises(PeError, match="never happen" if pes_first else "stream failed"):
        launch.wait()
    triggered.assert_it_sums(random_arrays)


def test_a_pe_that_counted_on_failed_work_releases_no_later_work(cluster):
    stream, program = cluster.driver.stream(), cluster.driver.pe_program(0)
    trigger = stream.trigger()
    program.release(trigger)
    program.release(trigger)
    program.compute(1 << 28)
    program.release(trigger)
    stream.submit(stream.load({0: bytes(64)}, trigger=trigger))
    cluster.driver.launch(program)
    with pytest.raises(DeviceError, match="WQE 1: BLANK_WQE"):
        stream.wait()
    cluster.driver.simulation.advance(1 << 29)
    assert not trigger.buffers[0].read().any()


def test_a_watchdog_bounds_the_skew_but_not_the_wait_for_a_release(cluster, random_arrays):
    triggered = Triggered(cluster, watchdog_log2=24)
    triggered.stream.submit(triggered.work)
    cluster.driver.simulation.advance(1 << 28)
    triggered.trigger.buffers[0].write(np.uint64([1]))
    with pytest.raises(DeviceError) as caught:
        triggered.stream.wait()
    assert (caught.value.record.rank, caught.value.record.status) == (0, Status.WATCHDOG)
    triggered.assert_it_sums(random_arrays)


def test_a_trigger_serves_one_stream_while_it_lives(cluster):
    stream, other = cluster.driver.stream(), cluster.driver.stream()
    trigger = stream.trigger()
    with pytest.raises(UsageError, match="live trigger of this stream"):
        other.load({0: Subgraph()}, trigger=trigger)
    work = stream.load({0: Subgraph()}, trigger=trigger)
    trigger.free()
    with pytest.raises(UsageError, match="has been freed"):
        stream.submit(work)
