from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.verilog import generate


class PartlyConditional(wiring.Component):
    def __init__(self):
        super().__init__({"a": In(1), "b": In(1), "o": Out(8)})

    def elaborate(self, platform):
        m = Module()
        with m.If(self.a):
            with m.If(self.b):
                m.d.comb += self.o[:4].eq(5)
        return m


def test_constant_bits_of_a_conditional_signal_are_set_at_time_zero():
    text = generate(PartlyConditional(), "part")["part.v"]
    (block,) = (block for block in text.split("always @*")[1:] if "o[7:4] = 4'h0" in block)
    assert "dump_module" in block.partition("o[7:4]")[0]
