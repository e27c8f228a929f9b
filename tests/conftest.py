"""Inputs for collectives, and an oracle for the ring that shares nothing with its schedule."""

import runpy
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest


def _random_arrays(ranks, count, dtype="float32", seed=0):
    random = np.random.default_rng(seed)
    if dtype == "int32":
        return list(random.integers(-(2**31), 2**31, (ranks, count), np.int32))
    element = ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype
    return list(random.standard_normal((ranks, count)).astype(element))


@pytest.fixture(scope="session")
def ring_sum():
    """numpy's sum of one array a rank, in the order that docs/run.md gives for the ring."""
    from msgengine.tb.benches.system.rig import ring_sum

    return ring_sum


@pytest.fixture(scope="session")
def random_arrays():
    """Seeded arrays, one a rank."""
    return _random_arrays


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    """The folder with the jobs of examples/planted_faults.py."""
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples/planted_faults.py"))
    folder = tmp_path_factory.mktemp("planted")
    for fault in example["FAULTS"]:
        example["write_job"](folder / fault, fault)
    return folder
