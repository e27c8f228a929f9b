"""Schedules published with MSCCL and RCCL. docs/verify.md says where each comes from."""

import os
from pathlib import Path

import numpy as np
import pytest

from msgengine import Cluster, RunError, verify
from msgengine.sw.arguments import compile_collective
from msgengine.sw.job.compile import job_of
from msgengine.sw.topology import Topology

FOLDER = os.environ.get("MSGENGINE_MSCCL_DIR", "")
GOOD = [
    ("azure_a2a2ll.xml", "all_to_all", 8),
    ("azure_ag_hier_4_Simple.xml", "all_gather", 4),
    ("azure_ar_tree_12_LL.xml", "all_reduce", 4),
    ("rccl_allgather-allpairs-16n-16tb.xml", "all_gather", 16),
    ("rccl_allreduce-1step-4n-ll-1pass.xml", "all_reduce", 4),
    ("tools_ap_1.xml", "all_reduce", 8),
    ("tools_ring_8_1.xml", "all_reduce", 8),
]

pytestmark = pytest.mark.skipif(not FOLDER, reason="MSGENGINE_MSCCL_DIR is not set")


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize(("name", "collective", "ranks"), GOOD)
def test_a_good_file_and_its_wqes_are_proved(name, collective, ranks, in_place):
    path = Path(FOLDER, name)
    verify(path).check()
    options = {"algorithm": path, "in_place": in_place}
    program = compile_collective(Topology(ranks), collective, 1001, "float32", **options)
    verify(job_of(program)).check()


@pytest.mark.parametrize("sim", ["reference", "native"])
@pytest.mark.parametrize(("name", "collective", "ranks"), GOOD)
def test_a_good_file_runs_right(name, collective, ranks, sim, random_arrays):
    arrays = np.array(random_arrays(ranks, 125 * ranks, "int32"))
    wanted = {
        "all_reduce": [arrays.sum(0, np.int32)] * ranks,
        "all_gather": [arrays.ravel()] * ranks,
        "all_to_all": arrays.reshape(ranks, ranks, -1).swapaxes(0, 1).reshape(ranks, -1),
    }[collective]
    with Cluster(ranks, sim) as cluster:
        for in_place in (False, True):
            run = getattr(cluster, collective)
            result = run(list(arrays), algorithm=Path(FOLDER, name), in_place=in_place)
            np.testing.assert_array_equal(result.outputs, wanted)


def test_the_wrong_file_is_rejected():
    path = Path(FOLDER, "tools_ar_1.xml")
    assert {problem.kind for problem in verify(path).problems} == {"wrong_result"}
    with pytest.raises(RunError, match="wrong_result"):
        compile_collective(Topology(8), "all_reduce", 8, "float32", algorithm=path)
