"""Where an outcome differs from what its job expects."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import DataType
from msgengine.sw.driver import DeviceError, Record
from msgengine.sw.elements import NUMPY_TYPES
from msgengine.sw.job.model import Image, Job


@dataclass(frozen=True)
class Mismatch:
    """The first difference in one expected image, or one in a completion record."""

    rank: int
    addr: int | None
    """None for a completion record."""
    expected: str
    actual: str
    message: str

    def __str__(self) -> str:
        return self.message


def compare_completions(
    job: Job, records: Sequence[Record], failure: DeviceError | None
) -> Iterator[Mismatch]:
    """A fault on one rank drags others down, so only its root cause is a mismatch unasked."""
    planned = any(rank.completion.get("status", Status.OK) != Status.OK for rank in job.ranks)
    cause = failure.record if failure and not planned else None
    if cause:
        yield Mismatch(cause.rank, None, Status.OK.name, cause.status.name, str(failure))
    for record in records:
        if cause and record.status is not Status.OK:
            continue
        for name, wanted in job.ranks[record.rank].completion.items():
            if (found := getattr(record, name)) != wanted:
                expected, actual = (getattr(each, "name", str(each)) for each in (wanted, found))
                message = f"{record}" + ("." if record.status is Status.OK else "")
                message += f" Its completion's {name}: expected {expected}, got {actual}"
                yield Mismatch(record.rank, None, expected, actual, message)
                break


def compare_memory(job: Job, read: Callable[[int, int, int], bytes]) -> Iterator[Mismatch]:
    for number, rank in enumerate(job.ranks):
        for image in rank.expected:
            wanted, found = image.read(), read(number, image.addr, image.size)
            if wanted != found:
                yield _first_difference(number, image, wanted, found)


def _first_difference(rank: int, image: Image, wanted: bytes, found: bytes) -> Mismatch:
    typed = image.dtype is not None and image.size % NUMPY_TYPES[image.dtype].itemsize == 0
    dtype = NUMPY_TYPES[image.dtype if image.dtype and typed else DataType.UINT8]
    size = dtype.itemsize
    bits = [np.frombuffer(data, f"<u{size}") for data in (wanted, found)]
    differs = bits[0] != bits[1]
    first = int(differs.argmax())
    expected, actual = (f"{int(each[first]):#0{2 + 2 * size}x}" for each in bits)
    shown = [
        f"{each.view(dtype)[first]!s} ({text})" if typed else text
        for each, text in zip(bits, (expected, actual), strict=True)
    ]
    addr, unit = image.addr + first * size, f"{dtype.name} elements" if typed else "bytes"
    message = (
        f"rank {rank}, address {addr:#x}: expected {shown[0]}, got {shown[1]}; "
        f"{np.count_nonzero(differs):,} of the {differs.size:,} {unit} from {image.addr:#x} differ"
        f", and this is {'element' if typed else 'byte'} {first}"
    )
    return Mismatch(rank, addr, expected, actual, message)
