"""A routine's own posted writes, and the replies to them."""

from typing import Any

from amaranth import Cat, Module, Mux, ResetInserter, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from msgengine.hw.abi.core import CORE_QUEUES, CoreRegister
from msgengine.hw.abi.format import LINE_BITS
from msgengine.hw.abi.posted import ADDRESS, Target
from msgengine.hw.config import Config
from msgengine.hw.engine.core.cpu import WORD_BITS
from msgengine.hw.engine.core.ports import REGISTERS, reads, writes
from msgengine.hw.engine.layouts import REPLIES, REPLY
from msgengine.hw.engine.route_table import lookup_signature
from msgengine.hw.engine.router import doorbell_address
from msgengine.hw.lib.axi import POSTED
from msgengine.hw.lib.layout import pack
from msgengine.hw.lib.queues import SramQueue, fire


class Mailbox(wiring.Component):
    """Sends any message to any address, and keeps one window of replies while `calling`.

    Each CALL has a queue number of its own. So the late replies of a routine that was cut short
    are dropped, where they would otherwise be taken for those of the next.
    """

    engine_id: Signal
    calling: Signal
    registers: Any
    o: stream.Interface
    replies: Any
    lookup: Any
    oldest: Signal
    idle: Signal

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "engine_id": In(ADDRESS["unit"].width),
                "calling": In(1),
                "registers": In(REGISTERS),
                "o": Out(POSTED),
                "replies": In(REPLIES),
                "lookup": Out(lookup_signature(config)),
                "oldest": Out(REPLY["data"].shape),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        access = self.registers.access
        self._send(m)
        self._receive(m)
        self._look_up(m)
        m.d.comb += [
            self.registers.hold.eq(
                writes(access, CoreRegister.MESSAGE, CoreRegister.SEND) & self.o.valid
                | (reads(access, CoreRegister.ROUTE) | writes(access, CoreRegister.ROUTE))
                & self.lookup.asked
            ),
            self.idle.eq(~self.o.valid & ~self.lookup.asked),
        ]
        return m

    def _send(self, m: Module) -> None:
        access = self.registers.access
        message = Signal(LINE_BITS, reset_less=True)
        m.d.comb += self.o.payload.data.eq(message)
        with m.If(self.o.valid):
            m.d.sync += self.o.valid.eq(~fire(self.o))
        with m.Elif(writes(access, CoreRegister.MESSAGE)):
            m.d.sync += message.eq(Cat(message[WORD_BITS:], access.data))
        with m.Elif(writes(access, CoreRegister.SEND)):
            m.d.sync += [self.o.valid.eq(1), self.o.payload.dest.eq(access.data)]

    def _receive(self, m: Module) -> None:
        access, value = self.registers.access, self.registers.value
        kept = SramQueue(REPLY, self._config.window)
        between_calls = Signal()
        was_calling = Signal()
        m.submodules.kept = ResetInserter(between_calls)(kept)
        calls = Signal(exact_log2(len(CORE_QUEUES)))
        m.d.sync += was_calling.eq(self.calling)
        with m.If(was_calling & ~self.calling):
            m.d.sync += calls.eq(calls + 1)
        m.d.comb += [
            between_calls.eq(~self.calling),
            self.replies.queue.eq(CORE_QUEUES.start | calls),
            self.replies.open.eq(self.calling & kept.i.ready),
            kept.i.valid.eq(self.replies.arrived),
            kept.i.payload.eq(self.replies.reply),
            kept.o.ready.eq(writes(access, CoreRegister.REPLY)),
            self.oldest.eq(Mux(kept.o.valid, kept.o.payload.data, 0)),
        ]
        with m.If(access.number == CoreRegister.REPLY_TO):
            own = pack(ADDRESS, target=Target.ENGINE, unit=self.engine_id, queue=self.replies.queue)
            m.d.comb += value.eq(own)
        with m.If((access.number == CoreRegister.REPLY) & kept.o.valid):
            m.d.comb += value.eq(kept.o.payload.kind)

    def _look_up(self, m: Module) -> None:
        access, lookup = self.registers.access, self.lookup
        doorbell = Signal(ADDRESS.bits)
        with m.If(lookup.answered):
            m.d.sync += [
                lookup.asked.eq(0),
                doorbell.eq(Mux(lookup.found, doorbell_address(0, lookup.route), 0)),
            ]
        with m.Elif(writes(access, CoreRegister.ROUTE) & ~lookup.asked):
            m.d.sync += [lookup.asked.eq(1), lookup.qp.eq(access.data)]
        with m.If(access.number == CoreRegister.ROUTE):
            m.d.comb += self.registers.value.eq(doorbell)
