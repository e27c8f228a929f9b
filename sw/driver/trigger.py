"""Counting semaphores through which a device releases queued work, and learns that it has ended."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack

from msgengine.hw.abi.wqe import SEMAPHORE_BYTES
from msgengine.sw.driver.buffer import Buffer, free_together
from msgengine.sw.wqe import Subgraph

RELEASED, DONE, _JOINED, _SIZE = range(0, 4 * SEMAPHORE_BYTES, SEMAPHORE_BYTES)
"""Offsets in a trigger's buffer."""
_MINUS_ONE = (1 << 8 * SEMAPHORE_BYTES) - 1


class Trigger:
    """Two 64-bit counters at the start of each rank's buffer. `Stream.trigger` makes one.

    Triggered work starts on a rank once the first is not zero. As it ends there, it takes 1 from
    the first, and then adds 1 to the second. So nothing needs clearing between runs.
    """

    def __init__(self, allocate: Callable[..., Buffer], ranks: int) -> None:
        self.buffers: list[Buffer] = []
        self._before_reset: list[Callable[[], None]] = []
        self._held = ExitStack()  # what its stream keeps for it
        with ExitStack() as undo:
            for rank in range(ranks):
                self.buffers.append(allocate(rank, _SIZE, memory="sram"))
                undo.callback(self.buffers[-1].free)
            undo.pop_all()
        self._reset()

    def free(self) -> None:
        """Give the memory back. Freeing twice is harmless."""
        free_together(self.buffers)
        if not self.buffers[0]._chip.closed:
            self._held.close()

    def _reset(self) -> None:
        """A PE that still counted on the failed work would release, or take, a later run."""
        for stop_pes in list(self._before_reset):
            stop_pes()
        for buffer in self.buffers:
            if not buffer._freed:
                buffer.write(bytes(_SIZE))

    def _gate(self, rank: int, subgraphs: Sequence[bytes]) -> list[bytes]:
        """Each subgraph waits by itself, so its WQEs are fetched by the time of the release."""
        gate = Subgraph()
        gate.wait(self.buffers[rank].addr + RELEASED, ">=", 1, no_watchdog=True)
        return [bytes(gate) + wqes for wqes in subgraphs or [b""]]

    def _signal(self, rank: int, subgraphs: Sequence[bytes]) -> list[bytes]:
        """The first subgraph speaks for all, once the others have joined it."""
        addr = self.buffers[rank].addr
        first, *others = subgraphs or [b""]
        join, finish = Subgraph(), Subgraph()
        join.set(addr + _JOINED, 1, add=True, sync=True)
        if others:
            finish.wait(addr + _JOINED, ">=", len(others), subtract=True, no_watchdog=True)
        # Every subgraph is past its gate by now, so this need not wait for the first one's WQEs.
        finish.set(addr + RELEASED, _MINUS_ONE, add=True)
        finish.set(addr + DONE, 1, add=True, sync=True)
        return [first + bytes(finish), *(wqes + bytes(join) for wqes in others)]
