"""Puts firmware in the place of the scoreboards' flow control."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi.core import CORE_EVENT, HEAD, CoreRegister
from msgengine.hw.config import Config
from msgengine.hw.engine.core.cpu import WORD_BITS
from msgengine.hw.engine.core.ports import REGISTERS, writes
from msgengine.hw.engine.layouts import Layouts, Unit, steering_signature
from msgengine.hw.lib.arbiter import RoundRobin, select
from msgengine.hw.lib.layout import pack


def completions_signature(config: Config) -> wiring.Signature:
    """From the completion queue. `counts` is for one that was taken, and whose WQE is in flight."""
    tag = Layouts(config).tag
    return wiring.Signature({"waits": Out(1), "take": In(1), "counts": Out(1), "tag": Out(tag)})


class Relay(wiring.Component):
    """Shows firmware one event at a time and each context's next WQE, and passes on its orders.

    Firmware is the completion queue's reader while it sequences: a completion leaves the queue
    only to become the `event`. So a context cannot end before its last completion has been shown.
    Completions take turns with the contexts' own news.
    """

    by_firmware: Signal
    dead: Signal
    registers: Any
    contexts: list[Any]
    completions: Any
    event: Signal
    has_event: Signal
    take_event: Signal
    busy: Signal

    def __init__(self, config: Config) -> None:
        self._window = config.window
        super().__init__(
            {
                "by_firmware": In(1),
                "dead": In(1),
                "registers": In(REGISTERS),
                "contexts": Out(steering_signature(config)).array(config.contexts),
                "completions": In(completions_signature(config)),
                "event": Out(WORD_BITS),
                "has_event": Out(1),
                "take_event": In(1),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        access, contexts = self.registers.access, self.contexts
        named = Signal(len(contexts))
        for n, context in enumerate(contexts):
            m.d.comb += [
                named[n].eq(access.context == n),
                context.by_firmware.eq(self.by_firmware),
                context.unserved.eq(self.by_firmware & self.dead),
                context.post.eq(named[n] & writes(access, CoreRegister.POST)),
                context.finish.eq(named[n] & writes(access, CoreRegister.FINISH)),
            ]
        with m.If(access.number == CoreRegister.HEAD):
            shown = named & Cat(context.has_head for context in contexts)
            head: Any = Signal.like(contexts[0].head, name="head")
            m.d.comb += [
                head.eq(select(named, (context.head for context in contexts))),
                self.registers.value.eq(Mux(shown.any(), _flow_control(head), 0)),
            ]
        with m.If(access.number == CoreRegister.LAST_SLOT):
            m.d.comb += self.registers.value.eq(self._window - 1)
        self._tell(m, Mux(writes(access, CoreRegister.WAKE), named, 0))
        return m

    def _tell(self, m: Module, woken: Value) -> None:
        contexts, completions = self.contexts, self.completions
        awaited = Signal(len(contexts), init=(1 << len(contexts)) - 1)
        told_of_end = Signal(len(contexts))
        ended = Signal(len(contexts))
        news_context = Signal(CORE_EVENT["context"].width)
        news_is_end = Signal()
        has_news = Signal()
        serving = Signal()
        free = Signal()
        finished = Cat(context.finish for context in contexts)
        m.submodules.turn = turn = RoundRobin(len(contexts))
        m.d.comb += [
            serving.eq(self.by_firmware & ~self.dead),
            free.eq(~self.has_event & ~has_news),
            ended.eq(Cat(context.ended for context in contexts) & ~told_of_end),
            turn.requests.eq(ended | awaited & Cat(context.has_head for context in contexts)),
            turn.advance.eq(serving & free),
            completions.take.eq(free | ~serving),
            self.busy.eq(~free | serving & (completions.waits | turn.requests.any())),
        ]

        chosen = Signal(len(contexts))
        m.d.comb += chosen.eq(Mux(turn.advance, turn.grant, 0))
        m.d.sync += [
            awaited.eq(awaited & ~chosen | woken | finished),
            told_of_end.eq((told_of_end | chosen & ended) & ~finished),
        ]
        with m.If(turn.advance):
            tag = completions.tag
            m.d.sync += [
                has_news.eq(chosen.any()),
                news_context.eq(turn.index),
                news_is_end.eq((chosen & ended).any()),
                self.has_event.eq(completions.counts),
                self.event.eq(pack(CORE_EVENT, context=tag.context, slot=tag.slot, completed=1)),
            ]
        with m.Elif(self.has_event):
            m.d.sync += self.has_event.eq(~self.take_event)
        with m.Elif(has_news):
            news = pack(CORE_EVENT, context=news_context, ended=news_is_end, woken=~news_is_end)
            m.d.sync += [self.has_event.eq(1), self.event.eq(news), has_news.eq(0)]
        with m.If(self.dead):
            m.d.sync += [awaited.eq(-1), Cat(told_of_end, has_news, self.has_event).eq(0)]


def _flow_control(head: data.View) -> Value:
    copied = ("dependency", "has_dependency", "fence", "rx_sync", "sync")
    return pack(
        HEAD,
        **{name: head[name] for name in copied},
        is_recv=head.unit == Unit.RECV,
        is_nop=head.unit == Unit.NONE,
        valid=1,
    )
