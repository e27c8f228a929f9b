"""Programs on streams: replay, queueing, skew and wrapping."""

import random

import numpy as np
import pytest

from msgengine import Cluster, Subgraph, UsageError
from msgengine.hw.abi.memory import HBM, SRAM
from msgengine.hw.abi.packet import DESCRIPTOR


@pytest.fixture
def on_sim(sim):
    with Cluster(4, sim) as cluster:
        yield cluster


def allocate(cluster, size, **place):
    return [cluster.driver.allocate(rank, size, **place) for rank in range(cluster.ranks)]


def bind(cluster, stream, arrays, **place):
    """An AllReduce of these arrays in place, and its buffers."""
    buffers = allocate(cluster, arrays[0].nbytes, **place)
    for buffer, array in zip(buffers, arrays, strict=True):
        buffer.write(array)
    count, dtype = arrays[0].size, arrays[0].dtype
    program = cluster.compile("all_reduce", count, dtype, algorithm="ring", in_place=True)
    return stream.bind(program, buffers), buffers


def assert_hold(buffers, expected):
    for buffer in buffers:
        assert buffer.read().tobytes() == expected.tobytes()


def test_replay_with_new_data(on_sim, random_arrays, ring_sum):
    stream = on_sim.driver.stream()
    work, buffers = bind(on_sim, stream, random_arrays(4, 33))
    for seed in range(3):
        arrays = random_arrays(4, 33, seed=seed)
        for buffer, array in zip(buffers, arrays, strict=True):
            buffer.write(array)
        stream.submit(work)
        stream.wait()
        assert_hold(buffers, ring_sum(arrays))


def test_three_queued_collectives_need_no_host(cluster, random_arrays, ring_sum):
    stream = cluster.driver.stream()
    jobs = [random_arrays(4, count) for count in (5, 9000, 77)]
    bound = [bind(cluster, stream, arrays) for arrays in jobs]
    stream.submit(*(work for work, _ in bound))
    records = stream.wait().records
    assert [(r.submission, r.rank) for r in records] == [(s, r) for s in range(3) for r in range(4)]
    for arrays, (_, buffers) in zip(jobs, bound, strict=True):
        assert_hold(buffers, ring_sum(arrays))
    assert cluster.driver.simulation.traffic().host_accesses_during_run == 0


def test_an_access_during_a_run_is_counted(cluster, random_arrays):
    stream, simulation = cluster.driver.stream(), cluster.driver.simulation
    work, buffers = bind(cluster, stream, random_arrays(4, 5))
    stream.enqueue(work)
    stream.start([0])
    simulation.advance(10**6)
    buffers[0].read()
    assert simulation.traffic().host_accesses_during_run == 1


@pytest.mark.parametrize("seed", range(12))
def test_back_to_back_with_skew(seed, random_arrays):
    choice = random.Random(seed)
    with Cluster(3, "reference", seed=seed) as cluster:
        stream, arrays = cluster.driver.stream(), random_arrays(3, 6200, "int32")
        in_place, first = bind(cluster, stream, arrays)
        second = allocate(cluster, arrays[0].nbytes)
        program = cluster.compile("all_reduce", 6200, "int32")
        there, back = stream.bind(program, first, second), stream.bind(program, second, first)
        stream.enqueue(in_place, in_place, there, back, in_place)
        for rank in choice.sample(range(3), 3):
            stream.start([rank])
            cluster.driver.simulation.advance(choice.randrange(200_000))
        stream.wait()
        assert_hold(first, sum(arrays) * 3**4)


@pytest.mark.parametrize("seed", range(4))
def test_two_streams_started_in_opposite_orders(seed, random_arrays, ring_sum):
    with Cluster(2, "reference", seed=seed) as cluster:
        streams = [cluster.driver.stream() for _ in range(2)]
        jobs = [random_arrays(2, 50, seed=n) for n in range(2)]
        results = []
        for rank, (stream, arrays) in enumerate(zip(streams, jobs, strict=True)):
            work, buffers = bind(cluster, stream, arrays)
            results.append(buffers)
            stream.enqueue(work)
            stream.start([rank])
        cluster.driver.simulation.advance(10**6)
        for stream, arrays, buffers in zip(streams, jobs, results, strict=True):
            stream.wait()
            assert_hold(buffers, ring_sum(arrays))


@pytest.mark.parametrize("first_sequence", [0, 2**32 - 3])
@pytest.mark.parametrize("slots", [1, 4])
def test_a_full_ring_holds_the_host_back(on_sim, slots, first_sequence):
    stream = on_sim.driver.stream(slots=slots, first_sequence=first_sequence)
    counter, graph = on_sim.driver.allocate(0, 8), Subgraph()
    graph.set(counter.addr, 1, add=True)
    work = stream.load({0: graph})
    stream.enqueue(*[work] * slots)
    assert counter.read(np.uint64)[0] == 0
    stream.enqueue(work)
    assert counter.read(np.uint64)[0] >= 1
    stream.submit(*[work] * 17)
    assert len(stream.wait().records) == counter.read(np.uint64)[0] == slots + 18


