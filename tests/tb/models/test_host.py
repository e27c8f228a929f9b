import pytest

from msgengine import Cluster, UsageError
from msgengine.hw.abi.packet import RECORD
from msgengine.hw.abi.posted import ADDRESS, Kind, Target
from msgengine.tb.models.host import Host


@pytest.mark.parametrize("first", [0, 2**31 - 1, 2**32 - 2])
def test_packets_retire_in_order_across_the_wrap(first):
    host = Host()
    host.set_head(1, 2, first)
    address = ADDRESS.pack(target=Target.HOST, kind=Kind.RETIRED, queue=2)
    numbers = [(first + step) % 2**32 for step in range(4)]
    for done, number in enumerate(numbers):
        retired = [host.has_retired({(1, 2): each}) for each in numbers]
        assert retired == [True] * done + [False] * (4 - done)
        host.receive(1, address, RECORD.pack(sequence=number))
    assert host.has_retired({(1, 2): numbers[-1]})
    assert not host.has_retired({(1, 2): numbers[-1], (0, 2): 0})


def test_the_reference_too_refuses_a_short_posted_write():
    with Cluster(1, "reference") as cluster, pytest.raises(UsageError, match="64 bytes, not 3"):
        cluster.driver.simulation.devices[0].post(0, bytes(3))
