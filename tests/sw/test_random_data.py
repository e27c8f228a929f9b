"""The inputs of `msgengine run` look normal, and any slice of them can be drawn alone."""

import numpy as np
import pytest

from msgengine.hw.abi.wqe import FLOAT_TYPES, DataType
from msgengine.sw.random_data import RandomArray

SIZE = 100_003


@pytest.mark.parametrize("dtype", sorted(FLOAT_TYPES), ids=lambda dtype: dtype.name)
def test_floats_are_normal_and_unrelated_between_ranks_seeds_and_pages(dtype):
    rows = [
        RandomArray(SIZE, dtype, seed, rank)[:].astype(np.float64)
        for seed, rank in ((0, 0), (0, 1), (1, 0))
    ]
    rows.append(np.roll(rows[0], 1 << 15))
    assert np.abs(np.mean(rows, axis=1)).max() < 0.02
    assert np.abs(np.cov(rows) - np.eye(4)).max() < 0.03


@pytest.mark.parametrize("dtype", DataType, ids=lambda dtype: dtype.name)
def test_a_slice_is_part_of_the_whole(dtype):
    whole = RandomArray(SIZE, dtype, 0, 0)[:]
    assert whole.size == SIZE
    for span in (slice(0, 1), slice(32_767, 65_537), slice(SIZE - 2, SIZE), slice(5, 5)):
        assert RandomArray(SIZE, dtype, 0, 0)[span].tobytes() == whole[span].tobytes()
