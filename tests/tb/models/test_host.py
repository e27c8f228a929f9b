import pytest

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
