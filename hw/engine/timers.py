"""The engine's watchdog and poll timers, made from the time input."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi.format import NEVER, TIME_BITS
from msgengine.hw.engine.layouts import TIMER
from msgengine.hw.lib.arbiter import encode, or_tree


class Timers(wiring.Component):
    """A timer of period 2^n ticks in the cycle after the low n bits of `now` are all ones.

    No timer stores a deadline. Every period is a multiple of the shortest one armed, so the next
    cycle that needs a clock is just `now` with that period's low bits set. `wake_at` follows a
    change of `armed` by two cycles, and `busy` is high in the first.
    """

    now: Signal
    clients: list[Any]
    wake_at: Signal
    busy: Signal

    def __init__(self, clients: int) -> None:
        super().__init__(
            {
                "now": In(TIME_BITS),
                "clients": In(TIMER).array(clients),
                "wake_at": Out(TIME_BITS, init=NEVER),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        lowest_zero = Signal(TIME_BITS + 1)
        trailing_ones = Signal(range(TIME_BITS + 1))
        m.d.comb += lowest_zero.eq((self.now + 1) & ~Cat(self.now, 0))
        m.d.sync += trailing_ones.eq(encode(lowest_zero))

        for client in self.clients:
            m.d.comb += client.tick.eq(client.armed & (trailing_ones >= client.period_log2))
        armed = Cat(client.armed for client in self.clients)
        was_armed = Signal(len(armed))
        m.d.sync += was_armed.eq(armed)
        ticks = Cat(client.tick for client in self.clients)
        m.d.comb += self.busy.eq(ticks.any() | (armed != was_armed))

        periods = Signal(TIME_BITS)
        m.d.sync += periods.eq(
            or_tree([Mux(client.armed, 1 << client.period_log2, 0) for client in self.clients])
        )
        below_shortest = (periods - 1) & ~periods
        m.d.sync += self.wake_at.eq(self.now | below_shortest)
        return m
