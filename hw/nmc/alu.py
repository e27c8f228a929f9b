"""The lanes that turn two aligned beats into one result beat."""

from functools import partial
from typing import Any

from amaranth import Cat, Const, DomainRenamer, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi.wqe import DataType
from msgengine.hw.config import Config
from msgengine.hw.lib.cells import Library, Shared, gated_domain
from msgengine.hw.nmc.floats import FLOAT_FORMATS, WORD_BITS
from msgengine.hw.nmc.job import OPERATION
from msgengine.hw.nmc.lane import LANE, FloatLane
from msgengine.hw.nmc.pipeline import delay, occupancy, wire

_HALF_BITS = WORD_BITS // 2


class Alu(wiring.Component):
    """Takes a beat in any cycle with `start` high, and shows `result` `LATENCY` cycles later.

    There are three banks, each clocked only while a beat of its own is inside:
    - `upper`: a float lane for each 32-bit word, for FP32 or the word's upper 16-bit float;
    - `lower`: a float lane for the lower 16-bit float of each word;
    - `integer`: INT32 adders, and the way through for a copy.
    All have the same latency, so that the operation may change in every cycle.
    """

    LATENCY = FloatLane.LATENCY

    start: Signal
    operation: data.View
    a: Signal
    b: Signal
    result: Signal

    def __init__(self, config: Config) -> None:
        self._types = config.data_types
        beat = 8 * config.nmc_bytes
        super().__init__(
            {
                "start": In(1),
                "operation": In(OPERATION),
                "a": In(beat),
                "b": In(beat),
                "result": Out(beat),
            }
        )

    def elaborate(self, platform: Library) -> Module:
        m = Module()
        floats = tuple(dtype for dtype in FLOAT_FORMATS if dtype in self._types)
        halves = tuple(dtype for dtype in floats if FLOAT_FORMATS[dtype].bits == _HALF_BITS)
        self._bank(m, platform, "integer", ~self._is_one_of(floats))
        result = self._integers(m)
        if floats:
            is_float = self._bank(m, platform, "upper", self._is_one_of(floats))
            upper = self._floats(m, "upper", floats, WORD_BITS)
            sums: Value = Cat(upper)
            if halves:
                is_half = self._bank(m, platform, "lower", self._is_one_of(halves))
                lower = self._floats(m, "lower", halves, _HALF_BITS)
                pairs = zip(lower, upper, strict=True)
                sums = Mux(is_half, Cat(word[_HALF_BITS:] for pair in pairs for word in pair), sums)
            result = Mux(is_float, sums, result)
        m.d.comb += self.result.eq(result)
        return m

    def _is_one_of(self, types: tuple[DataType, ...]) -> Value:
        matches: Value = self.operation.dtype.matches(*types)
        return matches & ~Value.cast(self.operation.copy)

    def _bank(self, m: Module, platform: Library, name: str, chosen: Value) -> Value:
        """Add a bank's clock domain. Returns whether the beat now leaving is the bank's."""
        entering = wire(m, f"{name}_entering", self.start & chosen)
        occupied = occupancy(m, entering, self.LATENCY, f"{name}_occupied")
        gated_domain(m, platform, name, entering | occupied[:-1].any())
        return occupied[-1]

    def _integers(self, m: Module) -> Value:
        if DataType.INT32 not in self._types:
            return delay(m, self.a, self.LATENCY, "integer_a", "integer")
        a = delay(m, self.a, 1, "integer_a", "integer")
        b = delay(m, Mux(self.operation.copy, 0, self.b), 1, "integer_b", "integer")
        sums = Cat((x + y)[:WORD_BITS] for x, y in zip(_words(a), _words(b), strict=True))
        return delay(m, sums, self.LATENCY - 1, "integer_sum", "integer")

    def _floats(self, m: Module, bank: str, types: tuple[DataType, ...], bits: int) -> list[Value]:
        """A lane for the low `bits` of each word. Returns their sums."""
        sums = []
        padding = Const(0, WORD_BITS - bits)
        for index, (a, b) in enumerate(zip(_words(self.a), _words(self.b), strict=True)):
            lane: Any = Shared(f"{bank}_lane", LANE, partial(FloatLane, types))
            m.submodules[f"{bank}_{index}"] = DomainRenamer(bank)(lane)
            m.d.comb += [
                lane.dtype.eq(self.operation.dtype),
                lane.a.eq(Cat(padding, a[:bits])),
                lane.b.eq(Cat(padding, b[:bits])),
            ]
            sums.append(lane.sum)
        return sums


def _words(beat: Value) -> list[Value]:
    return [beat[low : low + WORD_BITS] for low in range(0, len(beat), WORD_BITS)]
