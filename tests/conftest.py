"""Fixtures for the whole suite: inputs, an oracle, planted faults and copies of the checkout."""

import runpy
import shutil
import signal
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[1]
SOURCES = ["hw", "sw", "tb", ".pkg", "Makefile", "pyproject.toml", "LICENSE", "README.md"]
SOURCES += ["requirements.lock", "requirements-test.lock", ".gitignore"]

# A shell's background job ignores Ctrl-C, and so would the children that some tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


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
    example = runpy.run_path(str(ROOT / "examples/planted_faults.py"))
    folder = tmp_path_factory.mktemp("planted")
    for fault in example["FAULTS"]:
        example["write_job"](folder / fault, fault)
    return folder


def _copy_checkout(copy):
    copy.mkdir()
    for name in SOURCES:
        if (ROOT / name).is_dir():
            ignore = shutil.ignore_patterns("__pycache__")
            shutil.copytree(ROOT / name, copy / name, symlinks=True, ignore=ignore)
        else:
            shutil.copy(ROOT / name, copy)
    return copy


@pytest.fixture(scope="session")
def copy_checkout():
    """Copies the sources to a new folder."""
    return _copy_checkout


@pytest.fixture
def checkout(tmp_path):
    """A copy of the sources, in a folder with a space in its name."""
    return _copy_checkout(tmp_path / "a checkout")
