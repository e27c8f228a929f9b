"""The faults that a simulator can be told to inject, as in `loss:rate=0.01,rank=2`."""

import numbers
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum, auto
from typing import Any

from msgengine.sw.checks import whole_number
from msgengine.sw.errors import UsageError
from msgengine.sw.names import choose, choose_name, counted, quoted
from msgengine.sw.topology import Topology

LAST_CYCLE = 1 << 32


class Kind(StrEnum):
    LOSS = auto()
    CORRUPTION = auto()
    DEAD_LINK = auto()
    DEAD_NIC = auto()
    SLOW_RANK = auto()
    DEAD_RANK = auto()
    RESET = auto()
    READ_ERROR = auto()
    WRITE_ERROR = auto()
    BAD_KEY = auto()
    SHORT_RECV = auto()
    FULL_QUEUE = auto()


_OPTIONS = {  # those that a kind needs, and those that it may have besides `at`
    Kind.LOSS: ("", "rank nic rate until"),
    Kind.CORRUPTION: ("", "rank nic rate until"),
    Kind.DEAD_LINK: ("rank nic", "until"),
    Kind.DEAD_NIC: ("rank nic", ""),
    Kind.SLOW_RANK: ("rank", "rate until"),
    Kind.DEAD_RANK: ("rank", "until"),
    Kind.RESET: ("rank", ""),
    Kind.READ_ERROR: ("rank port", "engine nic until"),
    Kind.WRITE_ERROR: ("rank port", "engine nic until"),
    Kind.BAD_KEY: ("rank", "nic until"),
    Kind.SHORT_RECV: ("rank", "nic until"),
    Kind.FULL_QUEUE: ("rank", "nic until"),
}
_RATES = {Kind.LOSS: 0.01, Kind.CORRUPTION: 0.01, Kind.SLOW_RANK: 0.9}
_MOST_SLOWDOWN = 0.99
_FULL_CYCLES = 50_000  # the store takes half of that to fill

PORTS = {
    Kind.READ_ERROR: ("fetch", "a", "b", "semaphore", "core", "dispatcher", "ring", "dma"),
    Kind.WRITE_ERROR: ("s", "semaphore", "core", "request", "dispatcher", "dma"),
}
NIC_PORTS = ("ring", "dma")


@dataclass(frozen=True)
class Fault:
    """A `rank`, `nic` or `engine` of None is each of them. `read_fault` makes one."""

    kind: Kind
    rank: int | None = None
    nic: int | None = None
    engine: int | None = None
    port: str | None = None
    rate: float | None = None
    at: int = 0
    until: int | None = None
    """Both count cycles from the host's first doorbell write after the injection."""

    def __str__(self) -> str:
        options = {**asdict(self), "kind": None, "at": self.at or None}
        given = ",".join(f"{name}={value}" for name, value in options.items() if value is not None)
        return f"{self.kind}:{given}"


def read_fault(spec: str, topology: Topology, **options: Any) -> Fault:
    """`spec` is `KIND` or `KIND:NAME=VALUE,...`. `options` are more of those, as values."""
    if not isinstance(spec, str):
        raise UsageError(f"a fault is text, such as 'loss:rate=0.01', not {quoted(spec)}")
    name, _, listed = spec.partition(":")
    kind = choose("fault", name, {str(kind): kind for kind in Kind})
    try:
        given = [*map(_read_option, filter(str.strip, listed.split(","))), *options.items()]
        if len(dict(given)) < len(given):
            raise UsageError("an option is given twice")
        return _checked(kind, {k: v for k, v in given if v is not None}, topology)
    except UsageError as error:
        raise UsageError(f"fault {spec!r:.120}: {error}") from None


def describe_strikes(strikes: Sequence[tuple[str, int]]) -> str:
    return "; ".join(f"{fault} struck {counted(count, 'time')}" for fault, count in strikes)


def strikes_as_json(strikes: Sequence[tuple[str, int]]) -> list[dict[str, object]]:
    return [{"fault": fault, "strikes": count} for fault, count in strikes]


def _read_option(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip().lower() for part in text.partition("="))
    if not equals:
        raise UsageError(f"expected NAME=VALUE, not {quoted(text)}")
    if re.fullmatch(r"-?[0-9]{1,18}", value):
        return name, int(value)
    if re.fullmatch(r"([0-9]+(\.[0-9]*)?|\.[0-9]+)(e-?[0-9]+)?%?", value):
        return name, float(value[:-1]) / 100 if value.endswith("%") else float(value)
    return name, value


def _checked(kind: Kind, given: Mapping[str, Any], topology: Topology) -> Fault:
    needed, optional = (names.split() for names in _OPTIONS[kind])
    known = [*needed, *optional, "at"]
    if unknown := [name for name in given if name not in known]:
        raise UsageError(f"{kind} has no option {quoted(unknown[0])}; it takes {', '.join(known)}")
    if missing := [name for name in needed if name not in given]:
        raise UsageError(f"{kind} needs {' and '.join(f'{name}=' for name in missing)}")

    counts = {"rank": topology.ranks, "nic": topology.nics, "engine": topology.engines}
    fields: dict[str, Any] = {
        name: whole_number(name, given[name], most=count - 1)
        for name, count in counts.items()
        if name in given
    }
    at = whole_number("at", given.get("at", 0), most=LAST_CYCLE - 1)
    if "until" in given:
        fields["until"] = whole_number("until", given["until"], at + 1, LAST_CYCLE)
    elif kind is Kind.FULL_QUEUE:
        fields["until"] = min(at + _FULL_CYCLES, LAST_CYCLE)
    if kind in _RATES:
        fields["rate"] = _rate(kind, given.get("rate", _RATES[kind]))
    if kind in PORTS:
        fields["port"] = _port(kind, given)
    return Fault(kind, at=at, **fields)


def _rate(kind: Kind, rate: Any) -> float:
    most = _MOST_SLOWDOWN if kind is Kind.SLOW_RANK else 1
    is_number = isinstance(rate, numbers.Real) and not isinstance(rate, bool)
    if not (is_number and 0 <= rate <= most):
        raise UsageError(f"rate must be from 0 to {most}, not {quoted(rate)}")
    return float(rate)


def _port(kind: Kind, given: Mapping[str, Any]) -> str:
    port = choose_name("port", given["port"], PORTS[kind])
    unit = "nic" if port in NIC_PORTS else None if port == "dispatcher" else "engine"
    for name in ("engine", "nic"):
        if name in given and name != unit:
            raise UsageError(f"port {port} takes no {name}=")
    return port
