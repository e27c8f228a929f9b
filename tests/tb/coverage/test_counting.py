"""Coverage counts what a case made the RTL do, and no more."""

from msgengine.tb.benches.lib import DEPTH, SRAM_QUEUE
from msgengine.tb.build import build
from msgengine.tb.coverage import tally
from msgengine.tb.coverage.counting import counting, label
from msgengine.tb.coverage.forks import Forks
from msgengine.tb.coverage.runs import run_once
from msgengine.tb.coverage.tally import Kind
from msgengine.tb.plan.rows import Point
from msgengine.tb.runner import discovery

FULL = Point("level.full", f"stored == {DEPTH} && i_valid")
OVERFULL = Point("level.overfull", f"stored > {DEPTH}")


def test_counts_follow_the_run():
    (case,) = discovery.select("lib.sram_queue", long=False).cases
    with Forks(build(counting(SRAM_QUEUE, [FULL, OVERFULL]), "verilator")) as model:
        whole, cut_short = run_once(case, model), run_once(case, model, cycles=8)
    assert not whole.failure and "limit of 8 cycles" in cut_short.failure

    every, hit = tally.keys(whole.counts())
    wanted = set(tally.counters(SRAM_QUEUE, every))
    assert tally.hit_points(hit) == {label(FULL)}
    assert {counter.kind for counter in wanted} == set(Kind)
    toggles = [counter for counter in wanted if counter.kind is Kind.TOGGLE]
    port_bits, flip_flops = 2 * (16 + 2) + 1, 3 * 3 + 16 + 1
    assert len(toggles) == 2 * (port_bits + flip_flops)
    missed = wanted - set(tally.counters(SRAM_QUEUE, hit))
    assert {counter.what for counter in missed} <= {"rst:0->1"}

    _, hit = tally.keys(cut_short.counts())
    missed = {counter.what for counter in wanted - set(tally.counters(SRAM_QUEUE, hit))}
    assert not tally.hit_points(hit)
    assert "stored[2]:0->1" in missed and "stored[0]:0->1" not in missed
    assert any(what.startswith("cond_then") and "read_addr" in what for what in missed)
