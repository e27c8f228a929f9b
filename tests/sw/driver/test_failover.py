"""Draining a NIC, and the death of one, on the RTL."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

from msgengine import Cluster, DeviceError, UsageError
from msgengine.hw.abi.posted import Target
from msgengine.hw.abi.registers import DoorbellRegisters
from msgengine.sw.topology import Topology

COUNT = 3000
ONE_RACK = replace(Topology.small(3), engines=2, nics=3, packet_payload_bytes=1024)


class Job:
    """An out-of-place AllReduce, bound once."""

    def __init__(self, cluster):
        self.cluster, self.driver = cluster, cluster.driver
        self.stream = self.driver.stream()
        self.inputs, self.outputs = (
            [self.driver.allocate(rank, 4 * COUNT) for rank in range(cluster.ranks)]
            for _ in range(2)
        )
        program = cluster.compile("all_reduce", COUNT, np.int32, algorithm="direct")
        self.work = self.stream.bind(program, self.inputs, self.outputs)
        self.random = np.random.default_rng(0)

    def start(self):
        self.data = self.random.integers(-1000, 1000, (self.cluster.ranks, COUNT), np.int32)
        for buffer, array in zip(self.inputs, self.data, strict=True):
            buffer.write(array)
        self.stream.submit(self.work)

    def finish(self):
        self.stream.wait()
        assert all((each.read(np.int32) == self.data.sum(0)).all() for each in self.outputs)

    def run(self):
        """Returns the requests that each NIC took, a row a rank."""
        before = self._requests()
        self.start()
        self.finish()
        return self._requests() - before

    def wqes(self):
        return [i.chip.device.read_memory(i.addr, i.size) for i in self.work._images.values()]

    def _requests(self):
        address, nics = DoorbellRegisters.REQUESTS.address(), range(self.cluster.topology.nics)
        devices = self.driver.simulation.devices
        return np.array([[d.read_register(Target.NIC, n, address) for n in nics] for d in devices])


@pytest.fixture
def job():
    with Cluster(topology=ONE_RACK) as cluster:
        yield Job(cluster)


@pytest.mark.parametrize("sim", ["native", "reference"])
def test_bound_work_replays_around_a_drained_nic_and_comes_back(sim):
    with Cluster(sim=sim, topology=ONE_RACK) as cluster:
        job = Job(cluster)
        usual, wqes = job.run(), job.wqes()
        assert usual[1, 0]
        job.driver.drain_nic(1, 0)
        assert job.driver.drained_nics == [(1, 0)]
        drained = job.run()
        assert (drained[1, 0], drained[1].sum()) == (0, usual[1].sum())
        assert (drained[::2] == usual[::2]).all(), "the far ends stay where they are"
        job.driver.restore_nic(1, 0)
        assert (job.run() == usual).all()
        assert job.wqes() == wqes


def test_new_work_and_new_streams_avoid_a_drained_nic(job):
    job.driver.drain_nic(1, 0)
    assert Job(job.cluster).run()[1, 0] == 0


def test_draining_again_and_again_uses_up_no_qps(job):
    def drain_and_restore():
        job.driver.drain_nic(1, 0)
        job.driver.restore_nic(1, 0)
        return len(job.driver.chip(1).endpoints)

    assert drain_and_restore() == drain_and_restore()
    job.run()


def test_both_ends_change_network_when_they_must():
    topology = replace(Topology.small(4), scale_out_nics=1, rack_size=2)
    with Cluster(topology=topology) as cluster:
        job = Job(cluster)
        job.driver.drain_nic(0, 0)
        assert (job.run()[:, 0] > 0).tolist() == [False, False, True, True]
        with pytest.raises(UsageError, match=r"NIC 1 of rank 3 .* last way to rank 0"):
            job.driver.drain_nic(3, 1)
        assert job.driver.drained_nics == [(0, 0)]


def test_a_drain_waits_for_no_stream(job):
    job.start()
    with pytest.raises(UsageError, match="only between collectives"):
        job.driver.drain_nic(1, 0)
    job.finish()


@pytest.mark.parametrize("kind", ["dead_nic", "dead_link"])
def test_a_nic_that_dies_is_named_and_the_retry_is_right(job, kind):
    usual = job.run()
    job.cluster.inject(kind, rank=2, nic=1, at=250)
    before = job.driver.simulation.traffic().payload_bytes
    job.start()
    with pytest.raises(DeviceError, match=r"^rank 2, NIC 1 is dead.* moved to other NICs") as death:
        job.finish()
    assert job.driver.simulation.traffic().payload_bytes > before, "it died in mid-collective"
    assert pickle.loads(pickle.dumps(death.value)).dead_nics == job.driver.drained_nics == [(2, 1)]

    job.stream.submit(job.work)
    job.finish()
    with pytest.raises(UsageError, match="still dead"):
        job.driver.restore_nic(2, 1)
    job.cluster.repair()
    assert job.run()[2, 1] == 0
    job.driver.restore_nic(2, 1)
    assert (job.run() == usual).all()


def test_another_stream_follows_whether_it_is_busy_or_idle():
    with Cluster(topology=ONE_RACK) as cluster:
        first, busy, idle = (Job(cluster) for _ in range(3))
        cluster.inject("dead_nic", rank=2, nic=1, at=100)
        for job in (first, busy):
            job.start()
        for job in (first, busy):
            with pytest.raises(DeviceError, match="rank 2, NIC 1 is dead"):
                job.finish()
        assert [job.run()[2, 1] for job in (first, busy, idle)] == [0, 0, 0]


def test_the_last_nic_has_no_stand_in_until_it_is_repaired():
    with Cluster(topology=replace(Topology.small(2), nics=1)) as cluster:
        job = Job(cluster)
        cluster.inject("dead_nic:rank=0,nic=0")
        for _ in range(2):
            with pytest.raises(DeviceError, match="No NIC can take its place"):
                job.run()
        cluster.repair()
        job.run()
