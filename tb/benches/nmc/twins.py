"""Two NMCs on the same inputs: one gets every clock edge, and one only those it asks for.

Unlike `testkit.twins`, this elaborates one NMC and instantiates it twice. A second NMC's lanes
would never be elaborated, since lanes are shared by name, and Amaranth warns of that.
"""

from amaranth import (
    Cat,
    ClockDomain,
    ClockSignal,
    DomainRenamer,
    Module,
    ResetSignal,
    Signal,
    Value,
)
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.config import Config
from msgengine.hw.lib.cells import Library, Shared, gated_domain
from msgengine.hw.nmc.top import Nmc


class Twins(wiring.Component):  # type: ignore[type-arg]
    """Has the sleeper's ports. `differ` is high when any output of the other is not the same."""

    busy: Signal
    differ: Signal

    def __init__(self, config: Config) -> None:
        self._nmc = Nmc(config)
        super().__init__({**self._nmc.signature.members, "differ": Out(1)})

    def elaborate(self, platform: Library) -> Module:
        m = Module()
        signature = self._nmc.signature
        awake, sleeper = (Shared("nmc", signature, lambda: self._nmc) for _ in range(2))
        m.submodules.awake = awake
        m.submodules.sleeper = DomainRenamer("sleepy")(sleeper)
        m.domains += ClockDomain("sleepy")
        m.d.comb += [
            ClockSignal("sleepy").eq(ClockSignal("wanted")),
            ResetSignal("sleepy").eq(ResetSignal()),
        ]

        needs_edge, differences = [ResetSignal(), self.busy], []
        sides = (signature.flatten(side) for side in (self, awake, sleeper))
        for (path, member, port), (*_, reference), (*_, tested) in zip(*sides, strict=True):
            if member.flow == In:
                m.d.comb += [reference.eq(port), tested.eq(port)]
                needs_edge += [port] if path[-1] == "valid" else []
            else:
                m.d.comb += port.eq(tested)
                differences.append(Value.cast(reference) != Value.cast(tested))
        gated_domain(m, platform, "wanted", Cat(needs_edge).any())
        m.d.comb += self.differ.eq(Cat(differences).any())
        return m
