"""How faults are written."""

import pytest

from msgengine import Cluster, UsageError
from msgengine.sw.faults import Fault, Kind, read_fault
from msgengine.sw.topology import Topology

TOPOLOGY = Topology(4, engines=2, nics=3)


@pytest.mark.parametrize(
    ("spec", "fault"),
    [
        ("loss", Fault(Kind.LOSS, rate=0.01)),
        ("Corruption: RATE = 5% , nic=2,", Fault(Kind.CORRUPTION, nic=2, rate=0.05)),
        ("loss:rate=1e-05,at=7,until=8", Fault(Kind.LOSS, rate=1e-5, at=7, until=8)),
        ("dead-nic:nic=0,rank=3", Fault(Kind.DEAD_NIC, rank=3, nic=0)),
        ("read_error:rank=0,port=A,engine=1", Fault(Kind.READ_ERROR, 0, engine=1, port="a")),
        ("full_queue:rank=0,at=10", Fault(Kind.FULL_QUEUE, 0, at=10, until=50_010)),
    ],
)
def test_a_fault_reads_as_it_prints(spec, fault):
    assert read_fault(spec, TOPOLOGY) == fault
    assert read_fault(str(fault), TOPOLOGY) == fault


def test_options_may_be_arguments():
    assert read_fault("reset:at=5", TOPOLOGY, rank=1, until=None) == Fault(Kind.RESET, 1, at=5)
    with pytest.raises(UsageError, match="given twice"):
        read_fault("reset:rank=0", TOPOLOGY, rank=1)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("", "unknown fault ''; choose from loss, corruption"),
        (None, "a fault is text"),
        ("loss:0.1", "fault 'loss:0.1': expected NAME=VALUE"),
        ("loss:rate=2", "rate must be from 0 to 1, not 2"),
        ("loss:rate=nan", "rate must be from 0 to 1, not 'nan'"),
        ("slow_rank:rank=0,rate=1", "rate must be from 0 to 0.99"),
        ("loss:port=a", "loss has no option 'port'; it takes rank, nic, rate, until, at"),
        ("dead_link", "dead_link needs rank= and nic="),
        ("reset:rank=4", "rank must be from 0 to 3, not 4"),
        ("reset:rank=one", "rank must be a whole number, not 'one'"),
        ("reset:rank=0,at=-1", "at must be from 0 to"),
        ("loss:at=9,until=9", "until must be from 10 to"),
        ("write_error:rank=0,port=a", "unknown port 'a'; choose from s, semaphore"),
        ("read_error:rank=0,port=dma,engine=0", "port dma takes no engine="),
    ],
)
def test_mistakes(spec, message):
    with pytest.raises(UsageError, match=message):
        read_fault(spec, TOPOLOGY)


@pytest.mark.parametrize(
    "spec", ["reset:rank=0", "slow_rank:rank=0", "full_queue:rank=0", "read_error:rank=0,port=a"]
)
def test_the_reference_refuses_what_needs_rtl(spec):
    with Cluster(2, "reference") as cluster:
        with pytest.raises(UsageError, match=r"cannot inject .*`native` has every fault"):
            cluster.inject(spec)
        assert cluster.strikes() == []
        cluster.barrier()
