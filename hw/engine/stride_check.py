"""Checks the strided sources of a REDUCE."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi.memory import ADDRESS_BITS
from msgengine.hw.abi.wqe import SOURCES
from msgengine.hw.engine.layouts import WQE
from msgengine.hw.nmc.command import LENGTH_BITS

_MOST_STRIDES = SOURCES[-1] - SOURCES[0]
_STRIDES_BITS = _MOST_STRIDES.bit_length()

_SEARCH = data.StructLayout(
    {
        "stride": ADDRESS_BITS,
        "extent": LENGTH_BITS,
        "strides": _STRIDES_BITS,  # from `src_b` to the last source
        "end": ADDRESS_BITS + _STRIDES_BITS + 1,
        "below": 1,  # `dst` is below `src_b`
        "taken": _STRIDES_BITS,  # strides from `src_b` to the nearest source found so far
        "gap": ADDRESS_BITS,  # from that source up to `dst`
        "slack": ADDRESS_BITS + 1,  # between two sources; the top bit is its sign
    }
)


class StrideCheck(wiring.Component):
    """One WQE a cycle. The outputs are for the WQE of `LATENCY` cycles before.

    Comparing `dst` with up to 15 sources would take 30 comparators. But sources that do not overlap
    each other are in order, so only the two on either side of `dst` can overlap it. A restoring
    division of `dst - src_b` by the stride, a bit a stage, finds them. The same stages multiply
    out where the last source ends. A `dst` below `src_b` is left to the check of `src_b` itself.
    """

    LATENCY = 1 + _STRIDES_BITS

    valid: Signal
    wqe: data.View
    extent: Signal
    separate: Signal
    end: Signal
    overlaps: Signal

    def __init__(self) -> None:
        super().__init__(
            {
                "valid": In(1),
                "wqe": In(WQE),
                "extent": In(LENGTH_BITS),
                "separate": Out(1),
                "end": Out(_SEARCH["end"].shape),
                "overlaps": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        wqe = self.wqe
        search: Any = Signal(_SEARCH, name="start", reset_less=True)
        with m.If(self.valid):
            m.d.sync += [
                search.stride.eq(wqe.stride),
                search.extent.eq(self.extent),
                search.strides.eq(wqe.sources - SOURCES[0]),
                search.end.eq(wqe.src_b + self.extent),
                search.below.eq(wqe.dst < wqe.src_b),
                search.taken.eq(0),
                search.gap.eq(wqe.dst - wqe.src_b),
                search.slack.eq(wqe.stride - self.extent),
            ]
        valid = self.valid
        for bit in reversed(range(_STRIDES_BITS)):
            entering, valid = valid, Signal(name=f"bit{bit}_valid")
            m.d.sync += valid.eq(entering)
            search = self._try_bit(m, search, bit, valid)

        into_nearest = search.gap.any() & (search.gap < search.extent)
        into_next = (search.taken < search.strides) & (search.gap > search.slack)
        m.d.comb += [
            self.separate.eq(~search.strides.any() | ~search.slack[-1]),
            self.end.eq(search.end),
            self.overlaps.eq(~search.below & (into_nearest | into_next)),
        ]
        return m

    def _try_bit(self, m: Module, before: Any, bit: int, valid: Signal) -> Any:
        after: Any = Signal(_SEARCH, name=f"after_bit{bit}", reset_less=True)
        step = before.stride.shift_left(bit)
        taken = before.taken | 1 << bit
        left = Signal(len(step) + 1, name=f"gap_less_bit{bit}")
        m.d.comb += left.eq(before.gap - step)
        with m.If(valid):
            m.d.sync += [
                after.eq(before),
                after.end.eq(before.end + Mux(before.strides[bit], step, 0)),
            ]
            with m.If(~left[-1] & (taken <= before.strides)):
                m.d.sync += [after.taken.eq(taken), after.gap.eq(left)]
        return after
