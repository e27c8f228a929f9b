"""Decides when nothing can happen any more, although a WAIT still polls."""

from msgengine.hw.abi import posted
from msgengine.hw.abi.posted import Kind
from msgengine.hw.abi.registers import EngineRegisters

_LONGEST_POLL = 1 << EngineRegisters.POLL_LIMIT.format["value"].max


class Liveness:
    """With nothing in flight, only a poll or a watchdog can lead to progress.

    So all is over once every WAIT has polled again and every watchdog has had its time. `progress`
    is the latest cycle in which a beat moved that was not part of a poll.
    """

    def __init__(self) -> None:
        self.progress = 0
        self._watchdogs: dict[tuple[int, int, int], int] = {}  # by rank, engine and context
        self._patience = 2 * _LONGEST_POLL

    def is_over(self, cycle: int) -> bool:
        return cycle > self.progress + self._patience

    def note_posted(self, rank: int, address: int, message: int) -> None:
        """Learn which watchdogs run, from the posted writes that start and end subgraphs."""
        kind = posted.ADDRESS["kind"].get(address)
        if kind == Kind.LAUNCH:
            launch = posted.LAUNCH.unpack(message)
            self._watchdogs[rank, launch["engine"], launch["context"]] = launch["watchdog_log2"]
        elif kind == Kind.DONE:
            done = posted.DONE.unpack(message)
            self._watchdogs.pop((rank, done["engine"], done["context"]), None)
        else:
            return
        self._patience = 2 * _LONGEST_POLL + (2 << max(self._watchdogs.values(), default=0))
