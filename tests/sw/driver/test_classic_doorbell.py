"""The classic doorbell from end to end, on the reference and on the RTL."""

import numpy as np
import pytest

import msgengine
from msgengine.hw.abi.memory import HBM
from msgengine.hw.abi.posted import Target
from msgengine.hw.abi.registers import DoorbellRegisters, EngineRegisters
from msgengine.hw.abi.status import Status
from msgengine.sw.driver import DeviceError
from msgengine.sw.wqe import Subgraph

pytestmark = pytest.mark.parametrize("sim", ["reference", "native"])


def exchange(cluster, stream, messages, spoil=False):
    """Rank 0 sends rank 1 some bytes, one a message. Gives what arrived."""
    source, target = (cluster.driver.allocate(rank, messages) for rank in range(2))
    source.write(bytes(range(1, messages + 1)))
    sender, receiver = Subgraph(), Subgraph()
    there, back = stream.connect(0, 1)
    for n in range(messages):
        sender.send(there, source.addr + n, 1, source.key)
        receiver.recv(back, target.addr + n, 1, target.key)
    if spoil:
        receiver.raw(bytes(64))
    stream.submit(stream.load({0: sender, 1: receiver}))
    stream.wait()
    return list(target.read())


@pytest.mark.parametrize(("mode", "reads_a_request"), [("express", 0), ("Classic", 1)])
def test_only_classic_reads_memory(sim, mode, reads_a_request):
    arrays = [np.arange(50_000, dtype=np.int32) * rank for rank in range(3)]
    with msgengine.Cluster(3, sim, engines=2, doorbell=mode) as cluster:
        result = cluster.all_reduce(arrays, algorithm="ring")
        counters = cluster.driver.counters(1)
    assert all((output == sum(arrays)).all() for output in result.outputs)
    assert result.host_accesses_during_run == 0
    assert counters["doorbell.requests"] > 0
    assert counters["doorbell.memory_reads"] == reads_a_request * counters["doorbell.requests"]


def test_order_holds_over_several_laps_and_after_an_error(sim):
    with msgengine.Cluster(2, sim, engines=1, doorbell="classic") as cluster:
        stream = cluster.driver.stream()
        with pytest.raises(DeviceError) as failure:
            exchange(cluster, stream, 20, spoil=True)  # Its FLUSH overtakes the RECVs.
        record = failure.value.record
        assert (record.rank, record.status, record.wqe_index) == (1, Status.BLANK_WQE, 20)
        assert exchange(cluster, stream, 200) == list(range(1, 201))


@pytest.mark.parametrize(
    ("block", "register", "fields", "status"),
    [
        (Target.ENGINE, EngineRegisters.CLASSIC, {"addr": HBM.stop, "enable": 1}, "WRITE_ERROR"),
        (Target.NIC, DoorbellRegisters.RINGS, {"value": HBM.stop}, "READ_ERROR"),
    ],
)
def test_rings_outside_memory_give_an_error_record(sim, block, register, fields, status):
    with msgengine.Cluster(2, sim, engines=1, doorbell="classic") as cluster:
        device = cluster.driver.simulation.devices[1]
        device.write_register(block, 0, register.address(), register.format.pack(**fields))
        with pytest.raises(DeviceError) as failure:
            exchange(cluster, cluster.driver.stream(), 3)
    record = failure.value.record
    assert (record.rank, record.status.name, record.wqe_index) == (1, status, 0)


def test_the_mode_is_chosen_before_the_first_stream(sim):
    with msgengine.Cluster(1, sim, engines=1) as cluster:
        cluster.driver.stream()
        with pytest.raises(msgengine.Error, match="before making a stream"):
            cluster.driver.use_classic_doorbell()
