"""Launches and aborts subgraphs, and knows which contexts run."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi import posted
from msgengine.hw.abi.format import VERSION
from msgengine.hw.abi.packet import SUBGRAPH_FIELD
from msgengine.hw.abi.posted import Kind, Target
from msgengine.hw.abi.status import Status
from msgengine.hw.config import Config
from msgengine.hw.dispatcher.layouts import CHECKED_DESCRIPTOR, PROGRESS, REPORT, of_stream
from msgengine.hw.dispatcher.stream import SUBGRAPHS
from msgengine.hw.lib.arbiter import index_bits, select
from msgengine.hw.lib.axi import POSTED
from msgengine.hw.lib.layout import pack
from msgengine.hw.lib.queues import Queue, fire, pulses


class Launcher(wiring.Component):
    """One LAUNCH or ABORT a cycle, 1 cycle after its descriptor. It stalls only with `orders`.

    A *place* is one context of one engine. All streams share two bits a place:

    | claimed | running | The place                                   |
    |---------|---------|---------------------------------------------|
    | 0       | 0       | is free                                     |
    | 1       | 1       | runs a subgraph                             |
    | 1       | 0       | has run one for a packet that has not ended |
    | 0       | 1       | runs one that was told to stop              |

    A stream owns a context number on every engine, so the numbers that its packet has `used` say
    which places are its own. After an error, a cursor visits one place a cycle and aborts those.
    Both kinds of order share one queue, so an ABORT never overtakes a LAUNCH, nor the reverse.
    """

    descriptors: stream.Interface
    done: stream.Interface
    streams: list[Any]
    orders: stream.Interface
    launched: stream.Interface
    finished: Signal
    busy: Signal

    def __init__(self, config: Config) -> None:
        self._config = config
        self._context_bits = index_bits(config.contexts)
        self._engine_bits = index_bits(config.engines)
        streams = config.streams
        super().__init__(
            {
                "descriptors": In(
                    stream.Signature(of_stream(streams, descriptor=CHECKED_DESCRIPTOR))
                ),
                "done": In(pulses(of_stream(streams, report=REPORT))),
                "streams": In(SUBGRAPHS).array(streams),
                "orders": Out(POSTED),
                "launched": Out(pulses(of_stream(streams, subgraph=SUBGRAPH_FIELD.width))),
                "finished": Out(1),
                "busy": Out(1),
            }
        )

    def _place(self, named: data.View) -> Value:
        place: Value = Cat(named.context[: self._context_bits], named.engine[: self._engine_bits])
        return place

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self._config
        order = of_stream(
            config.streams, abort=1, subgraph=SUBGRAPH_FIELD.width, descriptor=CHECKED_DESCRIPTOR
        )
        m.submodules.queue = queue = Queue(order, 2)
        places = config.engines << self._context_bits
        claimed = Signal(places)
        running = Signal(places)
        used = [Signal(1 << self._context_bits, name=f"used_{n}") for n in range(config.streams)]

        m.d.comb += self.descriptors.ready.eq(queue.i.ready)
        launch_place = self._launch(m, queue.i, claimed, used)
        done_place = self._finish(m, running, used)
        doomed = Signal(places)
        failing = select((s.progress.failed for s in self.streams), used)
        m.d.comb += doomed.eq(claimed & running & failing.replicate(config.engines))
        abort_place = self._abort(m, queue.i, doomed)

        kept = select((s.progress.launching for s in self.streams), used).replicate(config.engines)
        m.d.sync += [
            claimed.eq(claimed & kept & ~abort_place | launch_place),
            running.eq(running & ~done_place | launch_place),
        ]
        m.d.comb += self.busy.eq(doomed.any() | queue.o.valid)
        self._post(m, queue.o)
        return m

    def _one_hot(self, m: Module, name: str, valid: Value, place: Value) -> Signal:
        bits = Signal(self._config.engines << self._context_bits, name=name)
        m.d.comb += bits.eq(Mux(valid, 1 << place, 0))
        return bits

    def _launch(
        self, m: Module, orders: stream.Interface, claimed: Signal, used: list[Signal]
    ) -> Signal:
        owner, descriptor = self.descriptors.payload.stream, self.descriptors.payload.descriptor
        is_owner = [owner == number for number in range(len(used))]
        context = descriptor.context[: self._context_bits]
        progress: Any = Signal(PROGRESS)
        report: Any = Signal(REPORT)
        allowed = Signal.like(used[0])
        is_free = Signal()
        m.d.comb += [
            progress.eq(select(is_owner, (s.progress for s in self.streams))),
            # Only streams that were given the same context can meet in `used`.
            allowed.eq(progress.contexts & ~select((~bit for bit in is_owner), used)),
            is_free.eq(
                allowed.bit_select(context, 1) & ~claimed.bit_select(self._place(descriptor), 1)
            ),
            report.status.eq(descriptor.status),
            report.engine.eq(descriptor.engine),
            report.context.eq(descriptor.context),
            report.subgraph.eq(progress.subgraph),
            self.launched.payload.stream.eq(owner),
            self.launched.payload.subgraph.eq(progress.subgraph),
            orders.valid.eq(self.launched.valid),
            orders.payload.stream.eq(owner),
            orders.payload.subgraph.eq(progress.subgraph),
            orders.payload.descriptor.eq(descriptor),
        ]
        with m.If(descriptor.status == Status.OK):
            with m.If(is_free):
                m.d.comb += self.launched.valid.eq(fire(self.descriptors) & ~progress.failed)
            with m.Else():
                m.d.comb += report.status.eq(Status.BAD_CONTEXT)

        for port, is_its, its_used in zip(self.streams, is_owner, used, strict=True):
            m.d.comb += [
                port.checked.valid.eq(fire(self.descriptors) & is_its),
                port.checked.payload.eq(report),
                port.launched.eq(self.launched.valid & is_its),
            ]
            with m.If(port.launched):
                m.d.sync += its_used.eq(its_used | 1 << context)
            with m.If(~port.progress.launching):
                m.d.sync += its_used.eq(0)
        return self._one_hot(m, "launch_place", self.launched.valid, self._place(descriptor))

    def _finish(self, m: Module, running: Signal, used: list[Signal]) -> Signal:
        """Pass a DONE on, unless its stream runs nothing in that place."""
        owner, report = self.done.payload.stream, self.done.payload.report
        was_running = Signal()
        m.d.comb += [
            was_running.eq(self.done.valid & running.bit_select(self._place(report), 1)),
            self.finished.eq(Cat(port.done.valid for port in self.streams).any()),
        ]
        for number, (port, its_used) in enumerate(zip(self.streams, used, strict=True)):
            is_its = (owner == number) & its_used.bit_select(
                report.context[: self._context_bits], 1
            )
            m.d.comb += [port.done.valid.eq(was_running & is_its), port.done.payload.eq(report)]
        return self._one_hot(m, "done_place", self.finished, self._place(report))

    def _abort(self, m: Module, orders: stream.Interface, doomed: Signal) -> Signal:
        cursor = Signal(self._context_bits + self._engine_bits)
        aborts = Signal()
        with m.If(orders.ready & ~self.descriptors.valid):
            m.d.sync += cursor.eq(Mux(doomed.any(), cursor + 1, 0))
            m.d.comb += [
                aborts.eq(doomed.bit_select(cursor, 1)),
                orders.valid.eq(aborts),
                orders.payload.abort.eq(1),
                orders.payload.descriptor.context.eq(cursor[: self._context_bits]),
                orders.payload.descriptor.engine.eq(cursor[self._context_bits :]),
            ]
        return self._one_hot(m, "abort_place", aborts, cursor)

    def _post(self, m: Module, orders: stream.Interface) -> None:
        order, descriptor = orders.payload, orders.payload.descriptor
        reply_to = pack(
            posted.ADDRESS, kind=Kind.DONE, target=Target.DISPATCHER, queue=order.stream
        )
        launch = pack(
            posted.LAUNCH,
            version=VERSION,
            subgraph=order.subgraph,
            reply_to=reply_to,
            **{name: descriptor[name] for name in CHECKED_DESCRIPTOR.members if name != "status"},
        )
        dest = pack(
            posted.ADDRESS,
            kind=Mux(order.abort, Kind.ABORT, Kind.LAUNCH),
            target=Target.ENGINE,
            unit=descriptor.engine,
            queue=descriptor.context,
        )
        m.d.comb += [
            self.orders.valid.eq(orders.valid),
            self.orders.payload.data.eq(Mux(order.abort, 0, launch)),
            self.orders.payload.dest.eq(dest),
            orders.ready.eq(self.orders.ready),
        ]
