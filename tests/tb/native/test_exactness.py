"""`native` shows the events that cocotb shows, in the same cycles, however it is run."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from msgengine import Cluster, DeviceError, Status, Subgraph
from msgengine.sw.topology import Topology
from msgengine.tb.native.simulation import NativeSimulation
from msgengine.tb.reference.simulation import ReferenceSimulation
from msgengine.tb.simulators.cocotb_client import VerilatorSimulation

SIZE = 1 << 16
QUICK = replace(Topology.small(2), engines=2)
TIMED = Topology(2, engines=2, nics=4, bandwidth_limits=False)
TOPOLOGIES = {
    "quick": QUICK,
    "default timing": TIMED,
    "two racks": Topology(4, 1, 2, 1, rack_size=2, bandwidth_limits=False, sram_latency_ns=7),
    "no latency": replace(
        QUICK, hbm_latency_ns=0, sram_latency_ns=0, posted_write_ns=0, nic_pipeline_ns=0, path_ns=0
    ),
}
LIMITED = Topology(4, engines=3, nics=3, hbm_tb_per_s=0.3, sram_tb_per_s=0.2)


class Story:
    """Jobs that between them use every path of the kernel."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.stream = cluster.driver.stream()
        self.qps = self.stream.connect(0, 1)
        self.hbm = [cluster.driver.allocate(rank, SIZE) for rank in (0, 1)]
        self.sram = cluster.driver.allocate(1, SIZE, memory="sram")
        for seed, buffer in enumerate([*self.hbm, self.sram]):
            buffer.write(np.random.default_rng(seed).bytes(SIZE))
        self.statuses = []

    def tell(self):
        arrays = [np.arange(5001, dtype=np.float32) * rank for rank in range(self.cluster.ranks)]
        sums = self.cluster.all_reduce(arrays, algorithm="ring").outputs
        self.contended_adds()
        self.late_recv_and_signal()
        self.failures()
        memory = [buffer.read().tobytes() for buffer in (*self.hbm, self.sram)]
        return self.statuses, memory, [each.tobytes() for each in sums]

    def contended_adds(self):
        graphs = [Subgraph() for _ in self.stream._queue.placements]
        for graph in graphs * 3:
            graph.set(self.sram.addr, 1, add=True)
        self.run({1: graphs})

    def late_recv_and_signal(self):
        source, target, flag = self.hbm[0], self.hbm[1], self.sram.addr + 8
        self.sram.write(bytes(8), 8)
        sender, receiver = Subgraph(), Subgraph()
        sender.send(self.qps[0], source.addr + 1, 30_001, source.key)
        sender.write(self.qps[0], source.addr, 8, source.key, flag, self.sram.key)
        sender.send(self.qps[0], 0, 0, 0)
        for _ in range(3):
            receiver.copy(self.sram.addr + 4099, target.addr + 50_001, 9001, sync=True)
        receiver.recv(self.qps[1], target.addr + 3, 30_001, target.key, sync=True)
        receiver.wait(flag, "!=", 0)
        receiver.recv(self.qps[1], 0, 0, 0)
        self.run({0: sender, 1: receiver})

    def failures(self):
        source, target = self.hbm
        long_send, short_recv, waiter, lonely = (Subgraph() for _ in range(4))
        long_send.send(self.qps[0], source.addr, SIZE, source.key)
        short_recv.recv(self.qps[1], target.addr, 8, target.key)
        self.run({0: long_send, 1: short_recv})
        waiter.wait(source.addr, "==", 1)
        self.run({0: waiter}, watchdog_log2=11)
        lonely.recv(self.qps[1], target.addr, 8, target.key)
        self.run({1: lonely}, watchdog_log2=0)

    def run(self, subgraphs, **options):
        self.stream.submit(self.stream.load(subgraphs, **options))
        try:
            records = self.stream.wait().records
        except DeviceError as error:
            records = error.records
        self.statuses += [record.status for record in records]


def history(simulation, **options):
    simulation.configure(events=True, **options)
    with Cluster(sim=simulation) as cluster:
        outcome = Story(cluster).tell()
        return {
            "outcome": outcome,
            "events": simulation.take_events(),
            "counters": cluster.driver.counters(1),
            "traffic": simulation.traffic(),
            "now": simulation.now,
        }


@cache
def native_history(topology, stall=0):
    return history(NativeSimulation(topology, threads=1), stall=stall)


def assert_same(found, expected):
    for ours, theirs in zip(found["events"], expected["events"], strict=False):
        assert ours == theirs
    assert found == expected


@pytest.mark.parametrize("topology", TOPOLOGIES.values(), ids=TOPOLOGIES)
def test_native_and_verilator_agree_cycle_for_cycle(topology):
    assert_same(native_history(topology), history(VerilatorSimulation(topology)))


@pytest.mark.parametrize("topology", [QUICK, LIMITED], ids=["quick", "limited"])
def test_the_reference_leaves_the_same_memory_and_statuses(topology):
    with Cluster(sim=ReferenceSimulation(topology)) as cluster:
        expected = Story(cluster).tell()
    assert native_history(topology)["outcome"] == expected
    assert native_history(topology, stall=0.3)["outcome"] == expected
    errors = [Status.REMOTE_LENGTH, Status.LOCAL_LENGTH, Status.WATCHDOG, Status.ABORTED]
    assert expected[0] == [Status.OK] * 3 + errors


@pytest.mark.parametrize(
    "pace",
    [{}, {"threads": 2}, {"threads": 3}, {"threads": 1, "quantum": 38}, {"quantum": 1}],
    ids=str,
)
def test_threads_and_quantum_change_nothing(pace):
    assert_same(history(NativeSimulation(LIMITED, **pace)), native_history(LIMITED))


@pytest.mark.parametrize("stall", [0, 0.3])
def test_sleep_changes_nothing(stall):
    topology = replace(TIMED, nics=1, bandwidth_limits=True, hbm_tb_per_s=0.2)
    awake = history(NativeSimulation(topology), sleep=False, stall=stall)
    assert_same(awake, native_history(topology, stall))


def test_classic_doorbells_take_the_same_cycles_too():
    topology = replace(QUICK, ring_read_ns=3)  # less than the memory's own latency

    def cycles(simulation):
        with Cluster(sim=simulation, doorbell="classic") as cluster:
            return cluster.all_reduce([np.ones(3000, np.float32)] * 2).cycles

    assert cycles(NativeSimulation(topology)) == cycles(VerilatorSimulation(topology))


def test_stalls_cost_cycles_and_follow_the_seed():
    other_seed = history(NativeSimulation(QUICK, seed=1), stall=0.3)["now"]
    assert native_history(QUICK)["now"] < native_history(QUICK, 0.3)["now"] != other_seed


def test_dropped_packets_leave_no_payload_behind():
    simulation = NativeSimulation(TIMED)
    with Cluster(sim=simulation) as cluster:
        Story(cluster).tell()
        simulation.advance(100_000)
        assert simulation._kernel.report.payloads == 0
