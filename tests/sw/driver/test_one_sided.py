"""Puts and signals by PEs, in many orders. tests/tb/simulators/test_pes.py has them on the RTL."""

import pickle

import numpy as np
import pytest

from msgengine import Cluster, PeError, Status, UsageError
from msgengine.sw.device import Simulation
from msgengine.sw.topology import Topology
from msgengine.tb.reference.simulation import ReferenceSimulation

SIZE = 10_000
DATA = np.random.default_rng(0).bytes(SIZE)


class Pair:
    def __init__(self, cluster):
        self.driver = cluster.driver
        self.window = self.driver.window(SIZE, signals=2)
        self.source = self.driver.allocate(0, SIZE)
        self.source.write(DATA)

    def programs(self):
        return self.driver.pe_program(0), self.driver.pe_program(1, pe=71)

    def fail(self, *programs):
        with pytest.raises(PeError) as caught:
            self.driver.launch(*programs).wait()
        return caught.value

    def assert_a_put_works(self):
        sender, receiver = self.programs()
        sender.store(self.source, DATA[::-1])
        sender.put(self.window, 1, self.source, signal=1, value=2**64 - 1)
        receiver.wait_signal(self.window, 1, 2**64 - 1)
        seen = receiver.load(self.window.buffers[1])
        assert self.driver.launch(sender, receiver).wait()[1].loaded[seen].tobytes() == DATA[::-1]


@pytest.fixture(params=range(4), ids=lambda seed: f"seed{seed}")
def pair(request):
    with Cluster(2, "reference", engines=1, seed=request.param) as cluster:
        pair = Pair(cluster)
        yield pair
        pair.assert_a_put_works()


@pytest.mark.parametrize("seed", range(5))
def test_every_rank_puts_into_every_window_and_its_own(seed):
    with Cluster(3, "reference", engines=1, seed=seed) as cluster:
        driver, programs = cluster.driver, []
        window = driver.window(3 * 5, signals=3, memory="sram")
        for rank in range(3):
            program, source = driver.pe_program(rank, pe=rank), driver.allocate(rank, 7)
            program.store(source, bytes([rank + 1] * 5), offset=2)
            for target in range(3):
                program.put(window, target, source, offset=5 * rank, source_offset=2, signal=rank)
            for peer in range(3):
                program.wait_signal(window, peer)
            seen = program.load(window.buffers[rank])
            programs.append(program)
        for result in driver.launch(*programs).wait():
            assert result.loaded[seen].tolist() == [1] * 5 + [2] * 5 + [3] * 5
        assert driver.simulation.traffic().host_accesses_during_run == 0


def test_after_a_flush_the_source_may_change(pair):
    sender, _ = pair.programs()
    sender.put(pair.window, 1, pair.source)
    sender.flush()
    sender.store(pair.source, bytes(SIZE))
    pair.driver.launch(sender).wait()
    assert pair.window.buffers[1].read().tobytes() == DATA


def test_a_signal_alone_follows_earlier_puts(pair):
    sender, receiver = pair.programs()
    sender.put(pair.window, 1, pair.source)
    sender.put(pair.window, 1, signal=0, value=7)
    receiver.wait_signal(pair.window, 0, 7)
    seen = receiver.load(pair.window.buffers[1])
    assert pair.driver.launch(sender, receiver).wait()[1].loaded[seen].tobytes() == DATA


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ({"lkey": 999}, Status.LOCAL_ACCESS),
        ({"local_addr": 1}, Status.LOCAL_ACCESS),
        ({"rkey": 999}, Status.REMOTE_ACCESS),
        ({"remote_addr": 1}, Status.REMOTE_ACCESS),
    ],
)
def test_a_refused_put_is_named_writes_nothing_and_is_not_signalled(pair, change, status):
    (sender, receiver), target = pair.programs(), pair.window.buffers[1]
    fields = {"local_addr": pair.source.addr, "lkey": pair.source.key}
    fields |= {"remote_addr": target.addr, "rkey": target.key}
    sender.put(pair.window, 1, pair.source, 8)
    sender.put_raw(1, length=SIZE, **{name: n + change.get(name, 0) for name, n in fields.items()})
    sender.put(pair.window, 1, pair.source, 0, signal=0)
    receiver.wait_signal(pair.window, 0)
    error = pair.fail(receiver, sender)
    assert str(error).startswith(f"rank 0, PE 0, step 1 (put_raw): {status.name}. ")
    assert [each.status for each in error.results] == [Status.ABORTED, status]
    assert pickle.loads(pickle.dumps(error)).result == error.result
    assert target.read().tobytes() == DATA[:8] + bytes(SIZE - 8)
    assert not pair.window.signals[1].read().any()


