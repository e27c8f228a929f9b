"""When a QP tries again, and when it gives up."""

import math
from collections.abc import Callable

from msgengine.tb.models.transport.wire import Port

RETRY_LIMIT = 7
"""Tries after the first, with no progress in between. It is the most that verbs allow."""


class RetryTimer:
    """Its period doubles with each retry, so that a queue in the switch does not end a QP.

    It starts only on a `lossy` port. On any other, no timeout is needed, and none costs time.
    """

    __slots__ = ("_deadline", "_on_timeout", "_port", "_retries", "_wake", "running")

    def __init__(self, port: Port, on_timeout: Callable[[], None]) -> None:
        self.running = False
        self._port = port
        self._on_timeout = on_timeout
        self._retries = 0
        self._deadline = self._wake = math.inf

    def start(self) -> None:
        if self._port.lossy and not self.running:
            self.running = True
            self._wind_up()

    def note_progress(self) -> None:
        self._retries = 0
        if self.running:
            self._wind_up()

    def may_retry(self) -> bool:
        """Count one more retry."""
        self._retries += 1
        return self._retries <= RETRY_LIMIT

    def _wind_up(self) -> None:
        self._deadline = self._port.timeline.now + self._port.timeout * 2**self._retries
        if self._deadline < self._wake:
            self._sleep()

    def _sleep(self) -> None:
        self._wake = self._deadline
        self._port.at(self._wake, self._on_wake)

    def _on_wake(self) -> None:
        now = self._port.timeline.now
        if now != self._wake:  # an earlier call has taken the place of this one
            return
        self._wake = math.inf
        if self.running and now < self._deadline:
            self._sleep()
        elif self.running:
            self.running = False
            self._on_timeout()
