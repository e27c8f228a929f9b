"""Each rule of the monitors, broken on purpose on scripted ports."""

from types import SimpleNamespace

import pytest

from msgengine.tb.testkit import AxiMonitor, ChannelMonitor

AXI_FIELDS = {
    "ar": "id addr len size burst",
    "r": "id last",
    "aw": "id addr len size burst",
    "w": "last",
    "b": "id",
}


class Ports:
    """Stands in for a run. Each call of `edge` is one cycle; ports not named are zero."""

    def __init__(self, names):
        self.ports = dict.fromkeys(names, "output")
        self.dut = {name: SimpleNamespace(value="0") for name in names}
        self.steps, self.checks = [], []
        self.each_cycle, self.at_end = self.steps.append, self.checks.append

    def edge(self, **values):
        for name, port in self.dut.items():
            value = values.pop(name, 0)
            port.value = value if isinstance(value, str) else f"{value:b}"
        assert not values
        for step in self.steps:
            step()


def play_channel(*cycles):
    ports = Ports(["x_valid", "x_ready", "x_data", "x_y_valid", "x_y_ready"])
    monitor = ChannelMonitor(ports, "x")
    for count, (valid, ready, data) in enumerate(cycles):
        ports.edge(x_valid=valid, x_ready=ready, x_data=data, x_y_valid=count % 2)
    return monitor.transfers


def test_a_legal_channel_passes():
    assert play_channel((0, 0, "X"), (1, 0, 5), (1, 0, 5), (1, 1, 5), (1, 1, 6), (0, 1, 7)) == 2


@pytest.mark.parametrize(
    ("cycles", "complaint"),
    [
        ([(1, 0, 5), (0, 0, 5)], "valid fell"),
        ([(1, 0, 5), (1, 0, 6)], "data changed"),
        ([(1, 0, 5), (1, 1, 6)], "data changed"),
        ([("X", 1, 0)], "valid is X"),
        ([(0, "Z", 0)], "ready is Z"),
    ],
)
def test_a_broken_handshake_fails(cycles, complaint):
    with pytest.raises(AssertionError, match=complaint):
        play_channel(*cycles)


def play_axi(*beats):
    ports = Ports(
        [
            f"m_axi_{channel}{field}"
            for channel, fields in AXI_FIELDS.items()
            for field in f"valid ready {fields}".split()
        ]
    )
    monitor = AxiMonitor(ports, "m_axi")
    for channel, fields in beats:
        values = {"valid": 1, "ready": 1, **fields}
        ports.edge(**{f"m_axi_{channel}{field}": value for field, value in values.items()})
    for check in ports.checks:
        check()
    return monitor


def burst(channel, address, beats, identifier=0):
    return channel, {"id": identifier, "addr": address, "len": beats - 1, "size": 7, "burst": 1}


W, W_LAST, B = ("w", {}), ("w", {"last": 1}), ("b", {})
R, R_LAST = ("r", {}), ("r", {"last": 1})


def test_legal_axi_traffic_passes():
    up_to_the_page_end = [burst("ar", 4096 - 256 + 5, 2), burst("ar", 0, 1, identifier=1)]
    interleaved = [R, ("r", {"id": 1, "last": 1}), R_LAST]
    data_before_address = [W, W_LAST, burst("aw", 0, 2), B]
    assert play_axi(*up_to_the_page_end, *interleaved, *data_before_address).idle


@pytest.mark.parametrize(
    ("beats", "complaint"),
    [
        ([burst("ar", 4096 - 128, 2)], "cross 4 KB"),
        ([burst("aw", 8192 - 1, 2)], "cross 4 KB"),
        ([burst("aw", 0, 2), W_LAST], "wlast is wrong on beat 1 of 2"),
        ([W, burst("aw", 0, 1)], "wlast is wrong on beat 1 of 1"),
        ([burst("ar", 0, 2), R_LAST], "rlast is misplaced"),
        ([R_LAST], "no read asked for"),
        ([burst("aw", 0, 2), W, B], "before its write ended"),
        ([burst("ar", 0, 2), R], "unfinished"),
        ([burst("aw", 0, 1)], "unfinished"),
        ([W_LAST], "unfinished"),
        ([burst("aw", 0, 1), W_LAST], "unfinished"),
    ],
)
def test_a_broken_axi_rule_fails(beats, complaint):
    with pytest.raises(AssertionError, match=complaint):
        play_axi(*beats)
