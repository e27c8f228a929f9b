"""What the seeded fault runs leave out: other simulators, streams, PEs and exact moments."""

from dataclasses import replace

import numpy as np
import pytest

from msgengine import Cluster, DeviceError, Error, Status, Subgraph
from msgengine.hw.abi.core import Routine
from msgengine.sw.topology import Topology
from msgengine.tb.native.simulation import NativeSimulation

TOPOLOGY = replace(Topology.small(3), packet_payload_bytes=256)


def all_reduce(group, count=1500):
    arrays = [np.arange(count, dtype=np.int32) << rank for rank in range(group.ranks)]
    result = group.all_reduce(arrays, algorithm="ring")
    assert all((output == sum(arrays)).all() for output in result.outputs)
    return result.cycles


def echo(cluster, stream):
    buffer, code = cluster.driver.allocate(1, 32), Subgraph()
    code.call(Routine.ECHO, buffer.addr, 1, 2, 3, 4)
    stream.submit(stream.load({1: code}))
    stream.wait()
    assert buffer.read(np.uint64).tolist() == [1, 2, 3, 4]


def failure(call, *arguments):
    with pytest.raises(DeviceError) as caught:
        call(*arguments)
    return caught.value


@pytest.fixture
def cluster():
    with Cluster(topology=TOPOLOGY) as cluster:
        yield cluster


@pytest.mark.parametrize("sim", ["reference", "verilator"])
def test_the_other_simulators(sim):
    survived = ["loss:rate=0.1", "corruption:rate=0.1"]
    fatal = {"bad_key:rank=1": "LOCAL_ACCESS", "write_error:rank=1,port=dma": "WRITE_ERROR"}
    if sim == "verilator":
        survived.append("slow_rank:rank=1,rate=0.5")
        fatal["read_error:rank=1,port=fetch"] = "FETCH_ERROR"
        fatal["write_error:rank=1,port=dispatcher"] = "RECORD_LOST"
    with Cluster(sim=sim, topology=TOPOLOGY) as cluster:
        for fault in survived:
            cluster.inject(fault)
            all_reduce(cluster, 500)
            cluster.repair()
        for fault, status in fatal.items():
            cluster.inject(fault)
            record = failure(all_reduce, cluster, 500).record
            assert (record.rank, record.status.name) == (1, status)
            cluster.repair()
        cluster.inject("dead_link:rank=1,nic=0")
        assert failure(all_reduce, cluster, 500).dead_nics == [(1, 0)]
        all_reduce(cluster, 500)
        assert all(count for _, count in cluster.strikes())
        with pytest.raises(Error, match="cannot inject reset"):
            cluster.inject("reset:rank=0")


def test_threads_the_quantum_and_sleep_change_nothing_but_the_seed_does():
    def story(seed, sleep=True, **pace):
        simulation = NativeSimulation(TOPOLOGY, seed, **pace)
        simulation.configure(sleep=sleep)
        with Cluster(sim=simulation) as cluster:
            cluster.inject("loss:rate=0.05")
            cluster.inject("slow_rank:rank=0,at=100,until=700")
            cycles = all_reduce(cluster)
            cluster.inject("reset:rank=1,at=300")
            records = failure(all_reduce, cluster).records if sleep else None
            return cycles, cluster.strikes()[0] if sleep else None, records

    usual = story(1, threads=1)
    assert story(1, threads=2) == story(1, threads=1, quantum=1) == usual
    assert story(1, sleep=False, threads=1)[0] == usual[0]
    assert story(2, threads=1) != usual


def test_a_slow_rank_is_slow_until_it_is_repaired(cluster):
    usual = all_reduce(cluster)
    cluster.inject("slow_rank:rank=2,rate=0.95")
    assert all_reduce(cluster) > 2 * usual
    cluster.repair()
    assert all_reduce(cluster) == usual


def test_the_seed_draws_a_slow_ranks_stalls():
    def cycles(seed):
        with Cluster(topology=TOPOLOGY, seed=seed) as cluster:
            cluster.inject("slow_rank:rank=2,rate=0.9")
            return all_reduce(cluster)

    assert cycles(0) == cycles(0)
    assert len({cycles(seed) for seed in range(3)}) > 1


def test_two_faults_of_one_port_count_and_end_apart(cluster):
    def strikes():
        return [count for _, count in cluster.strikes()]

    cluster.inject("read_error:rank=0,port=fetch,until=100000000")
    failure(all_reduce, cluster)
    cluster.inject("read_error:rank=0,port=fetch,at=1000000")
    all_reduce(cluster)
    for cycles in (2_000_000, 100_000_000):  # the second has begun; the first has ended
        cluster.driver.simulation.advance(cycles)
        assert strikes() == [1, 0]
    assert failure(all_reduce, cluster).record.status is Status.FETCH_ERROR
    assert strikes() == [1, 1]


def test_a_full_store_holds_requests_back(cluster):
    cluster.inject("full_queue:rank=0,until=40000")
    assert all_reduce(cluster) > 40_000
    assert cluster.driver.counters(0)["doorbell.full_cycles"] > 10_000


def test_a_slow_dispatcher_that_only_takes_writes_is_not_hung(cluster):
    """The flood's completions lie ahead of the DONE, and nothing else moves while they go in."""
    cluster.inject("slow_rank:rank=1,rate=0.9")
    cluster.inject("full_queue:rank=1")
    stream, sender, receiver = cluster.driver.stream(), Subgraph(), Subgraph()
    qps = stream.connect(0, 1)
    sender.send(qps[0], 0, 0, 0)
    receiver.recv(qps[1], 0, 0, 0)
    stream.submit(stream.load({0: sender, 1: receiver}))
    assert stream.wait().cycles > 200_000


