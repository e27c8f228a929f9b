"""Named wires, registers with no reset, delay lines and selectors."""

from collections.abc import Mapping
from typing import NamedTuple, TypeVar

from amaranth import Const, Module, Mux, Signal, Value
from amaranth.hdl import ValueLike
from amaranth.lib import data

_Fields = TypeVar("_Fields", bound=NamedTuple)
_Code = TypeVar("_Code", bound=int)


def wire(m: Module, name: str, value: Value) -> Signal:
    """`value`, built once and shown in waves as `name`."""
    signal = Signal(value.shape(), name=name)
    m.d.comb += signal.eq(value)
    return signal


def fields(layout: data.Layout, name: str) -> data.View:
    """A signal with a layout, which type checkers know as a view."""
    return data.View(layout, Signal(layout, name=name))


def record(layout: data.Layout, name: str) -> data.View:
    """A register with no reset, for fields that a valid bit guards."""
    return data.View(layout, Signal(layout, name=name, reset_less=True))


def delay(m: Module, value: ValueLike, edges: int, name: str, domain: str = "sync") -> Value:
    """`value` as it was `edges` edges of `domain` ago. The registers have no reset."""
    delayed: Value = Value.cast(value)
    for stage in range(1, edges + 1):
        register = Signal(delayed.shape(), name=f"{name}_{stage}", reset_less=True)
        m.d[domain] += register.eq(delayed)
        delayed = register
    return delayed


def stage(m: Module, name: str, values: _Fields) -> _Fields:
    """A register for each field: simulators are much slower on one wide struct."""
    registers = {}
    for field, value in values._asdict().items():
        registers[field] = Signal(value.shape(), name=f"{name}_{field}", reset_less=True)
        m.d.sync += registers[field].eq(value)
    return values._replace(**registers)


def occupancy(m: Module, entering: Value, stages: int, name: str) -> Signal:
    """A bit for each stage of a pipeline, high while the stage holds something."""
    occupied = Signal(stages, name=name)
    m.d.sync += occupied.eq(occupied << 1 | entering)
    return occupied


def either(choice: Value, high: Value, low: Value) -> Value:
    """A `Mux` that simulators run without a branch, for a choice that random data decides."""
    width = max(len(high), len(low))
    return low ^ (low ^ high) & (Const(0, width) - choice)[:width]


def select(code: Value, choices: Mapping[_Code, ValueLike]) -> Value:
    """The choice under `code`. The last one stands for every code that is not listed."""
    *others, (_, last) = choices.items()
    chosen = Value.cast(last)
    for key, choice in reversed(others):
        chosen = Mux(code == key, choice, chosen)
    return chosen
