"""The hub's threads. It ends when its last rank has gone, whatever it is doing.

The main thread simulates. Another matches calls, so that a timeout or a rank's death is reported
during a long run too. Each link has a reader and a writer, so that no rank can hold up another.
"""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import product
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from msgengine.sw.errors import Error, UsageError
from msgengine.sw.torch.hub.admission import admit
from msgengine.sw.torch.hub.link import Link
from msgengine.sw.torch.hub.matching import Matcher, Ticket
from msgengine.sw.torch.hub.messages import COUNTERS, LEAVE, SEND, START, Call, Payload, Reply

if TYPE_CHECKING:
    from msgengine.sw.torch.hub.runner import Runner

_Outputs = Sequence[Sequence[Payload]]
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


class Hub:
    def __init__(self, links: dict[int, Link], ranks: int) -> None:
        self._links = links
        self._present = set(links)
        self._runner: Runner | None = None
        self._events = SimpleQueue[Callable[[], None]]()
        self._matched = SimpleQueue[list[Ticket]]()
        self._outboxes = {rank: SimpleQueue[Callable[[], None]]() for rank in links}
        self._matcher = Matcher(self._matched.put, self._answer)
        for rank in set(range(ranks)) - self._present:
            self._matcher.depart(rank, died=True)

    def serve(self) -> None:
        try:
            threading.Thread(target=self._match, daemon=True).start()
            for rank, loop in product(self._links, (self._read, self._write)):
                threading.Thread(target=loop, args=(rank,), daemon=True).start()
            while tickets := self._matched.get():
                self._run(tickets)
        finally:
            if self._runner:
                self._runner.cluster.close()

    def _run(self, tickets: list[Ticket]) -> None:
        try:
            reply, outputs = self._result_of(tickets)
        except Exception as error:
            cause = error if isinstance(error, Error) else repr(error)
            reply, outputs = Reply(f"{tickets[0].call}: {cause}"), ()

        def finish() -> None:  # as one event, so that no rank can leave between two replies
            for ticket, output in zip(tickets, outputs or [()] * len(tickets), strict=True):
                self._matcher.finish(ticket, reply, output)

        self._events.put(finish)

    def _result_of(self, tickets: list[Ticket]) -> tuple[Reply, _Outputs]:
        call = tickets[0].call
        if call.name == START:
            # Imported only now, so that the ranks are let in without delay.
            from msgengine.sw.torch.hub.runner import Runner

            self._runner = Runner(call.terms)
            return Reply(), ()
        if not self._runner:
            raise UsageError("the cluster has not started")
        if call.name == COUNTERS:
            return Reply(counters=self._runner.cluster.driver.counters(tickets[0].rank)), ()
        to_itself = call.name == SEND and call.peer == tickets[0].rank
        shares = tickets[:1] if to_itself else tickets
        timing, outputs = self._runner.run(
            call.name,
            [ticket.rank for ticket in shares],
            [ticket.call.parts for ticket in shares],
            [ticket.payloads for ticket in shares],
            call.algorithm,
        )
        return Reply(timing=timing), [[], outputs[-1]] if call.name == SEND else outputs

    def _match(self) -> None:
        while True:
            left_s = self._matcher.expire()
            with suppress(Empty):
                self._events.get(timeout=left_s and min(left_s, threading.TIMEOUT_MAX))()

    def _read(self, rank: int) -> None:
        while True:
            try:
                (number, fields), payloads = self._links[rank].receive()
            except OSError:
                return self._events.put(partial(self._depart, rank, died=True))
            ticket = Ticket(rank, number, Call.from_json(fields), payloads)
            if ticket.call.name == LEAVE:
                return self._events.put(partial(self._depart, rank, died=False))
            self._events.put(partial(self._matcher.arrive, ticket))

    def _write(self, rank: int) -> None:
        while True:
            with suppress(OSError):
                self._outboxes[rank].get()()

    def _answer(self, ticket: Ticket, reply: Reply, outputs: Sequence[Payload]) -> None:
        link = self._links[ticket.rank]
        self._outboxes[ticket.rank].put(partial(link.send, [ticket.number, reply], outputs))

    def _depart(self, rank: int, died: bool) -> None:
        """The last rank's link closes with this process, so that rank can wait for the end."""
        self._matcher.depart(rank, died)
        self._present.remove(rank)
        if self._present:
            return self._outboxes[rank].put(self._links[rank].hang_up)
        if not self._runner:  # A build may be under way, and its compilers are in this group.
            os.killpg(os.getpid(), signal.SIGTERM)
        _stop_main_thread()
        return self._matched.put([])  # in case a finaliser swallowed the SystemExit


def _stop_main_thread() -> None:
    """Python does not act on a signal that comes just before a wait, so it is repeated."""
    while signal.getsignal(signal.SIGTERM) is _on_stop_signal:
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
        time.sleep(0.1)


def _on_stop_signal(*_: object) -> None:
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: None)
    raise SystemExit


def _on_thread_failure(failure: threading.ExceptHookArgs) -> None:
    """Ranks learn of it as their links close."""
    threading.__excepthook__(failure)
    _stop_main_thread()


def main(ranks: int, timeout_s: float) -> None:
    """Standard input is the link to rank 0."""
    for number in _STOP_SIGNALS:
        signal.signal(number, _on_stop_signal)
    threading.excepthook = _on_thread_failure
    first = Link(socket.socket(fileno=os.dup(0)))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # or the simulator's children would hold it open
    with suppress(ConnectionError):
        Hub(admit(first, ranks, timeout_s), ranks).serve()


if __name__ == "__main__":
    main(int(sys.argv[1]), float(sys.argv[2]))
