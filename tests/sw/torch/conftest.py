"""Jobs whose ranks are forks of pytest's process.

A test that takes `rank` runs on each of 4 ranks, which the tests of a module share.
"""

import os
from contextlib import ExitStack
from datetime import timedelta

import pytest

from msgengine.tb.signoff._ranks import Ranks, failures

RANKS = 4


def _join(folder, rank, ranks=RANKS, backend="msgengine", timeout_s=300, **options):
    import torch
    import torch.distributed as dist

    torch.set_num_threads(1)
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    dist.init_process_group(
        backend,
        store=dist.FileStore(str(folder / "store"), -1),
        rank=rank,
        world_size=ranks,
        timeout=timedelta(seconds=timeout_s),
        **options,
    )


def _leave():
    import torch.distributed as dist

    if dist.is_initialized():
        dist.destroy_process_group()


@pytest.fixture
def job(tmp_path):
    """Calls `function(rank, join)` in new ranks, and gives each one's result or `Failure`.

    `join()` makes the default group. It takes `backend`, `timeout_s` and `pg_options`.
    """

    def job(function, ranks=RANKS):
        def serve(rank, _):
            return function(rank, lambda **options: _join(tmp_path, rank, ranks, **options))

        with Ranks(ranks, serve, _leave) as forks:
            return forks.run(True)

    return job


class SharedJob(ExitStack):
    def __init__(self, items, folders):
        super().__init__()
        self._items = {item.nodeid: item for item in items}
        self._folders = folders
        self._ranks = None

    def run(self, item):
        if not self._ranks:
            self._ranks = self.enter_context(Ranks(RANKS, self._serve, _leave))
            self._check(self._folders.mktemp("job"))
        self._check(item.nodeid)

    def _check(self, task):
        if cause := failures(self._ranks.run(task)):
            self._ranks = None
            self.close()
            pytest.fail(cause, pytrace=False)

    def _serve(self, rank, task):
        if not isinstance(task, str):
            return _join(task, rank)
        item = self._items[task]
        item.obj(rank=rank, **(item.callspec.params if hasattr(item, "callspec") else {}))
        return None


@pytest.fixture(scope="module")
def rank(request, tmp_path_factory):
    """In pytest's own process it is the job; each rank gets its number instead."""
    with SharedJob(request.session.items, tmp_path_factory) as shared:
        yield shared


def pytest_pyfunc_call(pyfuncitem):
    if not isinstance(shared := pyfuncitem.funcargs.get("rank"), SharedJob):
        return None
    shared.run(pyfuncitem)
    return True
