"""A sample of the seeded fault runs, and that their judge can fail."""

from unittest import mock

import pytest

from msgengine.sw.driver.connections import Connections
from msgengine.tb.models.transport.receiver import Receiver
from msgengine.tb.models.transport.sender import Sender
from msgengine.tb.signoff.fault_runs.scenarios import SCENARIOS
from msgengine.tb.signoff.fault_runs.trial import run_trial
from msgengine.tb.signoff.faults import sign_off

NAMES = [each.name for each in SCENARIOS]


def test_two_runs_of_each_scenario(capsys):
    sign_off(runs=2 * len(SCENARIOS))
    rows = capsys.readouterr().out.splitlines()[1:-2]
    assert [row[:24].strip() for row in rows] == [*NAMES, "all"]


def leave_a_hole(self, data, reject=Receiver._reject):
    """After a gap, the packet that was lost is taken but not written."""

    def place_nothing(addr, data, length):
        del self._place
        with mock.patch.object(self._nic, "dma"):
            return self._place(addr, data, length)

    self._place = place_nothing
    reject(self, data)


def overrun(self, addr, data, length, place=Receiver._place):
    return place(self, addr + 1, data, length)


@pytest.mark.parametrize(
    ("scenario", "owner", "method", "broken", "complaint"),
    [
        ("loss, light", Receiver, "_reject", leave_a_hole, "silent corruption"),
        ("loss, heavy", Sender, "_retry", lambda self: None, "unexpected error"),
        ("slow_rank", Receiver, "_place", overrun, "guard bytes"),
        ("dead_link", Connections, "_move", lambda self, key: None, "on the other NICs"),
    ],
)
def test_a_planted_bug_is_caught(monkeypatch, scenario, owner, method, broken, complaint):
    monkeypatch.setattr(owner, method, broken)
    seeds = range(NAMES.index(scenario), 8 * len(NAMES), len(NAMES))
    assert any(complaint in (run_trial(seed).violation or "") for seed in seeds)
