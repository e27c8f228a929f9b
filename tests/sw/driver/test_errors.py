"""Failures on a device: what is reported, and that the stream goes on."""

import pickle

import numpy as np
import pytest

from msgengine import Cluster, DeviceError, Status, Subgraph


class Pair:
    """Two ranks with a connection, and 64 bytes on each."""

    def __init__(self, cluster):
        self.driver = cluster.driver
        self.stream = cluster.driver.stream()
        self.qps = self.stream.connect(0, 1)
        self.source, self.target = (cluster.driver.allocate(rank, 64) for rank in range(2))
        self.source.write(bytes(range(1, 65)))

    def message(self, sent=64, room=64):
        graphs = {0: Subgraph(), 1: Subgraph()}
        graphs[0].send(self.qps[0], self.source.addr, sent, self.source.key)
        graphs[1].recv(self.qps[1], self.target.addr, room, self.target.key)
        return graphs

    def fail(self, *submissions):
        self.stream.submit(*map(self.stream.load, submissions))
        with pytest.raises(DeviceError) as caught:
            self.stream.wait()
        return caught.value

    def assert_new_work_runs(self):
        self.source.write(b"fresh data")
        self.stream.submit(self.stream.load(self.message()))
        self.stream.wait()
        assert self.target.read().tobytes() == self.source.read().tobytes()


@pytest.fixture(params=range(8), ids=lambda seed: f"seed{seed}")
def pair(request):
    with Cluster(2, "reference", seed=request.param) as cluster:
        pair = Pair(cluster)
        yield pair
        pair.assert_new_work_runs()


def test_the_root_cause_is_reported_rather_than_the_peers_watchdog(pair):
    graphs = pair.message()
    graphs[1] = [Subgraph(), Subgraph()]
    graphs[1][1].nop()
    graphs[1][1].copy(pair.target.addr + 1, pair.target.addr, 8)
    error = pair.fail(graphs)
    assert [record.status for record in error.records] == [Status.WATCHDOG, Status.SRC_OVERLAP]
    assert str(error).startswith("rank 1, engine 1, subgraph 1, WQE 1: SRC_OVERLAP. The result")
    assert pickle.loads(pickle.dumps(error)).record == error.record


def test_what_is_queued_behind_a_failure_is_aborted(pair):
    error = pair.fail({0: Subgraph()}, {0: bytes(64), 1: bytes(64)}, pair.message())
    assert [record.status.name for record in error.records] == (
        ["OK"] + ["BLANK_WQE"] * 2 + ["ABORTED"] * 2
    )
    assert str(error).startswith("submission 1, rank ")
    assert not pair.target.read().any()


def test_a_send_longer_than_its_recv(pair):
    error = pair.fail(pair.message(sent=33, room=32))
    assert [r.status for r in error.records] == [Status.REMOTE_LENGTH, Status.LOCAL_LENGTH]
    assert not pair.target.read()[32:].any()


def test_a_stranded_recv_takes_no_later_data(pair):
    stranded, graph = pair.driver.allocate(1, 64), Subgraph()
    graph.recv(pair.qps[1], stranded.addr, 64, stranded.key)
    assert pair.fail({1: graph}).record.status is Status.WATCHDOG
    pair.assert_new_work_runs()
    assert not stranded.read().any()


def test_a_stranded_send_delivers_nothing_later(pair):
    assert pair.fail({0: pair.message(sent=3)[0]}).record.status is Status.WATCHDOG


def test_the_key_of_a_freed_buffer_is_refused(pair):
    old, graph = pair.driver.allocate(1, 64), Subgraph()
    old.free()
    new = pair.driver.allocate(1, 64, addr=old.addr)
    graph.write(pair.qps[0], pair.source.addr, 64, pair.source.key, old.addr, old.key)
    assert pair.fail({0: graph}).record.status is Status.REMOTE_ACCESS
    assert not new.read().any()


def test_a_wait_without_a_watchdog_that_cannot_end_is_aborted(pair):
    graph = Subgraph()
    graph.nop()
    graph.wait(pair.target.addr, "==", 1, no_watchdog=True)
    assert "WQE 1: ABORTED. It waited for something" in str(pair.fail({1: graph}))


def test_other_streams_go_on(pair):
    other = pair.driver.stream()
    flag, graph = pair.driver.allocate(0, 8), Subgraph()
    graph.wait(flag.addr, "==", 1, no_watchdog=True)
    graph.set(flag.addr, 2)
    other.submit(other.load({0: graph}))
    pair.fail({0: bytes(64)})
    flag.write(np.array(1, np.uint64))
    other.wait()
    assert flag.read(np.uint64)[0] == 2
