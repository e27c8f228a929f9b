"""The harness's protocol checks, against a top played by the test."""

import itertools
from collections import defaultdict

import pytest

from msgengine.hw.abi.format import NEVER
from msgengine.hw.lib import sleep
from msgengine.tb.models.axi_slave import ProtocolError
from msgengine.tb.simulators.instance import Instance
from msgengine.tb.simulators.options import Options
from msgengine.tb.simulators.pinout import Channel, Pinout

PINOUT = Pinout("top", (Channel("m_axis_t", False, 2, {"data": 2, "dest": 2}),), {}, {"wake_at": 8})
OFFER, BUSY, IDLE = "101", "001", "000"


class Port:
    def __init__(self):
        self._handle, self.bits = self, "0"

    def __len__(self):
        return 3

    def get_signal_val_binstr(self):
        return self.bits

    def set_signal_val_binstr(self, action, bits):
        self.bits = bits


def play(*cycles, stall=0):
    ports, beats = defaultdict(Port), []
    instance = Instance("rank 0 top 0", ports.__getitem__, PINOUT)
    instance.configure(Options(stall=stall), seed=0)
    instance.listen("m_axis", beats.append)
    for cycle, (status, payload) in zip(itertools.count(1), cycles):
        ports["status"].bits, ports["m_axis"].bits = status, payload
        instance.step(cycle)
    return beats


def test_each_offer_is_one_beat():
    beats = play((OFFER, "0110"), (OFFER, "1100"), (IDLE, "xxxx"))
    assert beats == [{"data": 2, "dest": 1}, {"data": 0, "dest": 3}]


@pytest.mark.parametrize(
    ("cycles", "stall", "complaint"),
    [
        ([(OFFER, "0000"), (BUSY, "0000")], 0.999, "top 0 m_axis: valid fell"),
        ([(OFFER, "0000"), (OFFER, "0001")], 0.999, "top 0 m_axis: the payload changed"),
        ([(OFFER, "x000")], 0, "top 0 m_axis: unknown bits in dest$"),
        ([("x01", "0000")], 0, "top 0: unknown bits in m_axis_tvalid$"),
        ([("100", "0000")], 0, "top 0: a valid output is high, but busy is low"),
    ],
)
def test_broken_rules_are_named(cycles, stall, complaint):
    with pytest.raises(ProtocolError, match=complaint):
        play(*cycles, stall=stall)


def test_never_is_that_of_the_rtl():
    assert NEVER == sleep.NEVER
