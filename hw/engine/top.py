"""The message engine's top."""

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from msgengine.hw.config import Config
from msgengine.hw.engine.control import EngineControl, control_ports
from msgengine.hw.lib.axi import AxiSignature
from msgengine.hw.lib.cells import Library
from msgengine.hw.lib.sleep import clock_on_demand
from msgengine.hw.nmc.top import Nmc


class Engine(wiring.Component):
    """Runs subgraphs that are launched by a posted write, and posts DONE for each.

    It keeps the sleep contract of `hw.lib.sleep`, and no output depends combinationally on an
    input. `engine_id` is a strap: the `unit` under which posted writes reach this engine.
    """

    busy: Signal

    def __init__(self, config: Config) -> None:
        self._config = config
        operand = AxiSignature(config.nmc_bytes, write=False)
        result = AxiSignature(config.nmc_bytes, read=False)
        self._nmc_ports = {"m_axi_a": Out(operand), "m_axi_b": Out(operand), "m_axi_s": Out(result)}
        super().__init__({**control_ports(config), **self._nmc_ports})

    def elaborate(self, platform: Library) -> Module:
        m = Module()
        control = EngineControl(self._config)
        # A long reduction leaves the control half with nothing to do.
        needed = control.busy | (control.now == control.wake_at)
        clock_on_demand(m, platform, "control", control, needed)
        m.submodules.nmc = nmc = Nmc(self._config)
        connect(m, control.nmc_command, nmc.command)
        connect(m, nmc.done, control.nmc_done)
        for name, member in self.signature.members.items():
            if name == "busy":
                continue
            outer = getattr(self, name)
            inner = getattr(nmc if name in self._nmc_ports else control, name)
            if member.is_signature:
                connect(m, flipped(outer), inner)
            else:
                m.d.comb += inner.eq(outer) if member.flow == In else outer.eq(inner)
        m.d.comb += self.busy.eq(control.busy | nmc.busy)
        return m
