"""Follows each step through the lanes, and keeps steps in order."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.config import Config
from msgengine.hw.nmc.job import work_layout
from msgengine.hw.nmc.lane import RESULT_LATENCY, TOTAL_LATENCY
from msgengine.hw.nmc.operation import CONTROL, FLAGS
from msgengine.hw.nmc.pipeline import fields, record, wire


class Track(wiring.Component):
    """A row of places that lead to the tails, on which steps move one place a cycle.

    `work` enters at place `lead`, one of `leads`, if its `control.valid` is high. It is `in_turn`
    if no step is left at that place or behind it, nor in the `rest` places before it.

    `joining` and `leaving` are a cycle ahead of the lanes' ports of those names. `totalled` is the
    step whose total the lanes show, with their `flags` added, and `rounded` the one whose result
    they show. `active` is high while a step is inside.
    """

    work: data.View
    lead: Signal
    rest: Signal
    flags: data.View
    in_turn: Signal
    joining: data.View
    leaving: data.View
    totalled: data.View
    rounded: data.View
    active: Signal

    def __init__(self, config: Config, leads: set[int]) -> None:
        self._leads = leads
        self._step = work_layout(config)
        super().__init__(
            {
                "work": In(self._step),
                **dict.fromkeys(("lead", "rest"), In(range(max(leads) + 2))),
                "flags": In(FLAGS),
                **dict.fromkeys(("joining", "leaving"), Out(CONTROL)),
                **dict.fromkeys(("totalled", "rounded"), Out(self._step)),
                **dict.fromkeys(("in_turn", "active"), Out(1)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        occupied = Signal(max(self._leads) + 1)
        placed = wire(m, "placed", (self.work.control.valid << self.lead)[: len(occupied)])
        m.d.sync += occupied.eq(occupied >> 1 | placed)
        m.d.comb += self.in_turn.eq(occupied >> 1 >> (self.lead - self.rest)[: len(self.lead)] == 0)

        arriving = self.work
        for place in reversed(range(len(occupied) - 1)):
            behind = record(self._step, f"ahead_{place + 1}")
            m.d.sync += behind.eq(arriving)
            arriving = behind
            if place in self._leads:
                arriving = self._step(Mux(placed[place], self.work, behind))

        tail = [fields(self._step, f"tail_{age}") for age in range(RESULT_LATENCY + 1)]
        joining = fields(self._step, "next_tail")
        before = [joining, *tail[:TOTAL_LATENCY], self.totalled, *tail[TOTAL_LATENCY + 1 : -1]]
        m.d.sync += [step.eq(earlier) for step, earlier in zip(tail, before, strict=True)]
        flags = tail[TOTAL_LATENCY].marks.flags.as_value() | self.flags.as_value()
        m.d.comb += [
            joining.eq(arriving),
            joining.control.valid.eq((occupied >> 1 | placed)[0]),
            self.joining.eq(joining.control),
            self.leaving.eq(tail[TOTAL_LATENCY - 2].control),
            self.totalled.eq(tail[TOTAL_LATENCY]),
            self.totalled.marks.flags.eq(flags),
            self.rounded.eq(tail[-1]),
            self.active.eq(Cat(occupied, *(step.control.valid for step in tail)).any()),
        ]
        return m
