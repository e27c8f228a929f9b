"""Chooses the next operation, and the next QP to send."""

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.config import Config
from msgengine.hw.doorbell.layouts import QP_BITS, ROOM, Action, operation_layout
from msgengine.hw.lib.arbiter import RoundRobin, index_bits
from msgengine.hw.lib.queues import SramQueue, pulses

TURNS = pulses(QP_BITS)
"""QPs that join the line to send. A QP is in the line at most once, so there is always room."""


class Scheduler(wiring.Component):
    """Offers posted writes, link commands and sends in turn, in the same cycle.

    An operation is chosen only if the outputs that it may need have room. So nothing stalls once it
    has started, and a stalled output holds up only the sources that are waiting for it.

    QPs with something to send wait in a first-in first-out line, which is round robin at a cost
    that does not grow with their number. A QP reaches the front 2 cycles after joining at best.
    """

    writes: stream.Interface
    commands: stream.Interface
    turns: stream.Interface
    send_owed: Signal
    room: data.View
    chosen: stream.Interface

    def __init__(self, config: Config) -> None:
        self._qps = config.qps_per_nic
        operations = stream.Signature(operation_layout(config))
        super().__init__(
            {
                "writes": In(operations),
                "commands": In(operations),
                "turns": In(TURNS),
                "send_owed": In(1),
                "room": In(ROOM),
                "chosen": Out(operations),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.line = line = SramQueue(index_bits(self._qps), self._qps)
        m.submodules.arbiter = arbiter = RoundRobin(3)
        room, chosen = self.room, self.chosen

        action = Value.cast(self.commands.payload.action)
        answers = action.matches(Action.CLOSE, Action.REWIND, Action.PULL_RECV)
        completes = action.matches(Action.COMPLETE)
        can_write = Signal()
        can_command = Signal()
        can_send = Signal()
        m.d.comb += [
            line.i.valid.eq(self.turns.valid),
            line.i.payload.eq(self.turns.payload),
            can_write.eq(self.writes.valid & room.notice & room.completion),
            can_command.eq(
                self.commands.valid & (room.answer | ~answers) & (room.completion | ~completes)
            ),
            can_send.eq(line.o.valid & self.send_owed & room.answer),
            arbiter.requests.eq(Cat(can_write, can_command, can_send)),
            arbiter.advance.eq(chosen.ready),
            chosen.valid.eq(arbiter.requests.any()),
        ]
        for source, granted in zip((self.writes, self.commands), arbiter.grant[:2], strict=True):
            with m.If(granted):
                m.d.comb += [chosen.payload.eq(source.payload), source.ready.eq(chosen.ready)]
        with m.If(arbiter.grant[2]):
            m.d.comb += [
                chosen.payload.action.eq(Action.TAKE_SEND),
                chosen.payload.qp.eq(line.o.payload),
                line.o.ready.eq(chosen.ready),
            ]
        return m
