"""What a processing element (PE) is given to run, and what it reports. It is part of `Device`.

A PE runs its instructions in order, each to its end, except that a `Post` does not wait for its
request to complete. They stand for the communication in a compute kernel, and are no encoding.
"""

from dataclasses import dataclass

from msgengine.hw.abi.status import Status
from msgengine.hw.config import FULL

PES = 12 * 6

_RESERVED_ENTRIES = FULL.engines * (FULL.contexts + 1) * FULL.window
"""Of each doorbell unit: a window for every context and every core, so engines never wait."""
CREDITS = (FULL.doorbell_entries - _RESERVED_ENTRIES) // PES
"""Requests that one PE may have in one doorbell unit."""


@dataclass(frozen=True)
class Store:
    addr: int
    data: bytes


@dataclass(frozen=True)
class Load:
    addr: int
    length: int


@dataclass(frozen=True)
class Add:
    """Atomically, to a 64-bit location. It wraps."""

    addr: int
    value: int


@dataclass(frozen=True)
class Poll:
    """Wait until a 64-bit location is at least `value`, and perhaps subtract that, atomically."""

    addr: int
    value: int
    subtract: bool = False


@dataclass(frozen=True)
class Post:
    """Wait for a credit, and write an RDMA WQE to a NIC's doorbell unit."""

    nic: int
    qp: int
    wqe: bytes


@dataclass(frozen=True)
class Drain:
    """Wait until every request is complete."""


@dataclass(frozen=True)
class Compute:
    cycles: int


Instruction = Store | Load | Add | Poll | Post | Drain | Compute


@dataclass(frozen=True)
class Report:
    """How a PE's program ended. A PE reports only when none of its requests is left."""

    status: Status
    """OK, the first failed request's status, or ABORTED if the host stopped it."""
    culprit: int
    """On an error: the `Post` that failed, or the instruction that was stopped."""
    stamps: list[int]
    """The cycle in which each instruction began, and then that in which the last one ended."""
    loaded: dict[int, bytes]
    """What each `Load` read, by its position."""
