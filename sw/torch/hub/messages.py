"""What ranks and the hub say to each other. It travels as JSON, with tensors' bytes beside it."""

from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

Payload: TypeAlias = bytes | bytearray

START, COUNTERS, SEND, RECV, LEAVE = "start", "counters", "send", "recv", "leave"
"""The calls that are no collective. Every job begins with START, whose terms are its settings."""


@dataclass(frozen=True)
class Part:
    """One rank's share of one of the compiler's collectives. It has one payload each way."""

    collective: str
    count: int = 0
    dtype: str = "uint8"
    op: str = "sum"
    root: int = 0
    factor: float | None = None
    """What this rank's input is first multiplied by."""
    sends: list[int] = field(default_factory=list)
    receives: list[int] = field(default_factory=list)
    """In place of `count`, where blocks may differ: the bytes to and from each member."""


@dataclass(frozen=True)
class Call:
    """One call of one rank. Ranks are the cluster's, but a root is a position in `members`."""

    name: str
    group: str = ""
    members: list[int] = field(default_factory=list)
    sequence: int = 0
    """How many collectives this rank has called in the group before."""
    timeout_s: float = 0
    terms: dict[str, Any] = field(default_factory=dict)
    """What the ranks must agree on, in the user's words."""
    parts: list[Part] = field(default_factory=list)
    algorithm: str = "auto"
    peer: int | None = None
    """Of SEND and RECV. A RECV without one takes any."""
    tag: int = 0
    refusal: str | None = None
    """Why this rank cannot do its share. The others are told."""

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        return cls(**{**fields, "parts": [Part(**part) for part in fields["parts"]]})

    def __str__(self) -> str:
        if self.name in (SEND, RECV):
            peer = "any rank" if self.peer is None else f"rank {self.peer}"
            return f"{self.name} {'to' if self.name == SEND else 'from'} {peer}, tag {self.tag}"
        if self.name in (START, COUNTERS):
            return self.name
        return f"{self.name} (collective {self.sequence + 1} of ranks {self.members})"


@dataclass(frozen=True)
class Timing:
    """What one collective, or one message between two ranks, took on the simulated cluster."""

    collective: str
    ranks: tuple[int, ...]
    """Those that took part. For a message, its sender and its receiver."""
    bytes: int
    """Of the largest buffer, as nccl-tests reports a size."""
    sim: str
    algorithm: str
    cycles: int | None
    """From the host's doorbell write to its word of the last completion record. None if the
    simulator is untimed."""
    time_us: float | None
    replayed: bool
    """Whether its WQEs were in device memory already."""


@dataclass(frozen=True)
class Reply:
    error: str | None = None
    timing: Timing | None = None
    counters: dict[str, int] = field(default_factory=dict)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        timing = fields["timing"]
        timing = timing and Timing(**{**timing, "ranks": tuple(timing["ranks"])})
        return cls(**{**fields, "timing": timing})
