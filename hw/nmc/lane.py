"""One float lane: a binary32 adder that serves several formats."""

from collections.abc import Mapping

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi.wqe import DataType
from msgengine.hw.nmc.adder import Adder
from msgengine.hw.nmc.floats import FLOAT_FORMATS, WORD_BITS, narrow, widen
from msgengine.hw.nmc.job import DTYPE_BITS
from msgengine.hw.nmc.pipeline import delay

LANE = wiring.Signature(
    {"dtype": In(DTYPE_BITS), "a": In(WORD_BITS), "b": In(WORD_BITS), "sum": Out(WORD_BITS)}
)


class FloatLane(wiring.Component):
    """Adds two floats of any of `types`, which may change at every edge. It never stalls.

    An element narrower than the word sits in its top bits. Inputs go straight into registers, so
    nothing inside toggles while the lane's clock is stopped. `sum` follows `LATENCY` edges later.
    """

    LATENCY = 1 + Adder.LATENCY + 1

    dtype: Signal
    a: Signal
    b: Signal
    sum: Signal

    def __init__(self, types: tuple[DataType, ...]) -> None:
        self._formats = {dtype: FLOAT_FORMATS[dtype] for dtype in types}
        super().__init__(LANE)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.adder = adder = Adder()
        operand_type = delay(m, self.dtype, 1, "operand_type")
        for port, operand in (self.a, adder.a), (self.b, adder.b):
            word = delay(m, port, 1, port.name)
            widened = {dtype: widen(format, word) for dtype, format in self._formats.items()}
            m.d.comb += operand.eq(_by_type(operand_type, widened))

        sums = {}
        for dtype, format in self._formats.items():
            magnitude = narrow(m, format, adder.magnitude, dtype.name.lower())
            number = Mux(adder.nan, format.nan, Cat(magnitude, adder.sign))
            sums[dtype] = Cat(Const(0, WORD_BITS - format.bits), number)
        sum_type = delay(m, operand_type, Adder.LATENCY, "sum_type")
        m.d.comb += self.sum.eq(delay(m, _by_type(sum_type, sums), 1, "sum"))
        return m


def _by_type(dtype: Value, choices: Mapping[DataType, Value]) -> Value:
    *others, (_, chosen) = choices.items()
    for code, choice in others:
        chosen = Mux(dtype == code, choice, chosen)
    return chosen
