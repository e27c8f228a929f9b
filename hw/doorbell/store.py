"""The request store, and which of its entries are free."""

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.config import Config
from msgengine.hw.doorbell.layouts import STORED_REQUEST, entry_bits
from msgengine.hw.lib.cells import Sram
from msgengine.hw.lib.queues import SramQueue, count, fire, pulses


def access_signature(config: Config) -> stream.Signature:
    """Read an entry, and with `release` free it too."""
    return pulses(data.StructLayout({"entry": entry_bits(config), "release": 1}))


class Store(wiring.Component):
    """Writes each request straight into a free entry, `put_entry`, where it stays until released.

    `request` shows an entry from the cycle after an `access`. A released entry can be filled
    again 2 cycles later. `put` stalls only when no entry is free.

    Entries that were never used come from a counter, so the free list needs no filling at reset.
    """

    put: stream.Interface
    put_entry: Signal
    access: stream.Interface
    request: data.View
    occupancy: Signal

    def __init__(self, config: Config) -> None:
        self._entries = config.doorbell_entries
        super().__init__(
            {
                "put": In(stream.Signature(STORED_REQUEST)),
                "put_entry": Out(entry_bits(config)),
                "access": In(access_signature(config)),
                "request": Out(STORED_REQUEST),
                "occupancy": Out(range(self._entries + 1)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.requests = requests = Sram(STORED_REQUEST, self._entries)
        m.submodules.released = released = SramQueue(self.put_entry.shape(), self._entries)
        first_unused = Signal(range(self._entries + 1))
        m.d.comb += [
            self.put.ready.eq(released.o.valid | (first_unused != self._entries)),
            self.put_entry.eq(Mux(released.o.valid, released.o.payload, first_unused)),
            requests.write.eq(fire(self.put)),
            requests.write_addr.eq(self.put_entry),
            requests.write_data.eq(self.put.payload),
            requests.read.eq(self.access.valid),
            requests.read_addr.eq(self.access.payload.entry),
            self.request.eq(requests.read_data),
            released.i.valid.eq(self.access.valid & self.access.payload.release),
            released.i.payload.eq(self.access.payload.entry),
            released.o.ready.eq(self.put.valid),
        ]
        with m.If(requests.write & ~released.o.valid):
            m.d.sync += first_unused.eq(first_unused + 1)
        count(m, self.occupancy, up=requests.write, down=released.i.valid)
        return m
