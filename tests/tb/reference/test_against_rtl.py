"""Faults leave the same memory and records on the RTL and on the reference."""

import random
from contextlib import ExitStack

import pytest

from msgengine import Cluster, DeviceError, Status, Subgraph
from msgengine.hw.abi.memory import HBM
from msgengine.hw.abi.packet import DESCRIPTOR
from msgengine.sw.topology import Topology
from msgengine.tb.reference.simulation import ReferenceSimulation

SIZE = 8192
WATCHDOG_LOG2 = 14


class Rig:
    """Two ranks, each with one buffer and one QP. Every rig has the same addresses and keys."""

    def __init__(self, cluster):
        self.driver = cluster.driver
        self.stream = cluster.driver.stream()
        self.qps = self.stream.connect(0, 1, nic=1)
        self.buffers = [cluster.driver.allocate(rank, SIZE, addr=1 << 20) for rank in range(2)]
        self.base, self.keys = 1 << 20, [buffer.key for buffer in self.buffers]

    def run(self, subgraphs, **descriptor):
        """`descriptor` has fields to change in rank 0's second descriptor."""
        for buffer in self.buffers:
            buffer.write(random.Random(buffer.rank).randbytes(SIZE))
        work = self.stream.load(subgraphs, watchdog_log2=WATCHDOG_LOG2)
        if descriptor:
            device, addr = self.driver.simulation.devices[0], work._images[0].addr + 64
            fields = DESCRIPTOR.decode(device.read_memory(addr, 64)) | descriptor
            device.write_memory(addr, DESCRIPTOR.encode(**fields))
        self.stream.submit(work)
        try:
            records = self.stream.wait().records
        except DeviceError as error:
            records = error.records
        ends = [(r.status, r.engine, r.subgraph, r.wqe_index) for r in records]
        return ends, [buffer.read().tobytes() for buffer in self.buffers]


@pytest.fixture(scope="module")
def rigs():
    with ExitStack() as stack:
        sims = "verilator", ReferenceSimulation(Topology.small(2))
        yield [Rig(stack.enter_context(Cluster(2, sim))) for sim in sims]


FAULTS = {
    Status.BLANK_WQE: lambda g, r: g.raw(bytes(64)),
    Status.BAD_WQE_SYNC: lambda g, r: g.nop(wqe_sync=3),
    Status.DST_RANGE: lambda g, r: g.copy(HBM.stop - 1, r.base, 2),
    Status.SRC_B_OVERLAP: lambda g, r: g.reduce(r.base, r.base, r.base + 4, 2, "int32", sync=True),
    Status.QP_UNMAPPED: lambda g, r: g.send(1, r.base, 8, r.keys[0]),
    Status.LOCAL_ACCESS: lambda g, r: g.send(r.qps[0], r.base, SIZE + 1, r.keys[0], fence=True),
    Status.REMOTE_ACCESS: lambda g, r: g.write(r.qps[0], r.base, 8, r.keys[0], 0, 99, fence=True),
    Status.WATCHDOG: lambda g, r: g.recv(r.qps[0], r.base, 8, r.keys[0], fence=True),
}


@pytest.mark.parametrize("status", FAULTS, ids=lambda status: status.name)
def test_a_fault_stops_its_subgraph_and_aborts_the_others(rigs, status):
    base, failing, waiting = rigs[0].base, Subgraph(), Subgraph()
    failing.nop()
    failing.copy(base + 100, base + 4096, 300)
    FAULTS[status](failing, rigs[0])
    failing.set(base, 0)
    waiting.wait(base, "==", 0, no_watchdog=True)
    waiting.set(base + 8, 0)
    rtl, reference = (rig.run({0: [waiting, failing]}) for rig in rigs)
    assert rtl[0] == [(status, 0, 1, 2)]
    assert rtl == reference


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ({"version": 2}, Status.BAD_DESCRIPTOR),
        ({"wqe_addr": 32}, Status.BAD_DESCRIPTOR),
        ({"watchdog_log2": 48}, Status.BAD_DESCRIPTOR),
        ({"engine": 1}, Status.BAD_ENGINE),
        ({"context": 0}, Status.BAD_CONTEXT),
        ({"context": 2}, Status.BAD_CONTEXT),
        ({"wqe_addr": HBM.stop}, Status.FETCH_ERROR),
    ],
)
def test_a_bad_descriptor(rigs, change, status):
    waiting = Subgraph()
    waiting.wait(rigs[0].base, "==", 0, no_watchdog=True)
    rtl, reference = (rig.run({0: [waiting, waiting]}, **change) for rig in rigs)
    assert rtl[0] == [(status, change.get("engine", 0), 1, 0)]
    assert rtl == reference


def test_a_send_longer_than_its_recv(rigs):
    rig, graphs = rigs[0], {0: Subgraph(), 1: Subgraph()}
    graphs[0].send(rig.qps[0], rig.base, 9, rig.keys[0])
    graphs[1].recv(rig.qps[1], rig.base, 8, rig.keys[1])
    rtl, reference = (rig.run(graphs) for rig in rigs)
    assert [end[0] for end in rtl[0]] == [Status.REMOTE_LENGTH, Status.LOCAL_LENGTH]
    assert rtl == reference
