"""Proves the sleep contract of `hw.lib.sleep` by really leaving out clock edges."""

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.lib.cells import Library
from msgengine.hw.lib.sleep import clock_on_demand
from msgengine.hw.verilog import flat_ports
from msgengine.tb.testkit.run import Run


class Twins(wiring.Component):
    """Two copies of a block. One gets every edge, and one only those it needs.

    The ports are the sleeper's, and `differ` is high when an output of the other is not the same.
    With `timers`, it needs the edge at `wake_at` too.
    """

    differ: Signal

    def __init__(
        self, awake: wiring.Component, sleeper: wiring.Component, *, timers: bool = False
    ) -> None:
        self._awake, self._sleeper, self._timers = awake, sleeper, timers
        super().__init__({**awake.signature.members, "differ": Out(1)})

    def elaborate(self, platform: Library) -> Module:
        m = Module()
        m.submodules.awake = self._awake

        own, awake = flat_ports(self), flat_ports(self._awake)
        needed = own["busy"][1]
        if self._timers:
            needed |= own["now"][1] == own["wake_at"][1]
        clock_on_demand(m, platform, "sleeper", self._sleeper, needed)
        differences = []
        for name, (flow, sleeper) in flat_ports(self._sleeper).items():
            pin, other = own[name][1], awake[name][1]
            if flow == In:
                m.d.comb += [sleeper.eq(pin), other.eq(pin)]
            else:
                m.d.comb += pin.eq(sleeper)
                differences.append(sleeper != other)
        m.d.comb += self.differ.eq(Cat(differences).any())
        return m


def watch_twins(run: Run) -> None:
    """If the design is `Twins`, fail the case as soon as they differ or an output is unknown."""

    def step() -> None:
        assert str(run.dut.differ.value) == "0", "leaving out edges changed an output, or one is X"

    if "differ" in run.ports:
        run.each_cycle(step)
