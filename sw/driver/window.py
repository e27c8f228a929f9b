"""Memory on every rank that peers' PEs may put into."""

from collections.abc import Callable
from contextlib import ExitStack

from msgengine.hw.abi.wqe import SEMAPHORE_BYTES
from msgengine.sw.checks import whole_number
from msgengine.sw.driver.buffer import Buffer, free_together


class Window:
    """On each rank, a buffer of one size, and 64-bit signals in SRAM that start at zero."""

    def __init__(
        self, allocate: Callable[..., Buffer], ranks: int, size: int, signals: int, memory: str
    ) -> None:
        signal_bytes = whole_number("signals", signals) * SEMAPHORE_BYTES
        self.buffers: list[Buffer] = []
        self.signals: list[Buffer] = []
        with ExitStack() as undo:
            for rank in range(ranks):
                self.buffers.append(allocate(rank, size, memory=memory))
                undo.callback(self.buffers[-1].free)
                self.signals.append(allocate(rank, signal_bytes, memory="sram"))
                undo.callback(self.signals[-1].free)
                self.signals[-1].write(bytes(signal_bytes))
            undo.pop_all()

    def free(self) -> None:
        """Give the memory back. Its keys are refused from now on. Freeing twice is harmless."""
        free_together([*self.buffers, *self.signals])
