"""This process as one rank of a cluster: its link to the hub, and the calls under way."""

import atexit
import os
import threading
from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from datetime import timedelta
from itertools import count
from typing import Any, TypeAlias

from torch.distributed import Store

from msgengine.sw.torch.errors import CollectiveError
from msgengine.sw.torch.hub.messages import LEAVE, START, Call, Payload, Reply, Timing
from msgengine.sw.torch.rendezvous import meet

Unpack: TypeAlias = Callable[[list[bytearray]], object]
"""Puts a reply's payloads into the caller's tensors."""

HISTORY = deque[Timing](maxlen=1 << 16)
SESSIONS: list["Session"] = []
"""Those that are open, oldest first."""

_FAREWELL_S = 30


class Session:
    """Open while any communicator holds it. `whole_job` says that its ranks are the job's."""

    def __init__(
        self, store: Store, rank: int, settings: dict[str, Any], timeout: timedelta, whole_job: bool
    ) -> None:
        self.rank = rank
        self.settings = settings
        self.whole_job = whole_job
        self._holders = 0
        self._groups = Counter[str]()
        self._numbers = count()
        self._pending: dict[int, tuple[Call, Unpack, Future[Reply]]] = {}
        self._ended: str | None = None
        self._sending = threading.Lock()
        self._link = meet(store, rank, settings["ranks"], timeout)
        self._reader = threading.Thread(target=self._read, name="msgengine replies", daemon=True)
        self._reader.start()
        SESSIONS.append(self)
        try:
            everyone, timeout_s = list(range(settings["ranks"])), timeout.total_seconds()
            self.submit(Call(START, members=everyone, timeout_s=timeout_s, terms=settings)).result()
        except BaseException:
            self.close()
            raise

    def hold(self, name: str, members: Sequence[int]) -> str:
        """A name for a new group that all its members give it, and no group had before."""
        self._holders += 1
        name = f"{name} {list(members)}"
        self._groups[name] += 1
        return f"{name} {self._groups[name]}"

    def release(self) -> None:
        self._holders -= 1
        if not self._holders:
            self.close()

    def submit(
        self, call: Call, payloads: Sequence[Payload] = (), unpack: Unpack = len
    ) -> Future[Reply]:
        future = Future[Reply]()
        with self._sending:
            if self._ended:
                raise CollectiveError(f"{call}: {self._ended}")
            number = next(self._numbers)
            self._pending[number] = call, unpack, future
            try:
                self._link.send([number, call], payloads)
            except BaseException as error:  # After half a message, no other can follow.
                self._link.hang_up()
                if not isinstance(error, OSError):
                    raise
        return future

    def close(self, *, abort: bool = False) -> None:
        """The last rank to leave returns when the hub has ended. Closing twice is harmless."""
        if self not in SESSIONS:
            return
        SESSIONS.remove(self)
        self._ended = self._ended or "this rank has left the job"
        if not abort:
            with self._sending, suppress(OSError):
                self._link.send([None, Call(LEAVE)])
            self._reader.join(_FAREWELL_S)
        self._link.hang_up()
        self._reader.join()
        self._link.socket.close()

    def disown(self) -> None:
        """In a forked child, whose copy of the link would hide the rank's death."""
        self._ended = "this process is a fork of a rank, and no rank itself"
        self._sending = threading.Lock()
        self._link.socket.close()

    def _read(self) -> None:
        try:
            with suppress(OSError):
                while True:
                    (number, fields), payloads = self._link.receive()
                    _complete(*self._pending.pop(number), Reply.from_json(fields), payloads)
        finally:
            self._link.hang_up()
            with self._sending:
                self._ended = self._ended or "the simulator's process has died"
            for call, _, future in self._pending.values():
                future.set_exception(CollectiveError(f"{call}: {self._ended}"))
            self._pending.clear()


def _complete(
    call: Call, unpack: Unpack, future: Future[Reply], reply: Reply, payloads: list[bytearray]
) -> None:
    if reply.error:
        return future.set_exception(CollectiveError(reply.error))
    try:
        unpack(payloads)
    except Exception as error:
        return future.set_exception(CollectiveError(f"{call}: cannot store its result: {error}"))
    if reply.timing:
        HISTORY.append(reply.timing)
    return future.set_result(reply)


@atexit.register
def _close_all() -> None:
    for session in SESSIONS.copy():
        session.close()


def _disown_all() -> None:
    while SESSIONS:
        SESSIONS.pop().disown()


os.register_at_fork(after_in_child=_disown_all)
