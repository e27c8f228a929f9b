"""What a test plan is made of."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum

from msgengine.hw.abi.events import EVENT, Lane
from msgengine.hw.abi.format import Field
from msgengine.hw.abi.status import Status


@dataclass(frozen=True)
class Point:
    """Hit at a clock edge, out of reset, at which the Verilog expression `when` holds.

    `when` names the signals of the instance `scope`, or the top's ports if that is empty. A name
    with a dot is one bin of a group.
    """

    name: str
    when: str
    scope: str = ""


@dataclass(frozen=True)
class Row:
    """A feature. Each of its `points` must be hit by one of its `tests`, given as for `TEST=`."""

    feature: str
    tests: str
    points: tuple[Point, ...] = ()


def row(feature: str, tests: str, *points: Point | list[Point]) -> Row:
    groups = [each if isinstance(each, list) else [each] for each in points]
    return Row(feature, tests, tuple(point for group in groups for point in group))


def bins(
    name: str, when: str, signal: str, values: Iterable[Enum | int], scope: str = ""
) -> list[Point]:
    """A point for each value that `signal` may have while `when` holds."""
    return [
        Point(f"{name}.{_label(value)}", f"{when} && {signal} == {_number(value)}", scope)
        for value in values
    ]


def bits(signal: str, field: Field, offset: int = 0) -> str:
    """One field of a signal that holds a format of `hw.abi`."""
    return f"{signal}[{offset + field.lsb} +: {field.width}]"


def event(lane: Lane, field: str = "valid") -> str:
    """One field of the event port."""
    return bits("events", EVENT[field], lane * EVENT.bits)


def ends_as(name: str, lane: Lane, *statuses: Status) -> list[Point]:
    """A point for each status on one lane of the event port."""
    return bins(name, event(lane), event(lane, "status"), statuses)


def taken(channel: str) -> str:
    """A transfer on the channel whose signals start with `channel`."""
    return f"{channel}valid && {channel}ready"


def stalled(channel: str) -> str:
    """An offer that is not taken."""
    return f"{channel}valid && !{channel}ready"


def stalls(name: str, *channels: str) -> list[Point]:
    """A point for back-pressure on each channel."""
    return [Point(f"{name}.{channel.rstrip('_t')}", stalled(channel)) for channel in channels]


def interleaved(port: str) -> str:
    """A read beat of one ID, just after one of another ID that did not end its burst."""
    r = f"{port}_r"
    return f"{taken(r)} && $past({taken(r)} && !{r}last) && {r}id != $past({r}id)"


EDGES_LEFT_OUT = Point("edges_left_out", "$past(now) != 0 && now > $past(now) + 1000")
TIME_WRAPS = Point("time_wraps", "!$past(rst) && $past(now[47]) && !now[47]")
RESET_WHEN_BUSY = Point("reset_when_busy", "$past(rst && busy && !$past(rst))")


def _label(value: Enum | int) -> str:
    return value.name.lower() if isinstance(value, Enum) else str(value)


def _number(value: Enum | int) -> int:
    return int(value.value if isinstance(value, Enum) else value)
