"""The two kinds of arithmetic unit in a lane. Neither ever stalls."""

from amaranth import Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.nmc.operation import DTYPE_BITS, FLAGS, OP_BITS

COMBINER_LATENCY = 4


class _Unit(wiring.Component):
    dtype: Signal
    a: Signal
    b: Signal
    result: Signal
    flags: data.View

    def __init__(self, bits: int, **more: wiring.Member) -> None:
        operands = {"dtype": In(DTYPE_BITS), "a": In(bits), "b": In(bits)}
        super().__init__({**more, **operands, "result": Out(bits), "flags": Out(FLAGS)})


class Combiner(_Unit):
    """Any operator but a product, or `PASS` with `b` zero.

    It takes operands at every edge, straight into registers, so nothing inside toggles while its
    clock is stopped. `result` and `flags` follow `COMBINER_LATENCY` edges later.
    """

    op: Signal

    def __init__(self, bits: int) -> None:
        super().__init__(bits, op=In(OP_BITS))


class Multiplier(_Unit):
    """Takes operands at an edge with `start` high, and no others for `interval` edges.

    `result` and `flags` are valid for one cycle, `latency` edges later.
    """

    start: Signal

    def __init__(self, bits: int, *, interval: int, latency: int) -> None:
        self.interval = interval
        self.latency = latency
        super().__init__(bits, start=In(1))
