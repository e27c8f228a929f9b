"""An oracle for the ring that shares nothing with the schedule."""

import ml_dtypes
import numpy as np
import pytest


def _ring_sum(arrays):
    ranks = len(arrays)
    pieces = [np.array_split(np.ravel(array), ranks) for array in arrays]
    sums = []
    for part in range(ranks):
        total = pieces[part][part]
        for hop in range(1, ranks):
            total = total + pieces[(part + hop) % ranks][part]
        sums.append(total)
    return np.concatenate(sums).reshape(np.shape(arrays[0]))


def _random_arrays(ranks, count, dtype="float32", seed=0):
    random = np.random.default_rng(seed)
    if dtype == "int32":
        return list(random.integers(-(2**31), 2**31, (ranks, count), np.int32))
    element = ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype
    return list(random.standard_normal((ranks, count)).astype(element))


@pytest.fixture(scope="session")
def ring_sum():
    """numpy's sum of one array a rank, in the order that docs/run.md gives for the ring."""
    return _ring_sum


@pytest.fixture(scope="session")
def random_arrays():
    """Seeded arrays, one a rank."""
    return _random_arrays