def test_one_pes_error_leaves_the_others_and_the_engines_alone(pair):
    bad, good = pair.driver.pe_program(0, 1), pair.driver.pe_program(0, 2)
    local = {"local_addr": pair.source.addr, "lkey": pair.source.key}
    bad.put_raw(1, **local, length=8, remote_addr=0, rkey=999, nic=0)
    good.compute(1 << 20)
    good.put(pair.window, 1, pair.source, nic=0)
    other = pair.driver.launch(good)
    assert pair.fail(bad).result.status is Status.REMOTE_ACCESS
    other.wait()
    assert pair.window.buffers[1].read().tobytes() == DATA


def test_a_signal_that_never_comes(pair):
    _, receiver = pair.programs()
    receiver.compute(10)
    receiver.wait_signal(pair.window, 0)
    assert str(pair.fail(receiver)) == (
        "rank 1, PE 71, step 1 (wait_signal): ABORTED. "
        "It waited for something that could never happen."
    )


def test_a_running_program_holds_its_pe_and_its_buffers_until_stopped(pair):
    sender, _ = pair.programs()
    sender.wait_signal(pair.window, 0)
    sender.put(pair.window, 1, pair.source)
    launch = pair.driver.launch(sender)
    for refused in (pair.window.free, pair.source.free):
        with pytest.raises(UsageError, match="is in use"):
            refused()
    with pytest.raises(UsageError, match="PE 0 of rank 0 has a program already"):
        pair.driver.launch(sender)
    launch.stop()
    with pytest.raises(PeError, match=r"ABORTED\. It was stopped"):
        launch.wait()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda p, k: k.put(p.window, 1, p.source, offset=1), "at offset 1 do not fit"),
        (lambda p, k: k.put(p.window, 1, p.source, SIZE, source_offset=1), "do not fit"),
        (lambda p, k: k.put(p.window, 2, p.source), "target must be from 0 to 1"),
        (lambda p, k: k.put(p.window, 1, p.window.buffers[1]), "needs a buffer of its rank"),
        (lambda p, k: k.put(p.source, 1, p.source), "expected a window"),
        (lambda p, k: k.put(p.window, 1, p.source, signal=2), "no signal 2: the window has 2"),
        (lambda p, k: k.put(p.window, 1, p.source, signal=0, value=-1), "value must be"),
        (lambda p, k: k.put(p.window, 1, p.source, nic=12), "nic must be from 0 to 11"),
        (lambda p, k: k.put(p.window, 1, p.source, value=5), "needs a signal"),
        (lambda p, k: k.put(p.window, 1), "needs a signal"),
        (lambda p, k: k.put(p.window, 1, length=8, signal=0), "needs a source"),
        (lambda p, k: p.driver.limit_polls(16), "log2 must be from 0 to 15"),
        (lambda p, k: k.store(p.source, "text"), "bytes or a numeric array"),
        (lambda p, k: k.release(p.window), "expected a trigger"),
        (lambda p, k: p.driver.pe_program(0, 72), "pe must be from 0 to 71"),
        (lambda p, k: p.driver.launch([k]), "launch takes this cluster's PE programs"),
        (lambda p, k: p.driver.launch(k, k), "has a program already"),
    ],
)
def test_mistakes_are_refused_and_add_no_step(mistake, message):
    with Cluster(2, "reference", engines=1) as cluster:
        pair = Pair(cluster)
        program, _ = pair.programs()
        with pytest.raises(UsageError, match=message):
            mistake(pair, program)
        assert cluster.driver.launch(program).wait()[0].began == []
        pair.assert_a_put_works()


def test_a_freed_window_is_refused_at_launch(cluster):
    pair = Pair(cluster)
    sender, _ = pair.programs()
    sender.put(pair.window, 1, pair.source)
    pair.window.free()
    with pytest.raises(UsageError, match="has been freed"):
        cluster.driver.launch(sender)


def test_puts_between_racks_take_the_scale_out_nics():
    with Cluster(sim="reference", topology=Topology(2, engines=1, rack_size=1)) as cluster:
        pair = Pair(cluster)
        with pytest.raises(UsageError, match="NIC 0 of rank 0 does not reach rank 1's rack"):
            pair.programs()[0].put(pair.window, 1, pair.source, nic=0)
        pair.assert_a_put_works()


def test_a_simulation_without_pes_refuses_them_and_still_runs_collectives():
    class Plain(ReferenceSimulation):
        name, has_pes, wait_for_pes = "plain", Simulation.has_pes, Simulation.wait_for_pes

    with Cluster(sim=Plain(Topology.small(2))) as cluster:
        with pytest.raises(UsageError, match="the simulator plain has no PEs"):
            cluster.driver.pe_program(0)
        assert cluster.all_reduce([np.int32([1])] * 2).outputs[0] == 2
