"""The examples, on the RTL and on the reference."""

import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from msgengine import Cluster
from msgengine.hw.abi.wqe import HEADER, Opcode

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
RING = runpy.run_path(str(EXAMPLES / "ring_by_hand.py"))


def printed(script, *arguments):
    command = [sys.executable, EXAMPLES / script, *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def test_all_reduce_on_rtl():
    assert "cycles on verilator" in printed("all_reduce.py")


def test_the_ring_on_rtl_is_right_and_needs_its_wqe_sync():
    # One rank's share is missing from one chunk of 256, on all 4 ranks.
    assert printed("ring_by_hand.py").splitlines() == [
        "As published: 0 wrong elements on verilator",
        "Without one wqe_sync: 1024 wrong elements on verilator",
    ]


def test_the_ring_has_the_published_shape():
    with Cluster(1, "reference") as cluster:
        buffer = cluster.driver.allocate(0, 4096)
    data = bytes(RING["ring_subgraph"](0, buffer, buffer, 0, 1))
    headers = [HEADER.decode(data[at : at + 64]) for at in range(0, len(data), 64)]
    assert [(Opcode(header["opcode"]).name, header["wqe_sync"]) for header in headers] == [
        *[("RECV", 0), ("SEND", 0), ("REDUCE", 2)],
        *[("RECV", 1), ("SEND", 2), ("REDUCE", 2)] * 2,
        *[("RECV", 1), ("SEND", 2)],
        *[("RECV", 2), ("SEND", 3)] * 2,
    ]


@pytest.mark.parametrize("seed", range(10))
def test_the_ring_is_right_in_any_order(seed, random_arrays, ring_sum):
    arrays = random_arrays(4, 1024, seed=seed)
    with Cluster(4, "reference", seed=seed) as cluster:
        np.testing.assert_array_equal(RING["all_reduce"](cluster, arrays), [ring_sum(arrays)] * 4)
