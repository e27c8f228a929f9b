"""Named wires, registers with no reset, and delay lines."""

from amaranth import Module, Signal, Value
from amaranth.lib import data


def wire(m: Module, name: str, value: Value) -> Signal:
    """`value`, built once and shown in waves as `name`."""
    signal = Signal(len(value), name=name)
    m.d.comb += signal.eq(value)
    return signal


def record(layout: data.Layout, name: str) -> data.View:
    """A register with no reset, for fields that a valid bit guards."""
    return data.View(layout, Signal(layout, name=name, reset_less=True))


def delay(m: Module, value: Value, edges: int, name: str, domain: str = "sync") -> Value:
    """`value` as it was `edges` edges of `domain` ago. The registers have no reset."""
    for stage in range(1, edges + 1):
        register = Signal(len(value), name=f"{name}_{stage}", reset_less=True)
        m.d[domain] += register.eq(value)
        value = register
    return value


def occupancy(m: Module, entering: Value, stages: int, name: str) -> Signal:
    """A bit for each stage of a pipeline, high while the stage holds something."""
    occupied = Signal(stages, name=name)
    m.d.sync += occupied.eq(occupied << 1 | entering)
    return occupied
