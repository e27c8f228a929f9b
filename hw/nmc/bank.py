"""A row of like lanes, with their operand registers and clock gates."""

from functools import reduce
from operator import or_
from typing import Any

from amaranth import Cat, ClockSignal, DomainRenamer, Module, Shape, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.lib.cells import Library, Shared, gated_domain
from msgengine.hw.nmc.lane import RESULT_LATENCY, IntegerLane, Lane
from msgengine.hw.nmc.operation import CONTROL, FLAGS, SCALE_BITS, UNTYPED
from msgengine.hw.nmc.pipeline import delay, occupancy, select, wire


class Bank(wiring.Component):
    """A lane for each accumulator's width of a beat. A narrower lane takes the low end of it.

    The ports are those of a `Lane`, side by side, and every input comes one cycle earlier.
    `entering` is valid only for steps that the bank serves, and `live` has a bit for each byte.
    The tails are clocked only while a step is in the bank. The heads, the multipliers and the
    narrowing of FP16 and the 8-bit floats are clocked only while one is in them.
    """

    entering: data.View
    joining: data.View
    leaving: data.View
    live: Signal
    a: Signal
    b: Signal
    partial: Signal
    scale: Signal
    total: Signal
    flags: data.View
    result: Signal
    overflow: Signal

    def __init__(self, name: str, lane: Lane, beat_bits: int) -> None:
        self._name = name
        self.lane = lane
        self.lanes = beat_bits // len(self.lane.total)
        super().__init__(
            {
                **dict.fromkeys(("entering", "joining", "leaving"), In(CONTROL)),
                "live": In(beat_bits // 8),
                **dict.fromkeys(("a", "b", "partial"), In(beat_bits)),
                "scale": In(SCALE_BITS),
                "total": Out(beat_bits),
                "flags": Out(FLAGS),
                "result": Out(self.lanes * len(self.lane.result)),
                "overflow": Out(1),
            }
        )

    def serves(self, step: data.View) -> Value:
        copies = (UNTYPED,) if isinstance(self.lane, IntegerLane) else ()
        typed: Value = step.dtype.matches(*copies, *self.lane.types)
        routed: Value = step.route.matches(*self.lane.ways)
        return typed & routed

    def lead(self, step: data.View) -> Value:
        return select(step.route, {route: way.lead for route, way in self.lane.ways.items()})

    def rest(self, step: data.View) -> Value:
        return select(step.route, {route: way.rest for route, way in self.lane.ways.items()})

    def elaborate(self, platform: Library) -> Module:
        m = Module()
        common = self._clocks(m, platform)
        for name in "entering", "joining", "leaving", "scale":
            common[name] = delay(m, getattr(self, name), 1, name, "tail")
        operands = self.live, self.a, self.b, self.partial
        live, a, b, partial = (delay(m, port, 1, port.name, "tail") for port in operands)

        # Plain bits, or the Verilog would name each field of each port of each lane.
        members = self.lane.signature.members.items()
        pins = wiring.Signature({name: pin.flow(Shape.cast(pin.shape)) for name, pin in members})
        pitch, bits = len(self.lane.total), len(self.lane.a)
        lanes: list[Any] = []
        for index in range(self.lanes):
            lane: Any = Shared(f"{self._name}_lane", pins, lambda: self.lane)
            m.submodules[f"lane_{index}"] = DomainRenamer("tail")(lane)
            low = index * pitch
            m.d.comb += [getattr(lane, name).eq(value) for name, value in common.items()]
            m.d.comb += [
                lane.live.eq(live[(low + bits) // 8 - 1]),
                lane.a.eq(a[low : low + bits]),
                lane.b.eq(b[low : low + bits]),
                lane.partial.eq(partial[low : low + pitch]),
            ]
            lanes.append(lane)
        m.d.comb += [
            self.total.eq(Cat(lane.total for lane in lanes)),
            self.result.eq(Cat(lane.result for lane in lanes)),
            self.flags.eq(reduce(or_, (lane.flags for lane in lanes))),
            self.overflow.eq(Cat(lane.overflow for lane in lanes).any()),
        ]
        return m

    def _clocks(self, m: Module, platform: Library) -> dict[str, Value]:
        """Add the gated domains. Returns the clocks that lanes take as ports."""
        clocks: dict[str, Value] = {}
        ahead, joining = [], []
        for route, (lead, _) in self.lane.ways.items():
            name = route.name.lower()
            starting = self.entering.valid & (self.entering.route == route)
            inside = occupancy(m, starting, 1 + lead, f"in_{name}")
            ahead.append(inside)
            joining.append(inside[-1])
            if lead:
                gated_domain(m, platform, name, inside[:-1].any())
                clocks[f"{name}_clk"] = ClockSignal(name)
        if small := self.lane.small_types:
            step = self.leaving
            narrowing = step.valid & self.serves(step) & step.dtype.matches(*small)
            gated_domain(m, platform, "small", occupancy(m, narrowing, 2, "in_small").any())
            clocks["small_clk"] = ClockSignal("small")
        in_tail = occupancy(m, Cat(joining).any(), RESULT_LATENCY - 1, "in_tail")
        gated_domain(
            m, platform, "tail", wire(m, "awake", Cat(self.entering.valid, *ahead, in_tail).any())
        )
        return clocks
