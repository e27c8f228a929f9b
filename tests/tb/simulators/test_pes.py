"""PEs beside the RTL: one model, and the same cycles on every simulator."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from msgengine import Cluster, DeviceError, PeError, Status, Subgraph
from msgengine.hw.abi.events import Lane
from msgengine.hw.abi.posted import Target
from msgengine.hw.abi.registers import EngineRegisters
from msgengine.hw.config import FULL
from msgengine.sw.pe import CREDITS, PES
from msgengine.sw.topology import Topology
from msgengine.tb.native.simulation import NativeSimulation

SMALL = Topology.small(2)
TIMED = Topology(2, engines=2, nics=2, bandwidth_limits=False)
NO_LATENCY = replace(SMALL, hbm_latency_ns=0, sram_latency_ns=0, posted_write_ns=0, path_ns=0)
DATA = np.arange(100, dtype=np.int32)


def story(cluster):
    """A put with its signal, a refused one, and two triggered sums of what was put."""
    driver, stream = cluster.driver, cluster.driver.stream()
    window, trigger = driver.window(DATA.nbytes), stream.trigger()
    sender, receiver, refused = driver.pe_program(0), driver.pe_program(1), driver.pe_program(0)
    local = {"local_addr": window.buffers[0].addr, "lkey": window.buffers[0].key}
    refused.put_raw(1, **local, length=8, remote_addr=0, rkey=999)
    with pytest.raises(PeError, match=r"step 0 \(put_raw\): REMOTE_ACCESS"):
        driver.launch(refused).wait()

    sender.store(window.buffers[0], DATA)
    sender.put(window, 1, window.buffers[0], signal=0)
    receiver.wait_signal(window, 0)
    for program in (sender, receiver):
        program.flush()
        for _ in range(2):
            program.release(trigger)
            program.wait_done(trigger)
        program.load(window.buffers[program.rank], np.int32)
    sums = cluster.compile("all_reduce", DATA.size, np.int32, in_place=True)
    stream.enqueue(*[stream.bind(sums, window.buffers, trigger=trigger)] * 2)
    launch = driver.launch(sender, receiver)
    stream.start()
    # Not yet `wait`, whose freeing of the PEs' memory may come before the stream's last record.
    assert None not in launch._reports()
    assert driver.simulation.traffic().host_accesses_during_run == 0
    results = launch.wait()
    stream.wait()
    for result in results:
        np.testing.assert_array_equal(list(result.loaded.values()), [4 * DATA])
    return [result.ended for result in results]


@cache
def native_story(topology, **pace):
    with Cluster(sim=NativeSimulation(topology, **{"threads": 1, **pace})) as cluster:
        return story(cluster)


@pytest.mark.parametrize(
    ("sim", "topology"),
    [("icarus", SMALL), ("verilator", TIMED), ("verilator", NO_LATENCY)],
    ids=["icarus", "verilator", "no latency"],
)
def test_cocotb_and_native_agree_cycle_for_cycle(sim, topology):
    with Cluster(sim=sim, topology=topology) as cluster:
        assert story(cluster) == native_story(topology)


def test_the_reference_runs_it_too():
    with Cluster(2, "reference") as cluster:
        story(cluster)


@pytest.mark.parametrize("pace", [{"quantum": 7}, {"threads": 2}], ids=str)
def test_threads_and_quantum_change_nothing(pace):
    assert native_story(TIMED, **pace) == native_story(TIMED)


@pytest.fixture
def cluster():
    with Cluster(sim=NativeSimulation(TIMED, threads=1)) as cluster:
        yield cluster


def test_a_put_passes_through_no_engine(cluster):
    driver = cluster.driver
    window, program = driver.window(4096), driver.pe_program(0)
    program.put(window, 1, window.buffers[0], signal=0)
    driver.simulation.record_events()
    driver.launch(program).wait()
    assert {event.block for event in driver.simulation.take_events()} == {Target.NIC}
    moved = [{name: n for name, n in driver.counters(rank).items() if n} for rank in range(2)]
    assert all(name.startswith("doorbell.") for counters in moved for name in counters)
    assert moved[0]["doorbell.requests"] == 2
    assert moved[0]["doorbell.sent_bytes"] == 4096 + 8
    assert "doorbell.memory_reads" not in moved[0]


def test_credits_keep_a_pe_out_of_the_engines_entries(cluster):
    assert FULL.engines * FULL.contexts * FULL.window + PES * CREDITS <= FULL.doorbell_entries
    driver, puts = cluster.driver, CREDITS + 20
    window, program = driver.window(puts), driver.pe_program(0)
    window.buffers[0].write(np.arange(puts).astype(np.uint8))
    for at in range(puts):
        program.put(window, 1, window.buffers[0], 1, offset=at, source_offset=at)
    driver.simulation.record_events()
    driver.launch(program).wait()
    changes = {Lane.LAUNCH: +1, Lane.COMPLETION: -1}
    held = np.cumsum([changes.get(event.lane, 0) for event in driver.simulation.take_events()])
    assert (held.max(), held[-1]) == (CREDITS, 0)
    assert (window.buffers[1].read() == window.buffers[0].read()).all()


def test_puts_share_the_nics_with_a_collective(cluster):
    driver, data = cluster.driver, np.arange(1 << 15, dtype=np.int32)
    window, programs = driver.window(data.nbytes), [driver.pe_program(0, pe) for pe in range(2)]
    window.buffers[0].write(data)
    for nic, program in enumerate(programs):
        half = {"offset": nic * data.nbytes // 2, "source_offset": nic * data.nbytes // 2}
        program.put(window, 1, window.buffers[0], data.nbytes // 2, nic=nic, **half)
        program.compute(1 << 14)
    alone = cluster.all_reduce([data] * 2).cycles
    for program in programs:
        for _ in range(4):
            program.put(window, 1, window.buffers[0], nic=program.pe)
    launch = driver.launch(*programs)
    driver.simulation.advance(1 << 14)
    beside = cluster.all_reduce([data] * 2)
    launch.wait()
    assert beside.cycles > alone
    assert (beside.outputs[0] == 2 * data).all()
    assert (window.buffers[1].read(np.int32) == data).all()


def test_no_payload_moves_before_the_trigger(cluster):
    driver, stream, idle = cluster.driver, cluster.driver.stream(), 100_000
    trigger, buffers = stream.trigger(), driver.window(DATA.nbytes).buffers
    programs = [driver.pe_program(rank) for rank in range(2)]
    for program in programs:
        program.compute(idle)
        program.store(buffers[program.rank], DATA)
        program.store(trigger.buffers[program.rank], np.uint64([1]))
    sums = cluster.compile("all_reduce", DATA.size, np.int32, in_place=True)
    stream.submit(stream.bind(sums, buffers, trigger=trigger))
    launch = driver.launch(*programs)
    driver.simulation.advance(idle)
    assert driver.simulation.traffic().payload_bytes == 0
    for counters in map(driver.counters, range(2)):
        assert counters["dispatcher.launches"] == counters["engine.wqes"] == sums.lanes
        assert counters["doorbell.requests"] == counters["engine.nmc_bytes"] == 0
    launch.wait()
    stream.wait()
    assert all((buffer.read(np.int32) == 2 * DATA).all() for buffer in buffers)


def test_only_a_live_trigger_makes_waits_poll_often(cluster):
    driver, stream = cluster.driver, cluster.driver.stream()
    address = EngineRegisters.POLL_LIMIT.address()

    def limit():
        return driver.chip(1).device.read_register(Target.ENGINE, 1, address)

    first, second = stream.trigger(), driver.stream().trigger()
    steps = [
        (first.free, 6),
        (first.free, 6),
        (second.free, 12),
        (lambda: driver.limit_polls(9), 9),
        (stream.trigger, 9),
        (lambda: driver.limit_polls(None), 6),
    ]
    for step, log2 in steps:
        step()
        assert limit() == log2


@pytest.mark.parametrize("pes_first", [False, True])
def test_work_that_is_never_released_is_an_error_with_bandwidth_limits_too(pes_first):
    with Cluster(2, "native", engines=1) as cluster:
        stream, program = cluster.driver.stream(), cluster.driver.pe_program(0)
        trigger = stream.trigger()
        stream.submit(stream.load({0: Subgraph(), 1: Subgraph()}, trigger=trigger))
        program.wait_done(trigger)
        launch = cluster.driver.launch(program)
        if pes_first:
            with pytest.raises(PeError, match="could never happen"):
                launch.wait()
        with pytest.raises(DeviceError, match="no PE has released it"):
            stream.wait()


@pytest.mark.parametrize("sim", ["native", "verilator"])
def test_a_long_computation_is_no_hang_but_an_endless_wait_is(sim):
    with Cluster(sim=sim, topology=SMALL) as cluster:
        window, program = cluster.driver.window(8), cluster.driver.pe_program(0)
        program.compute(1 << 32)
        program.wait_signal(window, 0)
        with pytest.raises(PeError) as caught:
            cluster.driver.launch(program).wait()
        assert (caught.value.result.status, caught.value.result.step) == (Status.ABORTED, 1)
