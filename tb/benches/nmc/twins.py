"""Two NMCs on the same inputs: one gets every clock edge, and one only those it asks for."""

from amaranth import Cat, DomainRenamer, Module, ResetInserter, ResetSignal, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.config import Config
from msgengine.hw.lib.cells import Library, gated_domain
from msgengine.hw.nmc.top import Nmc


class Twins(wiring.Component):
    """Has the sleeper's ports. `differ` is high when any output of the other is not the same."""

    differ: Signal

    def __init__(self, config: Config) -> None:
        self._awake, self._sleeper = Nmc(config), Nmc(config)
        super().__init__({**self._awake.signature.members, "differ": Out(1)})

    def elaborate(self, platform: Library) -> Module:
        m = Module()
        awake, sleeper, signature = self._awake, self._sleeper, self._awake.signature
        reset = Signal()
        m.d.comb += reset.eq(ResetSignal())
        m.submodules.awake = awake
        m.submodules.sleeper = DomainRenamer("wanted")(ResetInserter(reset)(sleeper))

        needs_edge, differences = [reset, sleeper.busy], []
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
