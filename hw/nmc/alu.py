"""The banks of lanes, the partial results that go round them, and the order of their steps."""

from collections.abc import Callable, Mapping
from functools import reduce
from operator import or_

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.hdl import ValueLike
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi.wqe import INTEGER_TYPES, DataType
from msgengine.hw.config import Config
from msgengine.hw.lib.queues import SramQueue, pulses
from msgengine.hw.nmc.bank import Bank
from msgengine.hw.nmc.floats import BINARY32, BINARY64
from msgengine.hw.nmc.job import MARKS, result_layout, strobes, work_layout
from msgengine.hw.nmc.lane import TOTAL_LATENCY, FloatLane, IntegerLane, Lane
from msgengine.hw.nmc.operation import SCALE_BITS, WORD_FLOATS, sized
from msgengine.hw.nmc.pipeline import fields, wire
from msgengine.hw.nmc.track import Track
from msgengine.hw.nmc.unit import COMBINER_LATENCY

LOOP_CYCLES = 1 + COMBINER_LATENCY + TOTAL_LATENCY + 2
"""From a step of a many-source sum to the first that can use its total."""

_HALF_BITS = 16


def lanes_for(types: tuple[DataType, ...]) -> dict[str, Lane]:
    """The lane of each bank that `types` need. A copy needs the integer bank."""
    words = tuple(dtype for dtype in WORD_FLOATS if dtype in types)
    found: dict[str, Lane] = {}
    found["integer"] = IntegerLane(tuple(dtype for dtype in INTEGER_TYPES if dtype in types))
    if DataType.FLOAT64 in types:
        found["double"] = FloatLane((DataType.FLOAT64,), BINARY64.bits, BINARY64, digits=4)
    if words:
        found["upper"] = FloatLane(words, BINARY32.bits, BINARY32, digits=1)
    if halves := sized(words, 1, 2):
        found["lower"] = FloatLane(halves, _HALF_BITS, BINARY32, digits=None)
    return found


class Alu(wiring.Component):
    """Takes `work` in any cycle with `start` high, which needs `fits`. Nothing inside stalls.

    Steps leave in the order in which they came: one with a shorter way to the tails does not fit
    until it would arrive last. A pass that is not a tile's last leaves its totals in a queue of
    `rows`, and a pass that is not its first takes them from there. A last pass gives `result`,
    whose marks gather over a command. `active` is high while a step is inside.
    """

    work: data.View
    fits: Signal
    start: Signal
    a: Signal
    b: Signal
    scale: Signal
    result: stream.Interface
    active: Signal

    def __init__(self, config: Config, rows: int) -> None:
        self._config = config
        self._rows = rows
        beat = 8 * config.nmc_bytes
        lanes = lanes_for(config.data_types)
        self._banks = {name: Bank(name, lane, beat) for name, lane in lanes.items()}
        super().__init__(
            {
                "work": In(work_layout(config)),
                "fits": Out(1),
                "start": In(1),
                "a": In(beat),
                "b": In(beat),
                "scale": In(SCALE_BITS),
                "result": Out(pulses(result_layout(config))),
                "active": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, work = Module(), self.work
        leads = {way.lead for bank in self._banks.values() for way in bank.lane.ways.values()}
        m.submodules.track = track = Track(self._config, leads)
        earlier_marks, totals_ready = self._partials(m, track.totalled)
        live = wire(m, "live", strobes(self._config, work) << work.control.skip)
        m.d.comb += [
            track.work.eq(work),
            track.work.control.valid.eq(self.start),
            track.work.marks.eq(work.marks.as_value() | Mux(work.first, 0, earlier_marks)),
            track.lead.eq(self._of_banks(work, lambda bank: bank.lead(work.control))),
            track.rest.eq(self._of_banks(work, lambda bank: bank.rest(work.control))),
            track.flags.eq(self._of_banks(track.totalled, lambda bank: bank.flags)),
            self.fits.eq(track.in_turn & (work.first | totals_ready)),
            self.active.eq(track.active),
        ]
        for name, bank in self._banks.items():
            m.submodules[name] = bank
            m.d.comb += [
                bank.entering.eq(work.control),
                bank.entering.valid.eq(self.start & bank.serves(work.control)),
                bank.joining.eq(track.joining),
                bank.leaving.eq(track.leaving),
                bank.live.eq(live),
                bank.a.eq(self.a),
                bank.b.eq(self.b),
                bank.scale.eq(self.scale),
            ]
        self._emit(m, track.rounded)
        return m

    def _partials(self, m: Module, step: data.View) -> tuple[Value, Value]:
        """Queue the totals of `step`. Returns the marks of the oldest, and whether there is one.

        The lower bank works beside the upper, so it alone needs a queue of its own.
        """
        shared = [bank for name, bank in self._banks.items() if name != "lower"]
        keeping = wire(m, "keeping", step.control.valid & ~step.final)
        taking = wire(m, "taking", self.start & ~self.work.first)
        row = data.StructLayout({"total": len(self.a), "marks": MARKS})
        m.submodules.partials = partials = SramQueue(row, self._rows)
        m.d.comb += [
            partials.i.valid.eq(keeping),
            partials.i.payload.total.eq(_last_used(step, {bank: bank.total for bank in shared})),
            partials.i.payload.marks.eq(step.marks),
            partials.o.ready.eq(taking),
            *(bank.partial.eq(partials.o.payload.total) for bank in shared),
        ]
        if lower := self._banks.get("lower"):
            m.submodules.lower_partials = beside = SramQueue(len(self.a), self._rows)
            m.d.comb += [
                beside.i.valid.eq(keeping & lower.serves(step.control)),
                beside.i.payload.eq(lower.total),
                beside.o.ready.eq(taking & lower.serves(self.work.control)),
                lower.partial.eq(beside.o.payload),
            ]
        return partials.o.payload.marks.as_value(), partials.o.valid

    def _emit(self, m: Module, step: data.View) -> None:
        beats: dict[Bank, Value] = {bank: bank.result for bank in self._banks.values()}
        if lower := self._banks.get("lower"):
            low, high = lower.result, self._banks["upper"].result
            beats[lower] = Cat(
                Cat(low.word_select(n, _HALF_BITS), high.word_select(2 * n + 1, _HALF_BITS))
                for n in range(lower.lanes)
            )
        result = self.result.payload
        gathered = fields(MARKS, "gathered")
        rounding = fields(MARKS, "rounding_marks")
        m.d.comb += [
            rounding.flags.overflow.eq(self._of_banks(step, lambda bank: bank.overflow)),
            self.result.valid.eq(step.control.valid & step.final & step.last_part),
            result.data.eq(_last_used(step, beats)),
            result.marks.eq(gathered.as_value() | step.marks.as_value() | rounding.as_value()),
            *(
                result[name].eq(step[name])
                for name in ("first_byte", "last_byte", "ends_burst", "last")
            ),
        ]
        with m.If(step.control.valid & step.final):
            m.d.sync += gathered.eq(Mux(step.last & step.last_part, 0, result.marks))

    def _of_banks(self, step: data.View, value: Callable[[Bank], ValueLike]) -> Value:
        """The union of a value's bits over the banks that serve `step`."""
        banks = self._banks.values()
        return reduce(or_, (Mux(bank.serves(step.control), value(bank), 0) for bank in banks))


def _last_used(step: data.View, values: Mapping[Bank, Value]) -> Value:
    """The value of the last bank that serves `step`."""
    (_, chosen), *others = values.items()
    for bank, value in others:
        chosen = Mux(bank.serves(step.control), value, chosen)
    return chosen
