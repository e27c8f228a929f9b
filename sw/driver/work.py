"""Subgraphs in device memory, ready to be submitted any number of times."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from msgengine.hw.abi.format import LINE_BYTES, VERSION
from msgengine.hw.abi.packet import DESCRIPTOR
from msgengine.sw.driver.buffer import Buffer
from msgengine.sw.driver.chip import Chip
from msgengine.sw.errors import UsageError

Placement = tuple[int, int]
"""An engine and one of its contexts."""


@dataclass(frozen=True)
class Image:
    """One rank's descriptors, followed by their WQEs."""

    chip: Chip
    addr: int
    subgraphs: int
    size: int
    starts: tuple[int, ...] = ()
    """The address of each subgraph."""

    @classmethod
    def copy_in(
        cls,
        chip: Chip,
        subgraphs: Sequence[bytes],
        placements: Sequence[Placement],
        watchdog_log2: int,
    ) -> "Image":
        device = chip.device
        table_bytes = len(subgraphs) * LINE_BYTES
        addr = chip.hbm.allocate(table_bytes + sum(map(len, subgraphs)))
        descriptors, starts, wqe_addr = [], [], addr + table_bytes
        for wqes, (engine, context) in zip(subgraphs, placements, strict=False):
            descriptors.append(
                DESCRIPTOR.encode(
                    version=VERSION,
                    engine=engine,
                    context=context,
                    wqes=len(wqes) // LINE_BYTES,
                    watchdog_log2=watchdog_log2,
                    wqe_addr=wqe_addr,
                )
            )
            starts.append(wqe_addr)
            wqe_addr += len(wqes)
        device.write_memory(addr, b"".join([*descriptors, *subgraphs]))
        return cls(chip, addr, len(subgraphs), wqe_addr - addr, tuple(starts))


class Work:
    """One or more work packets on each of some ranks. It belongs to the stream that made it."""

    def __init__(self, loader: object, images: Mapping[int, Image]) -> None:
        self._loader = loader
        self._images = images
        self._buffers: list[Buffer] = []
        self._resources = ExitStack()
        self._next: Work | None = None  # is queued after it, and freed with its resources
        self._queued_uses = 0
        self._freed = False

    def free(self) -> None:
        """Give back its WQEs' memory, its scratch and its QPs. Freeing twice is harmless."""
        if self._freed or any(image.chip.closed for image in self._images.values()):
            return
        if any(packet._queued_uses for packet in self._packets()):
            raise UsageError("this work is in use; wait for its stream first")
        self._freed = True
        for image in self._images.values():
            image.chip.hbm.free(image.addr)
        self._resources.close()

    def _packets(self) -> list["Work"]:
        return [self, *(self._next._packets() if self._next else [])]

    def _check_made_by(self, loader: object) -> None:
        if self._loader is not loader:
            raise UsageError("this work was made by another stream, whose contexts and QPs it uses")
        if self._freed or any(
            buffer._freed for each in self._packets() for buffer in each._buffers
        ):
            raise UsageError("this work, or one of its buffers, has been freed")

    def _count_use(self, change: int) -> None:
        self._queued_uses += change
        for buffer in self._buffers:
            buffer._count_use(change)