def test_a_flush_behind_a_full_store_does_not_close_the_recovered_qp(cluster):
    stream = cluster.driver.stream()
    qps = stream.connect(0, 1)
    failing, sender, receiver = Subgraph(), Subgraph(), Subgraph()
    for graph in (failing, receiver):
        graph.recv(qps[0], 0, 0, 0)
    for rank, graph, length in ((0, failing, 1 << 15), (1, sender, 1 << 17)):
        buffer = cluster.driver.allocate(rank, 2 * length)
        graph.copy(buffer.addr, buffer.addr + length, length, fence=True)
    failing.nop()
    failing.raw(bytes(64))
    sender.send(qps[1], 0, 0, 0)  # it completes the RECV, whose FLUSH still waits
    cluster.inject("full_queue:rank=0,nic=0,at=150")
    stream.submit(stream.load({0: failing, 1: sender}))
    assert failure(stream.wait).record.status is Status.BLANK_WQE
    cluster.driver.simulation.advance(100_000)
    stream.submit(stream.load({0: receiver, 1: sender}))
    stream.wait()


def test_a_reset_clears_the_rtl_and_every_stream_recovers():
    with Cluster(topology=TOPOLOGY, doorbell="classic") as cluster:
        busy, idle = cluster.driver.stream(), cluster.driver.stream()
        flag, waiter, setter = cluster.driver.allocate(1, 8), Subgraph(), Subgraph()
        waiter.wait(flag.addr, "==", 1)
        setter.set(flag.addr, 2)
        all_reduce(cluster)
        busy.submit(busy.load({1: waiter}, watchdog_log2=12))
        cluster.inject("reset:rank=1,at=400")
        error = failure(all_reduce, cluster)
        assert str(error) == "rank 1: CHIP_RESET. The chip was reset before the packet had ended."
        assert (
            cluster.driver.counters(1)["engine.wqes"]
            == 0
            < cluster.driver.counters(0)["engine.wqes"]
        )

        busy.submit(busy.load({1: setter}))
        assert [each.status for each in failure(busy.wait).records] == [Status.CHIP_RESET] * 2
        assert not flag.read().any(), "what is queued behind a lost packet must not run"
        all_reduce(cluster)
        for stream in (busy, idle):
            flag.write(bytes(8))
            stream.submit(stream.load({1: setter}))
            stream.wait()
            assert flag.read()[0] == 2


def test_a_reset_while_the_driver_recovers_from_another(cluster):
    all_reduce(cluster)
    start = cluster.driver.simulation.now
    cluster.inject("reset:rank=1,at=300")
    failure(all_reduce, cluster)
    recovered = cluster.driver.simulation.now - start
    for early in (3, 12, 30):
        with Cluster(topology=TOPOLOGY) as again:
            all_reduce(again)
            again.inject("reset:rank=1,at=300")
            again.inject("reset", rank=1, at=recovered - early)
            failure(all_reduce, again)
            assert [count for _, count in again.strikes()] == [1, 1]
            again.repair()
            all_reduce(again)


def test_the_living_go_on_without_a_dead_rank_and_with_it_when_it_returns(cluster):
    cluster.inject("dead_rank", rank=1, at=300, until=1 << 28)
    for _ in range(2):
        assert str(failure(all_reduce, cluster)) == "rank 1: RANK_DEAD. The chip is dead."
    all_reduce(cluster.group([0, 2]))
    cluster.driver.simulation.advance(1 << 28)
    all_reduce(cluster)


@pytest.mark.parametrize(
    ("fault", "status"),
    [("reset:rank=0,at=40", "CHIP_RESET"), ("dead_link:rank=0,nic=0,at=40", "RETRY_EXCEEDED")],
)
def test_a_pe_reports_a_fault_and_its_program_then_runs(cluster, fault, status):
    source, target = (cluster.driver.allocate(rank, 20_000) for rank in (0, 1))
    source.write(b"\7" * 20_000)
    program = cluster.driver.pe_program(0)
    local = {"local_addr": source.addr, "length": source.size, "lkey": source.key}
    program.put_raw(1, **local, remote_addr=target.addr, rkey=target.key, nic=0)
    cluster.inject(fault)
    with pytest.raises(Error, match=status):
        cluster.driver.launch(program).wait()
    cluster.driver.launch(program).wait()
    assert (target.read() == 7).all()


def test_a_reset_while_the_cores_start(cluster):
    stream, simulation = cluster.driver.stream(), cluster.driver.simulation
    cluster.inject("reset:rank=1,at=1000")
    stream.submit(stream.load({0: Subgraph()}))
    stream.wait()
    assert cluster.strikes()[0][1] == 0
    deadline = simulation.now + 100_000
    simulation.on_progress = lambda now, _: now < deadline or pytest.fail("it hangs")
    assert failure(echo, cluster, stream).record.status is Status.CHIP_RESET
    echo(cluster, stream)


@pytest.mark.parametrize("sequencer", ["hardware", "firmware"])
def test_a_core_that_could_not_read_its_image_starts_again(sequencer):
    with Cluster(topology=TOPOLOGY, sequencer=sequencer) as cluster:
        stream = cluster.driver.stream()
        echo(cluster, stream)
        cluster.inject("reset:rank=1")
        cluster.inject("read_error:rank=1,port=core,at=20")
        for status in (Status.CHIP_RESET, Status.NO_FIRMWARE):
            assert failure(echo, cluster, stream).record.status is status
        echo(cluster, stream)
