"""The figures of docs/performance.md. Cycle counts are deterministic, so they can be asserted."""

from dataclasses import replace

import pytest

from msgengine.tb.studies import doorbell, nmc, run_study


def figures(name):
    return run_study(name).as_json(name)["figures"]


@pytest.mark.parametrize("dtype", nmc.TYPES, ids=lambda dtype: dtype.name)
def test_long_sums_fill_the_port(dtype):
    assert 127 <= nmc.bytes_per_cycle(replace(nmc.LONG, dtype=dtype)) <= 128


def test_small_sums_nearly_do():
    assert 115 <= nmc.bytes_per_cycle(nmc.SMALL) <= 128


def test_latency_beyond_the_read_ahead_costs_rate():
    # Little's law: 1,024 beats of 128 bytes in flight, over 900 ns at 1.9 GHz.
    most = 1024 * 128 / (900 * 1.9)
    assert 0.9 * most < nmc.bytes_per_cycle(nmc.LONG, 900) < most


def test_a_chip_nears_a_third_of_its_sram_rate():
    assert 3.6 <= nmc.chip_tb_per_s("sram") <= 3.8


def test_a_chip_stays_within_a_third_of_its_hbm_rate():
    assert 1.8 <= nmc.chip_tb_per_s("hbm", passes=16) <= 6.1 / 3


@pytest.mark.signoff
def test_nmc():
    assert figures("nmc") == {
        "bytes_per_cycle": 128,
        "small_bytes_per_cycle": 128,
        "chip_sram_tb_per_s": pytest.approx(3.65, abs=0.005),
        "chip_hbm_tb_per_s": pytest.approx(1.98, abs=0.005),
    }


def test_latency():
    found = figures("latency")
    assert found["reduce_4k_cycles"] <= 100
    assert found["dependent_issue_cycles"] <= 8
    assert found["wqes_per_cycle"] >= 0.9
    for name in ("reduce_4k_cycles", "dependent_issue_cycles"):
        assert found[name] < found[f"firmware_{name}"] < found[name] + 120
    assert 1 / 85 < found["firmware_wqes_per_cycle"] < 1


def test_inference():
    found = figures("inference")
    assert found["one_sided_us"] < found["one_sided_seen_us"] <= 2
    assert found["triggered_us"] < found["host_launched_us"]


def test_the_express_doorbell_saves_the_ring_read():
    study = run_study("doorbell").as_json("doorbell")
    found, (sweep,) = study["figures"], study["sweeps"]
    assert study["inputs"]["ring_read_ns"] == {"value": 800, "kind": "published"}
    assert (found["express_memory_reads"], found["classic_memory_reads"]) == (0, 1)
    assert set(sweep["series"]["express"]) == {found["express_ns"]}

    two_cycles = 2 / 1.9
    savings = [classic - found["express_ns"] for classic in sweep["series"]["classic"]]
    assert savings == pytest.approx([read + two_cycles for read in sweep["x"]])
    assert found["classic_ns"] - found["express_ns"] == pytest.approx(800 + two_cycles)
    # An engine also has to store the request, at HBM's 300 ns.
    assert 1100 < found["classic_write_ns"] - found["express_write_ns"] < 1105


def test_cocotb_gives_the_same_doorbell_times(monkeypatch):
    def times():
        topology = replace(doorbell.PAIR, bandwidth_limits=False)
        return doorbell.doorbell_ns("classic", topology), doorbell.engine_write("classic", topology)

    on_native = times()
    monkeypatch.setattr(doorbell, "SIM", "verilator")
    assert times() == on_native
