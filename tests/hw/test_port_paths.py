import pytest

from msgengine.hw.config import SMALL
from msgengine.tb.build import block
from msgengine.tb.build.design import ports
from msgengine.tb.build.yosys import synthesise
from msgengine.tb.synth import netlist


@pytest.mark.parametrize("name", ["doorbell", "dispatcher"])
def test_no_output_depends_combinationally_on_an_input(name):
    design = block(f"{name}_small", f"msgengine.hw.{name}.top:{name.title()}", SMALL)
    mapped = netlist.read(synthesise(design))
    directions = ports(design.files(), design.top)
    drivers = mapped.luts | {net: [source] for net, source in mapped.aliases.items()}

    def cone(ends):
        reached = set(ends)
        while ends := {source for net in ends for source in drivers.get(net, ())} - reached:
            reached |= ends
        return {bus for bus in map(netlist.bus, reached) if directions.get(bus) == "input"}

    outputs = {net for net, _ in mapped.ends if directions.get(netlist.bus(net)) == "output"}
    assert "s_axis_tready" in outputs
    assert not cone(outputs)
    assert "m_axis_tready" in cone({net for net, _ in mapped.ends})
