"""The one queue through which all of an engine's WQEs complete."""

from amaranth import Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.config import Config
from msgengine.hw.engine.layouts import Layouts
from msgengine.hw.lib.queues import SramQueue, pulses


class CompletionQueue(wiring.Component):
    """One completion a cycle, latency 2.

    It has a place for every window slot of every context, so it cannot overflow however long its
    reader stalls. That is why the NICs' completions need no back-pressure; they go first, and the
    local units wait for a free cycle. A routine's own requests have a window in the core's mailbox.
    """

    nics: stream.Interface
    semaphore: stream.Interface
    nmc: stream.Interface
    core: stream.Interface
    o: stream.Interface
    busy: Signal

    def __init__(self, config: Config) -> None:
        self._depth = config.contexts * config.window
        self._layout = layout = Layouts(config).completion
        super().__init__(
            {
                "nics": In(pulses(layout)),
                "semaphore": In(stream.Signature(layout)),
                "nmc": In(stream.Signature(layout)),
                "core": In(stream.Signature(layout)),
                "o": Out(stream.Signature(layout)),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.queue = queue = SramQueue(self._layout, self._depth)
        with m.If(self.nics.valid):
            m.d.comb += queue.i.payload.eq(self.nics.payload)
        with m.Elif(self.semaphore.valid):
            m.d.comb += [queue.i.payload.eq(self.semaphore.payload), self.semaphore.ready.eq(1)]
        with m.Elif(self.core.valid):
            m.d.comb += [queue.i.payload.eq(self.core.payload), self.core.ready.eq(1)]
        with m.Else():
            m.d.comb += [queue.i.payload.eq(self.nmc.payload), self.nmc.ready.eq(1)]
        written = Signal()
        m.d.sync += written.eq(queue.i.valid)
        m.d.comb += [
            queue.i.valid.eq(
                self.nics.valid | self.semaphore.valid | self.core.valid | self.nmc.valid
            ),
            self.busy.eq(written | self.o.valid),
        ]
        wiring.connect(m, queue.o, wiring.flipped(self.o))
        return m
