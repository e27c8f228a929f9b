"""A call under way, as c10d and torchcomms hand it to their users."""

import threading
from concurrent.futures import Future
from datetime import timedelta
from typing import Any

import torch

from msgengine.sw.torch.errors import CollectiveError
from msgengine.sw.torch.hub.messages import Call, Reply


class Work(torch.distributed.Work):
    """`tensors` hold the result once it has completed."""

    def __init__(self, call: Call, reply: Future[Reply], tensors: list[Any]) -> None:
        super().__init__()
        self._call = call
        self._reply = reply
        self._tensors = tensors

    def wait(self, timeout: timedelta | None = None) -> bool:
        """A timeout here ends the wait, but not the call."""
        seconds = timeout.total_seconds() if timeout else None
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
