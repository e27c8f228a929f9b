"""The study of the published traffic, and its limit."""

import pytest

from msgengine import UsageError
from msgengine.sw.topology import Topology
from msgengine.tb.studies import dlrm, run_study

NIC_BYTES_PER_US = 100e3 * 4096 / (4096 + 82)


@pytest.mark.parametrize(
    ("collective", "count", "bytes_on_a_nic"),
    [
        ("all_reduce", 1200, 2400 * 2 * 39 / 40 / 12),
        ("all_gather", 1200, 2400 * 39 / 12),
        ("all_to_all_v", [[1200] * 40] * 40, 2400 * 32 / 2),  # out of the rack of 8
        ("all_to_all_v", [[0, 1200, *[0] * 38]] + [[0] * 40] * 39, 2400 / 12),
    ],
)
def test_the_limit(collective, count, bytes_on_a_nic):
    limit = dlrm.limit_us(Topology(40), collective, count)
    assert limit == pytest.approx(bytes_on_a_nic / NIC_BYTES_PER_US)


def test_every_collective_runs_and_none_beats_its_limit(monkeypatch):
    monkeypatch.setattr(dlrm, "RANKS", 2)
    monkeypatch.setattr(dlrm, "EXCHANGE_BYTES", dlrm.EXCHANGE_BYTES[::17])
    figures = run_study("dlrm", scale=1e-4).as_json("dlrm")["figures"]
    assert (figures["ranks"], figures["scale"]) == (2, 1e-4)
    parts = [figures[f"{name}_us"] for name in ("all_reduce", "all_gather", "all_to_all_v")]
    assert figures["time_us"] == pytest.approx(sum(parts))
    assert figures["all_reduce_limit_us"] == pytest.approx(160_000 / 12 / NIC_BYTES_PER_US)
    assert 0 < figures["limit_us"] < figures["time_us"]


@pytest.mark.parametrize("scale", [0, -1, 2, float("nan")])
def test_a_bad_scale(scale):
    with pytest.raises(UsageError, match="--scale must be above 0 and at most 1"):
        run_study("dlrm", scale=scale)


def test_other_studies_have_no_scale():
    with pytest.raises(UsageError, match="study accuracy takes no --scale"):
        run_study("accuracy", scale=0.5)
