"""Time, and the contract that lets a top go without a clock while it waits.

`now` rises by one each cycle, whether or not the top is clocked. The top needs the clock edge of a
cycle if `busy` is high, if any of its `valid` inputs is high, or if `now` equals `wake_at`. Every
other edge may be left out: no output, counter or cycle count changes. `busy` is high while any
`valid` output is.
"""

from amaranth import Cat, DomainRenamer, Module, ResetSignal, Signal, Value
from amaranth.hdl import ValueLike
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi.events import EVENT, Lane
from msgengine.hw.abi.format import NEVER, TIME_BITS
from msgengine.hw.lib.axi import AXI_LITE, POSTED
from msgengine.hw.lib.cells import Library, gated_domain
from msgengine.hw.lib.layout import layout_of

EVENTS = data.ArrayLayout(layout_of(EVENT), len(Lane))

TOP_PORTS = {
    "now": In(TIME_BITS),
    "busy": Out(1),
    "wake_at": Out(TIME_BITS, init=NEVER),
    "events": Out(EVENTS),
    "s_axil": In(AXI_LITE),
    "s_axis": In(POSTED),
    "m_axis": Out(POSTED),
}
"""The ports that all three tops have."""


def clock_on_demand(
    m: Module, platform: Library, name: str, block: wiring.Component, needed: Value
) -> None:
    """Add `block` to `m`, behind a clock gate that passes only the edges that it asks for.

    `needed` is its `busy`, and whether `now` equals its `wake_at`. Its `valid` inputs count too.
    """
    ports = block.signature.flatten(block)
    offers = [port for path, member, port in ports if path[-1] == "valid" and member.flow == In]
    reset, enable = Signal(name=f"{name}_reset"), Signal(name=f"{name}_needs_edge")
    m.d.comb += [reset.eq(ResetSignal()), enable.eq(Cat(reset, needed, *offers).any())]
    gated_domain(m, platform, f"{name}_clock", enable, reset)
    m.submodules[name] = DomainRenamer(f"{name}_clock")(block)


def linger(m: Module, activity: Value, cycles: int) -> Value:
    """High for `cycles` cycles after each cycle of `activity`, so that pipelines can empty."""
    recent = Signal(cycles, name="recent_activity")
    m.d.sync += recent.eq(Cat(activity, recent))
    return recent.any()


class Stopwatch:
    """Makes counters of cycles that stay exact when clock edges are left out.

    A condition made of registers cannot change between two edges, so each edge adds the time since
    the previous one. A count lags by two edges.
    """

    def __init__(self, m: Module, now: Value) -> None:
        self._m = m
        previous_edge = Signal(TIME_BITS)
        self._elapsed = Signal(TIME_BITS, name="elapsed")
        m.d.sync += [previous_edge.eq(now), self._elapsed.eq(now - previous_edge)]

    def count(self, total: ValueLike, condition: Value, name: str) -> None:
        """Add to `total` each cycle in which `condition` holds."""
        held = Signal(name=name)
        self._m.d.sync += held.eq(condition)
        accumulate(self._m, total, held, self._elapsed)


def accumulate(m: Module, total: ValueLike, when: Value, amount: ValueLike = 1) -> None:
    counter = Value.cast(total)
    with m.If(when):
        m.d.sync += counter.eq(counter + amount)
