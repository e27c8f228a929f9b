"""QPs are connected on demand, reused, and recycled when a NIC has no more."""

import numpy as np
import pytest

from msgengine import Cluster, UsageError
from msgengine.hw.abi.posted import Target
from msgengine.hw.abi.registers import EngineRegisters
from msgengine.sw.topology import Topology

ONES = [np.ones(4, np.int32)] * 2


@pytest.fixture
def crowded():
    """Rank 0's only NIC has one QP left."""
    with Cluster(sim="reference", topology=Topology(4, engines=1, nics=1)) as cluster:
        stream = cluster.driver.stream()
        for channel in range(1023):
            stream.connect(0, 3, channel=channel)
        yield cluster, stream


def bind(group, stream):
    buffers = [group.driver.allocate(rank, 16) for rank in group.members]
    return stream.bind(group.compile("all_reduce", 4, "int32", in_place=True), buffers)


def test_an_idle_connection_gives_way_to_any_stream(crowded):
    cluster, stream = crowded
    for peer in (1, 2, 1, 1, 2):
        assert (cluster.group([0, peer]).all_reduce(ONES).outputs[1] == 2).all()
    assert cluster._stream._connections.opened == 4
    stream.submit(bind(cluster.group([1, 0]), stream))
    stream.wait()
    assert len(cluster.driver.chip(0).endpoints) == 1024


def test_a_connection_that_work_holds_is_kept(crowded):
    cluster, stream = crowded
    work = bind(cluster.group([0, 1]), stream)
    with pytest.raises(UsageError, match="all 1024 QPs of rank 0's NIC 0 are in use"):
        cluster.group([2, 0]).all_reduce(ONES)
    stream.submit(work)
    stream.wait()
    work.free()
    assert (cluster.group([2, 0]).all_reduce(ONES).outputs[1] == 2).all()


def test_a_nic_that_cannot_reach_the_peer_leaves_no_connection_behind():
    with Cluster(sim="reference", topology=Topology(2, engines=1, rack_size=1)) as cluster:
        stream = cluster.driver.stream()
        for _ in range(2):
            with pytest.raises(UsageError, match=r"does not reach rank 1's rack.*nic=10"):
                stream.connect(0, 1)
        cluster.driver.drain_nic(0, 3)  # This opens every connection again.
        assert stream.connect(0, 1, nic=10) == (0, 0)


def test_binding_tells_an_engine_its_number_of_routes_once(monkeypatch):
    with Cluster(sim="reference", topology=Topology(4, engines=1, nics=1)) as cluster:
        stream, device, counts = cluster.driver.stream(), cluster.driver.chip(0).device, []
        write = device.write_register

        def note(block, unit, address, value):
            if (block, address) == (Target.ENGINE, EngineRegisters.ROUTE_COUNT.address()):
                counts.append(value)
            write(block, unit, address, value)

        monkeypatch.setattr(device, "write_register", note)
        for _ in range(2):
            stream.submit(bind(cluster.group(range(4)), stream))
            stream.wait()
        assert counts == [len(cluster.driver.chip(0).endpoints)]
        assert counts[0] > 1
