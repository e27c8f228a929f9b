"""What `native` refuses, how it ends, and what its memory costs."""

import resource
import signal
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

from msgengine import Cluster, DeviceError, Status, Subgraph
from msgengine.hw.abi import posted
from msgengine.hw.abi.memory import HBM, SRAM
from msgengine.hw.abi.posted import Kind, Target
from msgengine.hw.abi.registers import IDENTITY, MAGIC, DoorbellRegisters, EngineRegisters
from msgengine.sw.device import Endpoint
from msgengine.sw.errors import RunError, UsageError
from msgengine.sw.topology import Topology
from msgengine.tb.native.simulation import NativeSimulation
from msgengine.tb.studies import simspeed

TOPOLOGY = Topology(2, engines=1, nics=2, scale_out_nics=1, rack_size=1)


@pytest.fixture
def simulation():
    with closing(NativeSimulation(TOPOLOGY)) as simulation:
        yield simulation


def test_idle_time_is_jumped_and_a_hopeless_wait_returns(simulation):
    for cycles in (0, 1, 10**12, 7):
        before = simulation.now
        simulation.advance(cycles)
        assert simulation.now == before + cycles
    assert not simulation.wait({(0, 0): 0})
    assert simulation.devices[1].read_register(Target.NIC, 1, 0) & 0xFFFFFFFF == MAGIC


@pytest.mark.parametrize("memory", ["hbm", "sram"])
def test_polls_are_no_progress_though_they_use_bandwidth(memory):
    def limit(cycle, _):
        assert cycle < 10**6

    with Cluster(topology=TOPOLOGY) as cluster:
        cluster.driver.simulation.on_progress = limit
        stream, code = cluster.driver.stream(), Subgraph()
        code.wait(cluster.driver.allocate(0, 8, memory=memory).addr, "==", 1)
        stream.submit(stream.load({0: code}, watchdog_log2=0))
        with pytest.raises(DeviceError) as failure:
            stream.wait()
    assert failure.value.record.status is Status.ABORTED


def test_bad_calls_are_refused_and_the_simulation_goes_on(simulation):
    device = simulation.devices[0]
    device.write_register(Target.ENGINE, 0, IDENTITY.address(), 1)
    for complaint, call, *arguments in [
        ("engine 0 has no writable register at 0x0", simulation.settle),
        ("rank 0 has no engine 1", device.read_register, Target.ENGINE, 1, 0),
        ("not wholly in HBM", device.read_memory, HBM.stop - 1, 2),
        ("not wholly in HBM", device.write_memory, -1, b"1"),
        ("cycles must be from 0", simulation.advance, -1),
        ("cycles must be a whole number", simulation.advance, 1.5),
        ("seed must be a whole number", NativeSimulation, TOPOLOGY, None),
        ("must be a number", lambda: simulation.configure(stall="0.3")),
        ("scale-up network of rack 0, and cannot", device.connect, 0, 0, Endpoint(1, 0, 0), 0),
        ("threads must be at least 1", lambda: NativeSimulation(TOPOLOGY, threads=0)),
        ("do not fit in this machine", simulation.check_job_size, TOPOLOGY, 1 << 50),
        ("stall is 1", lambda: simulation.configure(stall=1)),
    ]:
        with pytest.raises(UsageError, match=complaint):
            call(*arguments)
    assert device.read_register(Target.ENGINE, 0, 0) & 0xFFFFFFFF == MAGIC


def test_a_stray_posted_write_names_its_source_and_ends_the_simulation(simulation):
    engine = posted.ADDRESS.pack(target=Target.ENGINE, kind=Kind.LAUNCH)
    simulation.devices[1].post(engine, posted.LAUNCH.encode(version=1, reply_to=0))
    with pytest.raises(RunError, match="rank 1 engine 0 posted a write to 0x00000000"):
        simulation.advance(2000)
    for call in (lambda: simulation.advance(1), lambda: simulation.devices[0].read_memory(0, 1)):
        with pytest.raises(UsageError, match="has ended"):
            call()


def test_memory_costs_only_where_it_is_touched(simulation):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    device, edges = simulation.devices[1], [*range(1 << 30, HBM.stop, 1 << 30), SRAM.stop - 4]
    for edge in edges:
        device.write_memory(edge - 4, edge.to_bytes(8, "little"))
    for edge in edges:
        assert device.read_memory(edge - 5, 9) == b"\0" + edge.to_bytes(8, "little")
    assert resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before < 10 * len(edges)


def test_the_top_of_hbm_reaches_a_peer_across_the_4_gib_line():
    with Cluster(topology=TOPOLOGY) as cluster:
        stream, graph, data = cluster.driver.stream(), Subgraph(), bytes(range(256)) * 40
        source = cluster.driver.allocate(0, len(data), addr=HBM.stop - len(data))
        target = cluster.driver.allocate(1, len(data), addr=(1 << 32) - 5120)
        source.write(data)
        qp = stream.connect(0, 1, nic=1)[0]
        graph.write(qp, source.addr, len(data), source.key, target.addr, target.key)
        stream.submit(stream.load({0: graph}))
        stream.wait()
        assert target.read().tobytes() == data
        assert cluster.driver.simulation.traffic().cross_rack_bytes == len(data)


ENDLESS_RUN = """
import sys
from msgengine.sw.topology import Topology
from msgengine.tb.native.simulation import NativeSimulation
simulation = NativeSimulation(Topology(2, engines=1, nics=1), threads=2)
simulation.configure(sleep=False)
simulation.on_progress = lambda cycle, traffic: print(cycle, flush=True)
try:
    simulation.advance(10**12)
except KeyboardInterrupt:
    sys.exit(130)
"""


def test_progress_is_reported_and_ctrl_c_stops_a_run():
    with subprocess.Popen([sys.executable, "-c", ENDLESS_RUN], stdout=subprocess.PIPE) as run:
        try:
            assert 0 < int(run.stdout.readline()) < int(run.stdout.readline())
            run.send_signal(signal.SIGINT)
            assert run.wait(60) == 130
        finally:
            run.kill()


def test_simspeed_measures_every_figure():
    load = simspeed.Load(shared_bytes=4096, engine_bytes=1 << 16, rack_bytes=4096, runs=1)
    figures = simspeed.measure(load, Topology(2, engines=1, nics=1)).figures
    assert {"native_over_cocotb", "native_over_bare_verilator", "two_core_speedup"} < set(figures)
    assert all(0 < figure.value < np.inf for figure in figures.values())


@pytest.mark.signoff
def test_a_rack_uses_every_engine_and_scale_up_nic():
    count = 8 << 20
    with Cluster(16) as cluster:
        dtype = np.dtype("bfloat16")
        arrays = [np.resize(np.arange(rank, rank + 8).astype(dtype), count) for rank in range(16)]
        expected = np.resize(np.arange(120, 248, 16).astype(dtype), count)
        assert all(np.array_equal(each, expected) for each in cluster.all_reduce(arrays).outputs)
        for device in cluster.driver.simulation.devices:
            for engine in range(16):
                assert device.read_register(Target.ENGINE, engine, EngineRegisters.WQES.address())
            requests = DoorbellRegisters.REQUESTS.address()
            used = [nic for nic in range(12) if device.read_register(Target.NIC, nic, requests)]
            assert used == list(range(10))
