"""The engine's decoder as a top of its own, for `msgengine wqe check`."""

from amaranth import Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi.wqe import INDEX_BITS
from msgengine.hw.config import Config
from msgengine.hw.engine.decoder import Decoder
from msgengine.hw.engine.layouts import STATUS_BITS, WQE
from msgengine.hw.lib.queues import pulses

_FIELDS = {str(name): field.shape for name, field in WQE}


class DecoderProbe(wiring.Component):
    """One WQE a cycle, never stalled, one cycle later than `Decoder`.

    The verdict and each field of `layouts.WQE` have a registered port. The engine's units read a
    decoded WQE through that same layout, so these ports show what they would see.
    """

    i: stream.Interface
    o: stream.Interface

    def __init__(self, config: Config) -> None:
        self._config = config
        asked = data.StructLayout({"index": INDEX_BITS, "wqe": WQE})
        found = data.StructLayout({"status": STATUS_BITS, **_FIELDS})
        super().__init__({"i": In(pulses(asked)), "o": Out(pulses(found))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.decoder = decoder = Decoder(self._config)
        found = Signal.like(self.o.payload, name="found", reset_less=True)
        m.d.comb += [
            decoder.i.valid.eq(self.i.valid),
            decoder.i.payload.index.eq(self.i.payload.index),
            decoder.i.payload.wqe.eq(self.i.payload.wqe),
            self.o.payload.eq(found),
        ]
        m.d.sync += self.o.valid.eq(decoder.o.valid)
        with m.If(decoder.o.valid):
            m.d.sync += found.status.eq(decoder.o.payload.status)
            m.d.sync += [found[name].eq(decoder.o.payload.wqe[name]) for name in _FIELDS]
        return m
