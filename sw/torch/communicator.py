"""A group of ranks, as this rank sees it. It is the core of both backends."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import count
from typing import Any, Self

from torch import Tensor
from torch.distributed import Store

from msgengine.sw.checks import whole_number
from msgengine.sw.errors import UsageError
from msgengine.sw.torch import requests
from msgengine.sw.torch.errors import CollectiveError
from msgengine.sw.torch.hub.messages import RECV, SEND, Call
from msgengine.sw.torch.options import Options, algorithm_of, settings_of
from msgengine.sw.torch.requests import Request, Seat
from msgengine.sw.torch.session import SESSIONS, Session
from msgengine.sw.torch.work import Work


class Communicator:
    """`members` are ranks of the session's cluster. Every other rank here is a position in it."""

    def __init__(
        self,
        session: Session,
        name: str,
        members: Sequence[int],
        timeout: timedelta,
        options: Options,
    ) -> None:
        self.session = session
        self.members = list(members)
        self.seat = Seat(self.members.index(session.rank), len(members))
        self.timeout = timeout
        self._algorithm = algorithm_of(options, session.settings)
        self._group = session.hold(name, members)
        self._sequence = count()
        self._closed = False

    @classmethod
    def join(
        cls,
        store: Callable[[], Store],
        name: str,
        seat: Seat,
        timeout: timedelta,
        options: Options,
        job_ranks: Sequence[int] = (),
    ) -> Self:
        """A group of `job_ranks`, by default all, in the job's cluster.

        Without such a cluster, as when the job's first group is gloo's, the group gets its own.
        """
        for session in SESSIONS:
            if session.whole_job and (
                job_ranks or seat == (session.rank, session.settings["ranks"])
            ):
                return cls(session, name, job_ranks or range(seat.size), timeout, options)
        settings = settings_of(options, seat.size)
        session = Session(store(), seat.rank, settings, timeout, whole_job=not job_ranks)
        return cls(session, name, range(seat.size), timeout, options)

    def collective(
        self,
        make: Callable[..., Request],
        *arguments: Any,
        results: list[Any],
        timeout: timedelta | None = None,
    ) -> Work:
        """Start what `make`, a function of `requests`, asks for."""
        name = make.__name__.removesuffix("_single")
        terms = {"collective": name, "algorithm": self._algorithm}
        call = self._call(name, timeout, sequence=next(self._sequence), terms=terms)
        return self._submit(replace(call, algorithm=self._algorithm), make, arguments, results)

    def send(self, tensor: Tensor, target: int, tag: int = 0) -> Work:
        call = self._call(SEND, peer=self._member(target), tag=tag)
        return self._submit(call, requests.message, (tensor, True), [tensor])

    def recv(self, tensor: Tensor, source: int | None, tag: int = 0) -> Work:
        call = self._call(RECV, peer=None if source is None else self._member(source), tag=tag)
        return self._submit(call, requests.message, (tensor, False), [tensor])

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self.session.release()

    def _member(self, rank: int) -> int:
        return self.members[whole_number("the peer", rank, most=self.seat.size - 1)]

    def _call(self, name: str, timeout: timedelta | None = None, **fields: Any) -> Call:
        if self._closed:
            raise CollectiveError(f"{name}: the group of ranks {self.members} has been destroyed")
        chosen = timeout if timeout and timeout > timedelta(0) else self.timeout
        return Call(name, self._group, self.members, timeout_s=chosen.total_seconds(), **fields)

    def _submit(
        self, call: Call, make: Callable[..., Request], arguments: Sequence[Any], results: list[Any]
    ) -> Work:
        try:
            request = make(self.seat, *arguments)
        except Exception as error:  # The other ranks must hear of it, or they would wait.
            self.session.submit(replace(call, refusal=str(error)))
            cause = None if isinstance(error, UsageError) else error
            raise CollectiveError(f"{call}: {error}") from cause
        call = replace(call, terms=call.terms | request.terms, parts=request.parts)
        payloads, request.payloads = request.payloads, []
        return Work(call, self.session.submit(call, payloads, request.unpack), results)
