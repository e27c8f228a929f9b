"""What each algorithm does to floats."""

import ml_dtypes
import numpy as np
import pytest

from msgengine import Cluster
from msgengine.sw.algorithms import BUILT_IN
from msgengine.sw.topology import Topology

BFLOAT16 = ml_dtypes.bfloat16
each_algorithm = pytest.mark.parametrize("algorithm", BUILT_IN)


def on_racks(ranks, rack_size, seed=0, engines=1, sim="reference"):
    topology = Topology(ranks, engines=engines, rack_size=rack_size)
    return Cluster(sim=sim, topology=topology, seed=seed)


@each_algorithm
@pytest.mark.parametrize("op", ["sum", "avg"])
def test_every_rank_and_run_gets_the_same_bits_near_the_exact_sum(
    algorithm, op, sim, random_arrays
):
    arrays, results = random_arrays(7, 999, "bfloat16"), set()
    for seed, in_place in enumerate((False, True)):
        with on_racks(7, 4, seed, engines=1 + seed, sim=sim) as cluster:
            outputs = cluster.all_reduce(arrays, op, algorithm, in_place).outputs
        results |= {output.tobytes() for output in outputs}
    assert len(results) == 1
    exact = np.array(arrays, np.float64) / (7 if op == "avg" else 1)
    error = abs(outputs[0].astype(np.float64) - exact.sum(axis=0))
    assert (error <= 6 * 2**-8 * abs(exact).sum(axis=0)).all()


@pytest.mark.parametrize("algorithm", ["direct", "one_shot"])
def test_sixteen_ranks_are_summed_in_rank_order_and_rounded_once(algorithm, random_arrays):
    arrays = random_arrays(16, 100, "bfloat16")
    wanted = sum(array.astype(np.float32) for array in arrays).astype(BFLOAT16)
    with on_racks(16, 16) as cluster:
        assert cluster.all_reduce(arrays, "sum", algorithm).outputs[9].tobytes() == wanted.tobytes()


@each_algorithm
def test_a_nan_on_any_rank_wins_and_zeros_are_ordered(algorithm, sim):
    nans, zeros = np.where(np.eye(5), np.nan, 1), np.where(np.eye(5), -0.0, 0.0)
    arrays = np.hstack([nans, zeros, -zeros]).astype(np.float16)
    with on_racks(5, 3, sim=sim) as cluster:
        for op, zero in (("min", 0x8000), ("max", 0)):
            for output in cluster.all_reduce(arrays, op, algorithm).outputs:
                assert output.view(np.uint16).tolist() == [0x7E00] * 5 + [zero] * 10


def test_the_average_of_the_largest_value_is_that_value_except_hop_by_hop(sim):
    largest = ml_dtypes.finfo(BFLOAT16).max
    arrays = [np.full(10, largest)] * 10
    with on_racks(10, 16, sim=sim) as cluster:
        result = cluster.all_reduce(arrays, "avg")
        assert (np.array(result.outputs) == largest).all()
        assert result.overflow == ()
        result = cluster.all_reduce(arrays, "avg", "ring")
        assert np.isinf(result.outputs[0]).all()
        assert result.overflow == tuple(range(10))
        for name in ("all_reduce", "reduce_scatter", "reduce"):
            assert cluster.compile(name, 1 << 24, BFLOAT16, op="avg").schedule.roundings == 1


@pytest.mark.parametrize("algorithm", ["direct", "hierarchical"])
def test_an_average_over_two_racks_is_scaled_before_the_racks_are_summed(algorithm):
    with on_racks(32, 16) as cluster:
        result = cluster.all_reduce([np.float16(60000)] * 32, "avg", algorithm)
    assert result.outputs == [60000] * 32


def test_the_rank_on_which_a_nan_was_born_is_named(cluster):
    arrays = np.zeros((4, 4), np.float32)
    arrays[:2, 2] = np.inf, -np.inf
    result = cluster.reduce_scatter(arrays, algorithm="direct")
    assert (result.invalid, result.overflow) == ((2,), ())
