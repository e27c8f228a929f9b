"""First-in first-out queues on streams. No output depends combinationally on an input."""

from amaranth import Module, Mux, Shape, Signal, Value
from amaranth.hdl import ShapeLike
from amaranth.lib import stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from msgengine.hw.lib.cells import Sram


def fire(port: stream.Interface) -> Value:
    """A transfer happens in this cycle."""
    return port.valid & port.ready


def pulses(shape: ShapeLike) -> stream.Signature:
    """A stream that is never stalled."""
    return stream.Signature(shape, always_ready=True)


def next_index(index: Value, size: int) -> Value:
    """Step round a ring of `size` places."""
    return index + 1 if size == 1 << len(index) else Mux(index == size - 1, 0, index + 1)


class _Queue(wiring.Component):
    i: stream.Interface
    o: stream.Interface

    def __init__(self, shape: ShapeLike, depth: int) -> None:
        self._shape = shape
        self._depth = depth
        super().__init__({"i": In(stream.Signature(shape)), "o": Out(stream.Signature(shape))})


class Queue(_Queue):
    """A shallow queue in flip-flops. Latency 1; one transfer a cycle from depth 2."""

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.fifo = fifo = SyncFIFO(width=Shape.cast(self._shape).width, depth=self._depth)
        m.d.comb += [
            fifo.w_data.eq(self.i.payload),
            fifo.w_en.eq(self.i.valid),
            self.i.ready.eq(fifo.w_rdy),
            self.o.payload.eq(fifo.r_data),
            self.o.valid.eq(fifo.r_rdy),
            fifo.r_en.eq(self.o.ready),
        ]
        return m


class SramQueue(_Queue):
    """A deep queue in a RAM macro, whose read register holds one more item than `depth`.

    Latency 2; one transfer a cycle. The payload is undefined (X) until the first item arrives.
    """

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.ram = ram = Sram(self._shape, self._depth)
        stored = Signal(range(self._depth + 1))
        m.d.comb += [
            self.i.ready.eq(stored != self._depth),
            ram.write.eq(fire(self.i)),
            ram.write_data.eq(self.i.payload),
            ram.read.eq((stored != 0) & (self.o.ready | ~self.o.valid)),
            self.o.payload.eq(ram.read_data),
        ]
        with m.If(ram.write):
            m.d.sync += ram.write_addr.eq(next_index(ram.write_addr, self._depth))
        with m.If(ram.read):
            m.d.sync += ram.read_addr.eq(next_index(ram.read_addr, self._depth))
        count(m, stored, up=ram.write, down=ram.read)
        m.d.sync += self.o.valid.eq(ram.read | (self.o.valid & ~self.o.ready))
        return m


def count(m: Module, level: Signal, *, up: Value, down: Value) -> None:
    """Track a level. `up` and `down` only select, so they may arrive late in the cycle."""
    with m.If(up & ~down):
        m.d.sync += level.eq(level + 1)
    with m.Elif(down & ~up):
        m.d.sync += level.eq(level - 1)
