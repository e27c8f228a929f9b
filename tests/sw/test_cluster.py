"""`Cluster.all_reduce` on the reference, against numpy."""

import subprocess
import sys
from unittest.mock import Mock

import ml_dtypes
import numpy as np
import pytest

import msgengine
from msgengine import Cluster, UsageError
from msgengine.sw.topology import Topology
from msgengine.tb.reference.simulation import ReferenceSimulation


def assert_all_equal(outputs, expected):
    for output in outputs:
        assert (output.dtype, output.shape) == (expected.dtype, expected.shape)
        assert output.tobytes() == expected.tobytes()


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("ranks", [1, 2, 3, 4, 5, 6, 7])
def test_counts_around_the_number_of_ranks(ranks, in_place, random_arrays, ring_sum):
    with Cluster(ranks, "reference", seed=ranks) as cluster:
        for count in (0, 1, ranks - 1, ranks, ranks + 1):
            arrays = random_arrays(ranks, count)
            result = cluster.all_reduce(arrays, "sum", "ring", in_place)
            assert len(result.outputs) == ranks
            assert_all_equal(result.outputs, ring_sum(arrays))


@pytest.mark.parametrize(("ranks", "in_place"), [(24, False), (24, True), (40, True)])
def test_subgraphs_longer_than_the_window(ranks, in_place, random_arrays, ring_sum):
    arrays = random_arrays(ranks, 101, "bfloat16")
    with Cluster(ranks, "reference", engines=1) as cluster:
        result = cluster.all_reduce(arrays, "sum", "ring", in_place)
    assert_all_equal(result.outputs, ring_sum(arrays))


@pytest.mark.parametrize(
    ("dtype", "nan"), [(np.float32, 0x7FC00000), (np.float16, 0x7E00), (ml_dtypes.bfloat16, 0x7FC0)]
)
def test_special_values(dtype, nan):
    arrays = [np.array(row, dtype) for row in ([np.inf, -np.nan, -0.0], [-np.inf, 1, -0.0])]
    with Cluster(2, "reference") as cluster:
        output = cluster.all_reduce(arrays).outputs[0]
    assert output.view(f"u{output.itemsize}").tolist() == [nan, nan, 1 << 8 * output.itemsize - 1]


def test_arrays_keep_their_shape_and_never_change(cluster):
    grid = np.arange(24, dtype=np.int32).reshape(4, 6)
    arrays = [grid.copy(), np.asfortranarray(grid), grid.astype(">i4"), grid.repeat(2, 1)[:, ::2]]
    assert_all_equal(cluster.all_reduce(arrays, in_place=True).outputs, 4 * grid)
    assert all((array == grid).all() for array in arrays)
    assert_all_equal(cluster.all_reduce([np.float16(2)] * 4).outputs, np.array(8, np.float16))


def test_an_untimed_result_has_no_time(cluster):
    result = cluster.all_reduce([np.ones(4, np.float32)] * 4)
    assert (result.sim, result.algorithm) == ("reference", "one_shot")
    assert (result.cycles, result.time_us) == (None, None)


def test_programs_are_cached(cluster):
    program = cluster.compile("all_reduce", 10, np.float32)
    assert cluster.compile("AllReduce", 10, "float", algorithm="Auto") is program
    assert cluster.compile("all_reduce", 10, np.float32, in_place=True) is not program


ONES = np.ones(5, np.float32)


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        ([ONES] * 3, {}, "expected 4 arrays"),
        (None, {}, "list of arrays"),
        ([[1, [2]]] * 4, {}, "list of arrays"),
        ([ONES, ONES, ONES[:4], ONES], {}, r"rank 0 .*\(5,\).* rank 2 .*\(4,\)"),
        ([ONES, ONES.astype(np.int32), ONES, ONES], {}, "rank 0 has float32.* rank 1 has int32"),
        ([np.ones(5, complex)] * 4, {}, "no complex128"),
        (["text"] * 4, {}, "the engine has no"),
        ([np.ma.masked_equal(ONES, 1)] * 4, {}, "masked"),
        ([ONES] * 4, {"op": "xor"}, "xor is for integers"),
        ([ONES] * 4, {"op": ["sum"]}, "unknown operator"),
        ([ONES] * 4, {"algorithm": "star"}, "choose from auto, direct"),
        ([ONES] * 4, {"in_place": "no"}, "True or False"),
        ([np.broadcast_to(ONES[0], 2**34)] * 4, {}, "too many"),
    ],
)
def test_a_mistake_is_named_and_the_cluster_goes_on(cluster, arrays, options, message):
    with pytest.raises(UsageError, match=message):
        cluster.all_reduce(arrays, **options)
    assert_all_equal(cluster.all_reduce([ONES] * 4).outputs, 4 * ONES)


@pytest.mark.parametrize(
    "options",
    [
        {"ranks": 0},
        {"ranks": 10**9},
        {"ranks": 2.0},
        {"engines": 0},
        {"engines": 17},
        {"seed": -1},
        {"sim": "vcs"},
        {"sim": None},
    ],
)
def test_a_cluster_that_cannot_be(options):
    with pytest.raises(UsageError):
        Cluster(**{"ranks": 2, "sim": "reference", **options})


def test_a_closed_cluster_says_so(cluster):
    cluster.all_reduce([ONES] * 4)
    cluster.close()
    with pytest.raises(UsageError, match="closed"):
        cluster.all_reduce([ONES] * 4)
    with pytest.raises(UsageError, match="closed"):
        cluster.inject("loss:rate=0.1")


def test_memory_and_qps_are_reused(cluster):
    def first_free_address_and_qp():
        buffer = cluster.driver.allocate(0, 1 << 20)
        buffer.free()
        return buffer.addr, cluster._stream._connections.opened

    cluster.all_reduce([ONES] * 4)
    before = first_free_address_and_qp()
    for _ in range(3):
        cluster.all_reduce([ONES] * 4)
    assert first_free_address_and_qp() == before


def test_the_public_names_load_no_hardware_tools():
    script = (
        "import sys, msgengine; assert 'numpy' not in sys.modules;"
        "[getattr(msgengine, name) for name in msgengine.__all__];"
        "assert not {'amaranth', 'cocotb'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert issubclass(msgengine.DeviceError, msgengine.Error)


def test_a_cluster_that_cannot_start_closes_its_simulation():
    simulation = ReferenceSimulation(Topology.small(1))
    simulation.close = Mock()
    with pytest.raises(UsageError, match="no sequencer in firmware"):
        Cluster(sim=simulation, sequencer="firmware")
    simulation.close.assert_called_once()


def test_a_cluster_needs_ranks_or_a_topology():
    with pytest.raises(UsageError, match="give the number of ranks, or a topology"):
        Cluster(sim="reference")