@pytest.mark.parametrize(
    "place",
    [
        {"addr": 2**31 - 200},
        {"addr": 2**32 - 200},
        {"addr": HBM.stop - 404},
        {"addr": SRAM.stop - 404, "memory": "sram"},
    ],
)
def test_far_addresses(on_sim, place, random_arrays, ring_sum):
    stream, arrays = on_sim.driver.stream(), random_arrays(4, 101)
    work, buffers = bind(on_sim, stream, arrays, **place)
    stream.submit(work)
    stream.wait()
    assert buffers[0].addr == place["addr"]
    assert_hold(buffers, ring_sum(arrays))


@pytest.mark.parametrize(("count", "watchdog_log2"), [(5, 24), (2**30, 34)])
def test_the_watchdog_grows_with_the_job(cluster, count, watchdog_log2):
    program = cluster.compile("all_reduce", count, "int32", in_place=True, contexts=1)
    work = cluster.driver.stream(contexts=1).bind(program, allocate(cluster, 4 * count))
    descriptor = cluster.driver.simulation.devices[0].read_memory(work._images[0].addr, 64)
    assert DESCRIPTOR.decode(descriptor)["watchdog_log2"] == watchdog_log2


def test_qp_numbers_are_dense_and_reused(cluster):
    stream, other = cluster.driver.stream(), cluster.driver.stream()
    assert stream.connect(0, 1) == (0, 0)
    assert stream.connect(0, 2, nic=11) == (1, 0)
    assert stream.connect(2, 0, nic=11) == (0, 1)
    assert stream.connect(0, 1, channel=1) == (2, 1)
    assert other.connect(0, 1) == (3, 2)


def test_counters(cluster):
    cluster.all_reduce([np.ones(400, np.float32)] * 4, algorithm="ring")
    counters = cluster.driver.counters(2)
    assert (counters["engine.wqes"], counters["engine.nmc_bytes"]) == (15, 3 * 400)
    assert counters["engine.sent_bytes"] == counters["doorbell.received_bytes"] == 6 * 400
    assert not [name for name in counters if "cycles" in name]


def test_streams_and_contexts_run_out(cluster):
    driver = cluster.driver
    driver.stream(contexts=5)
    with pytest.raises(UsageError, match="needs 4 contexts an engine; 3 are free"):
        driver.stream(contexts=4)
    narrow = [driver.stream(contexts=1) for _ in range(3)]
    with pytest.raises(UsageError, match="all 4 streams"):
        driver.stream(contexts=1)
    with pytest.raises(UsageError, match="17 subgraphs, but this stream runs 16"):
        narrow[0].load({0: [Subgraph()] * 17})


def test_what_is_queued_cannot_be_freed_and_what_is_freed_cannot_run(cluster, random_arrays):
    stream = cluster.driver.stream()
    work, buffers = bind(cluster, stream, random_arrays(4, 5))
    stream.submit(work)
    for in_use in (work, buffers[3]):
        with pytest.raises(UsageError, match="in use"):
            in_use.free()
    stream.wait()
    with pytest.raises(UsageError, match="another stream"):
        cluster.driver.stream().submit(work)
    buffers[3].free()
    with pytest.raises(UsageError, match="freed"):
        stream.submit(work)


@pytest.mark.parametrize(
    ("odd_one", "message"),
    [
        (("all_reduce", 5, "int32"), "count: rank 0 has 4, but rank 2 has 5"),
        (("all_reduce", 4, "float32"), "type: rank 0 has int32, but rank 2 has float32"),
        (("send_recv", 4, "int32"), "collective: rank 0 has all_reduce, but rank 2 has send_recv"),
    ],
)
def test_ranks_that_compiled_apart_must_agree(cluster, odd_one, message):
    stream, programs = cluster.driver.stream(), [cluster.compile("all_reduce", 4, "int32")] * 4
    buffers = allocate(cluster, 16), allocate(cluster, 16)
    stream.bind(programs, *buffers)
    programs[2] = cluster.compile(*odd_one)
    with pytest.raises(UsageError, match=f"ranks disagree on the {message}"):
        stream.bind(programs, *buffers)


def test_scratch_goes_to_hbm_when_sram_is_full(cluster):
    allocate(cluster, len(SRAM), memory="sram")
    assert (cluster.all_reduce([np.ones(9, np.int32)] * 4).outputs[3] == 4).all()


def test_unfit_buffers_are_refused_before_submission(cluster):
    stream, program = cluster.driver.stream(), cluster.compile("all_reduce", 4, "int32")
    inputs, outputs = allocate(cluster, 16), allocate(cluster, 16)
    for message, arguments in {
        "needs outputs": [inputs],
        "list of 4 buffers": [inputs[:3], outputs],
        "rank 0's input is not a live buffer of that rank": [inputs[::-1], outputs],
        "rank 3's output has 12 bytes": [inputs, [*outputs[:3], cluster.driver.allocate(3, 12)]],
        "not aligned": [inputs, allocate(cluster, 16, addr=2**20 + 2)],
        "compile in place": [inputs, inputs],
    }.items():
        with pytest.raises(UsageError, match=message):
            stream.bind(program, *arguments)
