"""The GEMM model against closed forms, and beside the RTL's traffic."""

import re
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from msgengine import Cluster, UsageError
from msgengine.sw.topology import Topology
from msgengine.tb.native import tiling
from msgengine.tb.native.gemm import Gemm, GemmRun
from msgengine.tb.native.simulation import NativeSimulation
from msgengine.tb.studies import isolation, run_study

CHIP = Topology(1, engines=1, nics=1)
PAIR = Topology(2, engines=2, nics=4)
MIB = 1 << 20


def alone(gemm, **inputs):
    with Cluster(topology=replace(CHIP, **inputs)) as cluster:
        return GemmRun(cluster, gemm).wait()


def test_the_smallest_is_a_load_a_step_and_a_store():
    hbm, sram = 1 + 570, 1 + 114
    assert alone(Gemm(1, 1, 1, use_sram=False)) == hbm + 1 + hbm
    assert alone(Gemm(1, 1, 1)) == hbm + sram + 1 + hbm


@pytest.mark.parametrize(("dtype", "tflop_per_s"), [("tf32", 280), ("BF16", 560)])
def test_double_buffering_hides_memory_behind_a_large_gemm(dtype, tflop_per_s):
    seconds = alone(Gemm(4096, 4096, 4096, dtype)) / 1.9e9
    assert 0.985 * tflop_per_s < 2 * 4096**3 / seconds / 1e12 < tflop_per_s


@pytest.mark.parametrize(
    ("use_sram", "slow", "mib"),
    [
        # A, B and C have 64 MiB each. A is needed four times and B twice.
        (False, "hbm_tb_per_s", 4 * 64 + 2 * 64 + 64),
        (True, "hbm_tb_per_s", 64 + 64 + 64),
        (True, "sram_tb_per_s", (1 + 4) * 64 + (1 + 2) * 64),
    ],
)
def test_a_slow_memory_shows_the_bytes_that_it_moves(use_sram, slow, mib):
    cycles = alone(Gemm(4096, 4096, 4096, use_sram=use_sram), **{slow: 0.002})
    assert cycles / 1.9e9 * 0.002e12 == pytest.approx(mib * MIB, rel=0.005)


@pytest.mark.parametrize("dtype", ["tf32", "bf16"])
def test_the_largest_buffers_fit_a_pe(dtype):
    plan = tiling.plan_of(Gemm(12 * 192, 6 * 192, 4096, dtype), 1)
    assert (plan.row_passes, plan.column_passes) == (1, 1)
    assert 2 * (plan.a_bytes + plan.b_bytes + 192 * 192 * 4) == 480 << 10 < tiling.LOCAL_BYTES


def test_gemms_follow_each_other_and_only_on_the_chosen_ranks():
    gemm = Gemm(500, 300, 100)
    with Cluster(topology=PAIR) as cluster:
        start, once = cluster.driver.simulation.now, alone(gemm)
        running = GemmRun(cluster.group([1]), gemm, times=2)
        with pytest.raises(UsageError, match="PEs of rank 1 are busy"):
            GemmRun(cluster, gemm)
        assert GemmRun(cluster.group([0]), gemm).wait() == once
        assert running.wait() == 2 * once
        middle = start + once
        assert running.spans == [[range(start, middle), range(middle, middle + once)]]


def beside_an_all_reduce(**pace):
    with Cluster(sim=NativeSimulation(PAIR, **pace)) as cluster:
        running = GemmRun(cluster, Gemm(2048, 2048, 16), times=2)
        result = cluster.all_reduce([np.ones(1 << 16, np.int32)] * 2)
        assert (np.array(result.outputs) == 2).all()
        running.wait()
        return result.cycles, running.spans


def test_arbitration_depends_on_neither_threads_nor_quantum():
    usual = beside_an_all_reduce(threads=1)
    assert usual == beside_an_all_reduce(threads=1, quantum=7) == beside_an_all_reduce(threads=2)


def test_a_memory_bound_gemm_and_an_all_reduce_slow_each_other():
    (bound,) = isolation.measure(2, 2 * MIB, [Gemm(2048, 2048, 16)])
    assert bound.slowdown_percent > 10
    assert bound.kept_percent < 90


def test_the_example(capsys):
    runpy.run_path(str(Path(__file__).parents[3] / "examples/gemm_beside_all_reduce.py"))
    found = re.findall(r"takes (\d+) cycles alone and (\d+)", capsys.readouterr().out)
    compute_bound, memory_bound = (int(beside) / int(alone) for alone, beside in found)
    assert 1 <= compute_bound < 1.1 < memory_bound


@pytest.mark.parametrize(
    ("cluster", "complaint"),
    [
        ({"ranks": 1, "sim": "reference"}, "reference has no model .* needs the simulator native"),
        ({"topology": Topology.small(1)}, "set bandwidth_limits to true"),
    ],
)
def test_what_cannot_share_bandwidth_refuses(cluster, complaint):
    with Cluster(**cluster) as ranks, pytest.raises(UsageError, match=complaint):
        GemmRun(ranks, Gemm(64, 64, 64))


@pytest.mark.parametrize(
    "arguments",
    [(0, 1, 1), (1, 1.5, 1), (1, 1, 1 << 40), (1, 1, 1, "int8"), (1, 1, 1, "tf32", "no")],
)
def test_bad_shapes_are_refused(arguments):
    with pytest.raises(UsageError, match="GEMM"):
        Gemm(*arguments)


def test_a_list_of_ranks_is_refused():
    with pytest.raises(UsageError, match="expected a Cluster"):
        GemmRun([0], Gemm(64, 64, 64))


@pytest.mark.signoff
def test_the_papers_gemm_is_isolated_and_a_memory_bound_one_is_not():
    found = run_study("isolation").as_json("isolation")["figures"]
    assert 0 < found["gemm_slowdown_percent"] < 0.5
    assert found["all_reduce_kept_percent"] >= 90
    assert found["memory_bound_slowdown_percent"] > 10
