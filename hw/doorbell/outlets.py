"""Buffers answers for the link and completions for the chip."""

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi import posted
from msgengine.hw.abi.link import ANSWER, Answer
from msgengine.hw.config import Config
from msgengine.hw.doorbell.executor import ANSWERS
from msgengine.hw.doorbell.layouts import (
    LINK_ANSWERS,
    OUTCOME,
    RESULT,
    ROOM,
    STORED_REQUEST,
    expand,
)
from msgengine.hw.lib.axi import POSTED
from msgengine.hw.lib.layout import layout_of, pack
from msgengine.hw.lib.queues import Queue, SramQueue, count, fire

_DEPTH = 4
"""Cycles from choosing an operation until its output has left, so enough for one a cycle."""

_UNSEEN = 2
"""Items that a level does not show yet: the executing operation's, and the chosen one's."""

_FROM_REQUEST = ("reply_to", "opcode", "tag")
_COMPLETION = data.StructLayout(
    {**{name: posted.REQUEST[name].width for name in _FROM_REQUEST}, **RESULT.members}
)


class Outlets(wiring.Component):
    """An answer leaves 2 cycles after it is given, and a completion 1 cycle after its `outcome`.

    The answers' queue is narrow and has a place for a RECV_POSTED from every QP, so a stalled link
    never keeps a request out of the store. The requests that answers carry wait in a short, wide
    queue beside it.
    """

    answers: stream.Interface
    will_complete: Signal
    outcome: data.View
    request: data.View
    room: data.View
    link: stream.Interface
    completions: stream.Interface

    def __init__(self, config: Config) -> None:
        self._most_answers = config.qps_per_nic + _DEPTH + _UNSEEN
        super().__init__(
            {
                "answers": In(ANSWERS),
                "will_complete": In(1),
                "outcome": In(OUTCOME),
                "request": In(STORED_REQUEST),
                "room": Out(ROOM),
                "link": Out(LINK_ANSWERS),
                "completions": Out(POSTED),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        self._answer(m)
        self._complete(m)
        return m

    def _answer(self, m: Module) -> None:
        m.submodules.answers = answers = SramQueue(layout_of(ANSWER), self._most_answers)
        m.submodules.taken = taken = Queue(STORED_REQUEST, _DEPTH)
        link = self.link
        level = Signal(range(self._most_answers + 1), name="answer_level")
        has_request = Signal()
        count(m, level, up=self.answers.valid, down=fire(link))
        m.d.comb += [
            self.room.answer.eq(level <= _DEPTH - _UNSEEN),
            self.room.notice.eq(level <= self._most_answers - _UNSEEN),
            answers.i.valid.eq(self.answers.valid),
            answers.i.payload.eq(self.answers.payload),
            taken.i.valid.eq(self.outcome.taken),
            taken.i.payload.eq(self.request),
            link.valid.eq(answers.o.valid),
            link.payload.user.eq(Mux(answers.o.valid, answers.o.payload, 0)),
            has_request.eq(link.payload.user.answer.matches(Answer.SEND, Answer.RECV)),
            link.payload.data.eq(Mux(has_request, expand(taken.o.payload), 0)),
            answers.o.ready.eq(link.ready),
            taken.o.ready.eq(link.ready & has_request),
        ]

    def _complete(self, m: Module) -> None:
        m.submodules.completed = completed = Queue(_COMPLETION, _DEPTH)
        out, oldest = self.completions, completed.o.payload
        level = Signal(range(_DEPTH + 1), name="completion_level")
        count(m, level, up=self.will_complete, down=fire(out))
        fields = {field.name: oldest[field.name] for field in posted.COMPLETION.fields}
        m.d.comb += [
            self.room.completion.eq(level <= _DEPTH - _UNSEEN),
            completed.i.valid.eq(self.outcome.completed),
            *(completed.i.payload[name].eq(self.request[name]) for name in _FROM_REQUEST),
            *(completed.i.payload[name].eq(self.outcome.result[name]) for name in RESULT.members),
            out.valid.eq(completed.o.valid),
            out.payload.dest.eq(oldest.reply_to),
            out.payload.data.eq(pack(posted.COMPLETION, **fields)),
            completed.o.ready.eq(out.ready),
        ]
