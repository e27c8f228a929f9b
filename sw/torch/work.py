"""A call under way, as c10d and torchcomms hand it to their users."""

import inspect
import threading
import traceback
from concurrent.futures import Future
from datetime import timedelta
from itertools import islice
from typing import Any

import torch

from msgengine.sw.torch.errors import CollectiveError
from msgengine.sw.torch.hub.messages import Call, Reply

_JOIN_DEPTH = 8  # frames, with room for wrappers


class Work(torch.distributed.Work):
    """`tensors` hold the result once it has completed."""

    def __init__(self, call: Call, reply: Future[Reply], tensors: list[Any]) -> None:
        super().__init__()
        self._call = call
        self._reply = reply
        self._tensors = tensors

    def wait(self, timeout: timedelta | None = None) -> bool:
        """A timeout here ends the wait, but not the call."""
        seconds = timeout.total_seconds() if timeout and timeout > timedelta(0) else None
        try:
            self._reply.result(seconds)
        except TimeoutError:
            raise CollectiveError(f"{self._call}: not done in a timeout of {seconds:g} s") from None
        return True

    def is_completed(self) -> bool:
        return self._reply.done()

    def is_success(self) -> bool:
        return self.exception() is None

    def exception(self) -> BaseException | None:
        return self._reply.exception() if self._reply.done() else None

    def result(self) -> list[Any]:
        self.wait()
        return self._tensors

    def _source_rank(self) -> int:
        """Of a received message, as a rank of its group."""
        timing = self._reply.result().timing
        assert timing
        return self._call.members.index(timing.ranks[0])

    source_rank = _source_rank

    def get_future(self) -> torch.futures.Future:
        # An error must be raised in a callback: DDP crashes on one that `set_exception` stored.
        trigger = torch.futures.Future()
        future = trigger.then(lambda _: self.result())
        if self._reply.done():
            trigger.set_result(None)
        else:  # The user's callbacks may wait for replies, so not in the thread that reads those.
            thread = threading.Thread(target=trigger.set_result, args=(None,))
            self._reply.add_done_callback(lambda _: thread.start())
        return future


class Batch(torch.distributed.Work):
    """Several calls, awaited as one."""

    def __init__(self, works: list[Work]) -> None:
        super().__init__()
        self._works = works

    def wait(self, timeout: timedelta | None = None) -> bool:
        return all(work.wait(timeout) for work in self._works)

    def is_completed(self) -> bool:
        return all(work.is_completed() for work in self._works)


def for_its_caller(work: Work) -> torch.distributed.Work:
    """DDP's `join` hands an all_reduce's work to C++ and drops it, where a Python one would hang.

    Only that caller gets a work of PyTorch's own, which has no timeout and hides an error's type.
    """
    callers = islice(traceback.walk_stack(inspect.currentframe()), _JOIN_DEPTH)
    if any(frame.f_code.co_name == "notify_join_context" for frame, _ in callers):
        return torch._C._distributed_c10d._create_work_from_future(work.get_future())
    return work
