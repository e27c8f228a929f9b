"""PyTorch's own tests of a backend, `distributed_test`, as functions that each rank calls.

Its runner starts and joins new processes for each test, which takes far longer than the tests.
It also skips those that only gloo or MPI is known to pass, and those that were flaky in PyTorch's
own CI. Here a test is called directly, and is skipped only if it cannot apply.
"""

import inspect
import os
import re
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
import torch.distributed as dist

from msgengine.sw.torch.figures import history
from msgengine.sw.torch.plugin import NAME

PASSED = "passed"
PASSED_IDLE = "passed, and ran nothing on the cluster"
NEEDS_GPU = "needs a GPU"
NEEDS_MORE_RANKS = "needs more ranks"

_INAPPLICABLE = {
    r".*_cuda(_complex)?|test_batch_isend_irecv_(op|mixed_backend)_err": NEEDS_GPU,
    r"test_monitored_barrier_\w+": "PyTorch refuses monitored_barrier on all but gloo",
    r"test_SyncBatchNorm_process_group": "needs torchvision, and calls no backend",
}
_ASKS_FOR_A_GPU_BUT_USES_NONE = (
    r"test_batch_isend_irecv_op_list_err|test_new_subgroups"
    r"(_\w+_negative_input_rank|_group_size_\w+|_overlap_not_allowed|_world_size_\w+)?"
)
_TIMEOUT = timedelta(seconds=120)


def names() -> list[str]:
    return [name for name in dir(_case_class()) if name.startswith("test_")]


def leaves_the_group_unusable(name: str) -> bool:
    return name == "test_barrier_timeout_global"


def join(rank: int, ranks: int, folder: Path) -> None:
    """Make this process a rank. All ranks share the folder, which must be new."""
    from torch.testing._internal.distributed import distributed_test

    (folder / "barrier").mkdir(exist_ok=True)
    (folder / "test_dir").mkdir(exist_ok=True)
    os.environ.update(BACKEND=NAME, WORLD_SIZE=str(ranks), TEMP_DIR=str(folder))
    distributed_test.INIT_METHOD = f"file://{folder}/second_store"
    torch.set_num_threads(1)
    store = dist.FileStore(str(folder / "store"), ranks)
    dist.init_process_group(NAME, store=store, rank=rank, world_size=ranks, timeout=_TIMEOUT)


def leave() -> None:
    if dist.is_initialized():
        dist.destroy_process_group()


def run(name: str, rank: int) -> str:
    """How this rank passed, or why the test does not apply. A failure raises."""
    from torch.testing._internal.common_distributed import TEST_SKIPS
    from torch.testing._internal.common_utils import set_rng_seed
    from torch.testing._internal.distributed import distributed_test

    case = _case_class()(name)
    case.rank = rank
    set_rng_seed(1234)
    os.environ["TORCH_DISTRIBUTED_DEBUG"] = "OFF"  # some tests leave it on
    dist.set_debug_level_from_env()
    # These use the name only to choose between a model on the CPU and one on a GPU.
    distributed_test.BACKEND = "gloo" if name.startswith("test_accumulate_gradients") else NAME
    for pattern, reason in _INAPPLICABLE.items():
        if re.fullmatch(pattern, name):
            return reason
    history(clear=True)
    test = getattr(type(case), name)
    if re.fullmatch(_ASKS_FOR_A_GPU_BUT_USES_NONE, name):
        test = inspect.unwrap(test)
    try:
        test(case)
    except SystemExit as stop:
        kind = {skip.exit_code: kind for kind, skip in TEST_SKIPS.items()}.get(stop.code, "")
        if kind == "small_worldsize":
            return NEEDS_MORE_RANKS
        if kind == "no_cuda" or kind.startswith("multi-gpu"):
            return NEEDS_GPU
        raise
    return PASSED if history() else PASSED_IDLE


@cache
def _case_class() -> Any:
    from torch.testing._internal.common_distributed import DistTestCases

    for feature in ("ddp", "subgroup", "plugin"):
        DistTestCases.backend_feature[feature].add(NAME)
    with (
        patch.dict(os.environ, BACKEND=NAME, WORLD_SIZE="4"),
        patch("unittest.skip", _keep),
        patch("unittest.skipIf", _keep),
    ):
        from torch.testing._internal.distributed import distributed_test as suite

    class Case(suite.TestDistBackend, suite.DistributedTest._DistTestBase):
        def _barrier(self, wait_for: int | None = None, timeout: float = 0) -> None:
            suite.Barrier.sync(wait_for, _TIMEOUT.total_seconds())

    return Case


def _keep(*_: object) -> Any:
    return lambda test: test
