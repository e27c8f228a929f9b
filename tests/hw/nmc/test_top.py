from dataclasses import replace

import pytest
from amaranth import Cat, Module, Value
from amaranth.hdl import CombinationalCycle
from amaranth.lib import wiring

from msgengine.hw.abi.wqe import DataType
from msgengine.hw.config import SMALL
from msgengine.hw.nmc.stepper import Stepper
from msgengine.hw.nmc.top import Nmc
from msgengine.hw.verilog import generate


class LoopedBack(wiring.Component):
    """Feeds every output to every input, so that any path from input to output is a loop."""

    def __init__(self, inner):
        self.inner = inner
        super().__init__({"parity": wiring.Out(1)})

    def elaborate(self, platform):
        m = Module()
        m.submodules.inner = self.inner
        ports = {wiring.In: [], wiring.Out: []}
        for _, member, value in self.inner.signature.flatten(self.inner):
            ports[member.flow].append(Value.cast(value))
        m.d.comb += self.parity.eq(Cat(ports[wiring.Out]).xor())
        m.d.comb += [port.eq(self.parity.replicate(len(port))) for port in ports[wiring.In]]
        return m


def test_no_output_depends_combinationally_on_an_input():
    assert "looped.v" in generate(LoopedBack(Nmc(SMALL)), "looped")


def test_the_loop_finds_such_a_path():
    with pytest.raises(CombinationalCycle):
        generate(LoopedBack(Stepper(SMALL)), "looped")


@pytest.mark.parametrize(
    ("dtype", "lanes"),
    [
        (DataType.INT32, ["integer"]),
        (DataType.FLOAT64, ["double", "integer"]),
        (DataType.FLOAT32, ["integer", "upper"]),
        (DataType.BFLOAT16, ["integer", "lower", "upper"]),
    ],
)
def test_only_the_lanes_that_a_type_needs_are_built(dtype, lanes):
    files = generate(Nmc(replace(SMALL, data_types=(dtype,))), "nmc")
    assert sorted(name for name in files if "lane" in name) == [f"nmc_{n}_lane.v" for n in lanes]
    # Without integer types, that lane only carries copies.
    assert ("multiplier" in files["nmc_integer_lane.v"]) == (dtype is DataType.INT32)
