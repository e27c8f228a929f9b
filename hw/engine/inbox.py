"""Sorts the posted writes that arrive at an engine."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi import posted
from msgengine.hw.abi.posted import Kind
from msgengine.hw.abi.wqe import Opcode
from msgengine.hw.config import Config
from msgengine.hw.engine.layouts import REPLIES, Layouts, Unit
from msgengine.hw.lib.axi import POSTED
from msgengine.hw.lib.layout import layout_of, view
from msgengine.hw.lib.queues import pulses


class Inbox(wiring.Component):
    """Takes one write a cycle and never stalls. Latency 1.

    A launch of a context that is not `idle` cannot be answered without a queue of unbounded size,
    so it is `dropped`, as is any write that makes no sense.
    """

    i: stream.Interface
    idle: Signal
    launch: Signal
    launch_message: Signal
    abort: Signal
    start: stream.Interface
    completion: stream.Interface
    completion_bytes: Signal
    replies: Any
    dropped: Signal
    busy: Signal

    def __init__(self, config: Config) -> None:
        self._config = config
        layouts = Layouts(config)
        super().__init__(
            {
                "i": In(POSTED),
                "idle": In(config.contexts),
                "launch": Out(config.contexts),
                "launch_message": Out(layout_of(posted.LAUNCH)),
                "abort": Out(config.contexts),
                "start": Out(pulses(layouts.start)),
                "completion": Out(pulses(layouts.completion)),
                "completion_bytes": Out(posted.COMPLETION["length"].width),
                "replies": Out(REPLIES),
                "dropped": Out(1),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        write = Signal.like(self.i.payload, name="write", reset_less=True)
        m.d.comb += self.i.ready.eq(1)
        m.d.sync += self.busy.eq(self.i.valid)
        with m.If(self.i.valid):
            m.d.sync += write.eq(self.i.payload)

        context = write.dest.queue
        addressed = Signal(self._config.contexts)
        for n, bit in enumerate(addressed):
            m.d.comb += bit.eq(self.busy & (context == n))

        launch = view(posted.LAUNCH, write.data)
        completion = view(posted.COMPLETION, write.data)
        with m.Switch(write.dest.kind):
            with m.Case(Kind.LAUNCH):
                m.d.comb += self.launch.eq(addressed & self.idle)
            with m.Case(Kind.ABORT):
                m.d.comb += self.abort.eq(addressed)
            with m.Case(Kind.COMPLETION):
                in_window = completion.tag < self._config.window
                m.d.comb += self.completion.valid.eq(addressed.any() & in_window)

        replies = self.replies
        is_reply = write.dest.kind.matches(Kind.COMPLETION, Kind.DONE)
        understood = self.start.valid | self.abort.any() | self.completion.valid | replies.arrived
        m.d.comb += [
            replies.arrived.eq(self.busy & is_reply & replies.open & (context == replies.queue)),
            replies.reply.kind.eq(write.dest.kind),
            replies.reply.data.eq(write.data),
            self.dropped.eq(self.busy & ~understood),
            self.launch_message.eq(launch),
            self.start.valid.eq(self.launch.any()),
            self.start.payload.context.eq(context),
            self.start.payload.addr.eq(launch.wqe_addr),
            self.start.payload.wqes.eq(launch.wqes),
            self.completion.payload.tag.context.eq(context),
            self.completion.payload.tag.slot.eq(completion.tag),
            self.completion.payload.status.eq(completion.status),
            self.completion.payload.unit.eq(
                Mux(completion.opcode == Opcode.RECV, Unit.RECV, Unit.SEND)
            ),
            self.completion_bytes.eq(completion.length),
        ]
        return m
