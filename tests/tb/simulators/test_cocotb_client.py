"""The cocotb simulations: their cycle counts, and how their process ends."""

import os
import re
import select
import signal
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from msgengine.hw.abi import posted
from msgengine.hw.abi.events import Lane
from msgengine.hw.abi.posted import Kind, Target
from msgengine.hw.abi.registers import IDENTITY, MAGIC
from msgengine.hw.abi.wqe import Opcode
from msgengine.sw.cluster import Cluster
from msgengine.sw.driver import DeviceError
from msgengine.sw.errors import RunError, ToolError, UsageError
from msgengine.sw.topology import Topology
from msgengine.sw.wqe import Subgraph
from msgengine.tb.simulators.cocotb_client import IcarusSimulation, VerilatorSimulation

TOPOLOGY = Topology.small(2)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Where simulations keep their logs."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", None)
    return tmp_path


def history(simulator, topology=TOPOLOGY, seed=0, **options):
    """Every event and counter of a collective, and of a WAIT that polls until its watchdog."""
    simulation = simulator(topology, seed)
    simulation.configure(events=True, **options)
    with Cluster(2, simulation) as cluster:
        cluster.all_reduce([np.arange(45, dtype=np.float32)] * 2)
        stream, waiter = cluster.driver.stream(), Subgraph()
        waiter.wait(cluster.driver.allocate(0, 8, memory="sram").addr, "==", 1)
        stream.submit(stream.load({0: waiter}, watchdog_log2=9))
        with pytest.raises(DeviceError, match="WATCHDOG"):
            stream.wait()
        return simulation.take_events(), cluster.driver.counters(0), simulation.now


@pytest.mark.parametrize(
    ("topology", "stall"), [(TOPOLOGY, 0), (TOPOLOGY, 0.3), (Topology(2, engines=1, nics=2), 0)]
)
def test_sleep_changes_nothing(topology, stall):
    asleep = history(VerilatorSimulation, topology, stall=stall)
    assert history(VerilatorSimulation, topology, stall=stall, sleep=False) == asleep


def test_icarus_and_verilator_agree_and_stalls_follow_the_seed():
    stalled = history(VerilatorSimulation, seed=1, stall=0.3)
    assert history(IcarusSimulation, seed=1, stall=0.3) == stalled
    assert history(VerilatorSimulation, seed=2, stall=0.3) != stalled


def test_events_tell_a_subgraphs_story_only_when_asked():
    simulation = VerilatorSimulation(TOPOLOGY)
    with Cluster(2, simulation) as cluster:
        stream, subgraph = cluster.driver.stream(), Subgraph()
        subgraph.set(cluster.driver.allocate(1, 8).addr, 1)
        work = stream.load({1: subgraph})
        for events in (False, True):
            simulation.configure(events=events)
            stream.submit(work)
            stream.wait()
        story = [each for each in simulation.take_events() if each.block == Target.ENGINE]
        assert [(each.rank, each.lane) for each in story] == [(1, lane) for lane in Lane]
        assert story[1].fields["opcode"] == Opcode.SET
        assert simulation.take_events() == []


def test_idle_time_is_jumped_and_a_hopeless_wait_returns(scratch):
    with closing(VerilatorSimulation(TOPOLOGY)) as simulation:
        for cycles in (0, 1, 10**12, 7):
            before = simulation.now
            simulation.advance(cycles)
            assert simulation.now == before + cycles
        assert not simulation.wait({(0, 0): 0})
        assert simulation.devices[1].read_register(Target.NIC, 1, 0) & 0xFFFFFFFF == MAGIC
    simulation.close()
    assert not list(scratch.iterdir())


def test_bad_calls_are_refused_and_the_simulation_goes_on():
    with closing(VerilatorSimulation(TOPOLOGY)) as simulation:
        device = simulation.devices[0]
        device.write_register(Target.ENGINE, 0, IDENTITY.address(), 1)
        nowhere = posted.ADDRESS.pack(target=Target.NIC, unit=2)
        for complaint, call, *arguments in [
            ("engine 0 has no writable register at 0x0", simulation.settle),
            ("no readable register at 0x7f8", device.read_register, Target.NIC, 0, 0x7F8),
            ("rank 0 has no engine 1", device.read_register, Target.ENGINE, 1, 0),
            ("does not fit", device.write_register, Target.ENGINE, 0, 0, 1 << 64),
            ("not wholly in HBM", device.read_memory, 1 << 39, 1),
            ("has no block", device.post, nowhere, bytes(64)),
            ("64 bytes, not 3", device.post, nowhere, bytes(3)),
            ("cycles must be from 0", simulation.advance, -1),
            ("cycles must be a whole number", simulation.advance, "1"),
            ("smaller size", simulation.check_job_size, simulation.topology, 1 << 30),
        ]:
            with pytest.raises(UsageError, match=complaint):
                call(*arguments)
        assert device.read_register(Target.ENGINE, 0, 0) & 0xFFFFFFFF == MAGIC


@pytest.mark.parametrize("topology", [Topology.small(9), replace(TOPOLOGY, engines=16)])
def test_a_large_topology_is_refused_before_any_build(topology):
    with pytest.raises(UsageError, match="use fewer ranks"):
        VerilatorSimulation(topology)


def log_named_by(error):
    return Path(re.search("Its log is (.*)", str(error.value))[1]).read_text()


def test_a_stray_posted_write_names_its_source_and_the_log():
    with closing(VerilatorSimulation(TOPOLOGY)) as simulation:
        engine = posted.ADDRESS.pack(target=Target.ENGINE, kind=Kind.LAUNCH)
        simulation.devices[1].post(engine, posted.LAUNCH.encode(version=1, reply_to=0))
        with pytest.raises(RunError, match=r"cycle \d+: rank 1 engine 0 posted a write") as error:
            simulation.advance(200)
        assert "posted a write" in log_named_by(error)


def test_a_crash_names_the_log():
    with closing(VerilatorSimulation(TOPOLOGY)) as simulation:
        simulation._process.kill()
        with pytest.raises(ToolError, match="ended unexpectedly, with status -9") as error:
            simulation.advance(1)
        assert "cocotb" in log_named_by(error)
        with pytest.raises(UsageError, match="has ended"):
            simulation.advance(1)


ENDLESS_RUN = """
import sys
from msgengine.sw.simulators import start_simulation
simulation = start_simulation(sys.argv[1], 2, None, 0)
simulation.configure(sleep=False)
try:
    print(simulation._process.pid, flush=True)
    simulation.advance(10**12)
except KeyboardInterrupt:
    sys.exit(130)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="waits on a pidfd")
@pytest.mark.parametrize("sim", ["verilator", "icarus"])
@pytest.mark.parametrize("ending", ["ctrl-c", "killed"])
def test_the_simulator_ends_with_its_parent(sim, ending, scratch):
    command = [sys.executable, "-c", ENDLESS_RUN, sim]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as parent:
        simulator = os.pidfd_open(int(parent.stdout.readline()))
        try:
            assert not select.select([simulator], [], [], 0.3)[0]
            if ending == "ctrl-c":
                os.killpg(parent.pid, signal.SIGINT)
                assert parent.wait(60) == 130
                assert not list(scratch.iterdir())
        finally:
            parent.kill()
    assert select.select([simulator], [], [], 60)[0]
    os.close(simulator)
