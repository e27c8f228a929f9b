"""A sample of PyTorch's own tests of a backend. `make signoff` runs them all."""

import re
from pathlib import Path

import pytest

from msgengine.tb.signoff.pytorch import verdicts

suite = pytest.importorskip(
    "msgengine.sw.torch.suite", reason="PyTorch is not installed", exc_type=ModuleNotFoundError
)
pytest.importorskip("expecttest", reason="PyTorch's tests need expecttest")

SAMPLE = {
    "test_DistributedDataParallelCPU": suite.PASSED,
    "test_all_gather_coalesced_with_empty": suite.PASSED,
    "test_all_reduce_coalesced_product": suite.PASSED,
    "test_all_reduce_sum_complex": suite.PASSED,
    "test_all_to_all_single_unequal_split": suite.PASSED,
    "test_batch_isend_irecv_gloo_tags": suite.PASSED,
    "test_broadcast_full_group": suite.PASSED,
    "test_get_future": suite.PASSED,
    "test_scatter_object_list": suite.PASSED,
    "test_send_recv_any_source": suite.PASSED,
    "test_sparse_all_reduce_sum": suite.PASSED,
    "test_ddp_uneven_inputs": suite.NEEDS_GPU,
}


def test_a_sample():
    assert dict(verdicts(list(SAMPLE))) == SAMPLE


@pytest.mark.signoff
def test_the_manual_lists_those_that_do_not_apply():
    page = (Path(__file__).parents[3] / "docs/pytorch-tests.md").read_text()
    listed = {
        f"test_{name}": reason
        for reason, names in re.findall(r"^### .*?: (.*?)\n(.*?)(?=^#|\Z)", page, re.M | re.S)
        for name in re.findall(r"`(\w+)`", names)
    }
    found = verdicts(suite.names())
    assert {name: why for name, why in found if not why.startswith(suite.PASSED)} == listed
