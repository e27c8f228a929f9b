"""What each operation does in each state of its QP: `hw.abi.link`, as logic."""

from amaranth import Module, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi.link import ANSWER, Answer
from msgengine.hw.abi.status import Status, status_field
from msgengine.hw.config import Config
from msgengine.hw.doorbell.layouts import Action, operation_layout
from msgengine.hw.doorbell.table import state_layout

FLAGS = data.StructLayout({"open": 1, "held": 1, "in_line": 1, "recv_wanted": 1})

DECISION = data.StructLayout(
    {
        "append": 1,  # The operation's entry joins the waiting span.
        "reject": 1,  # The operation's entry completes at once.
        "take": 1,  # The oldest waiting entry becomes the newest taken one.
        "retire": 1,  # The queue's oldest entry completes.
        "rewind": 1,  # The taken span waits again.
        "join_line": 1,
        "owe_send": 1,
        "drop": 1,
        "status": status_field(0, "").width,
        "answer": ANSWER["answer"].width,  # 0: none.
        "flags": FLAGS,
    }
)


def has_entries(queue: data.View) -> Value:
    any_entry: Value = queue.taken.any | queue.waiting.any
    return any_entry


class Rules(wiring.Component):
    """Combinational. It decides from flags alone, and leaves pointers to `Executor`."""

    operation: data.View
    state: data.View
    most_owed: Signal
    decision: data.View

    def __init__(self, config: Config) -> None:
        super().__init__(
            {
                "operation": In(operation_layout(config)),
                "state": In(state_layout(config)),
                "most_owed": In(1),
                "decision": Out(DECISION),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.d.comb += self.decision.status.eq(self.operation.result.status)
        m.d.comb += [self.decision.flags[name].eq(self.state[name]) for name in FLAGS.members]
        rules = {
            Action.NONSENSE: self._drop,
            Action.STORE: self._store,
            Action.FLUSH: self._flush,
            Action.TAKE_SEND: self._take_send,
            Action.OPEN: self._open,
            Action.CLOSE: self._close,
            Action.PULL_SEND: self._pull_send,
            Action.RESUME: self._resume,
            Action.REWIND: self._rewind,
            Action.PULL_RECV: self._pull_recv,
            Action.COMPLETE: self._complete,
        }
        with m.Switch(self.operation.action):
            for action, rule in rules.items():
                with m.Case(action):
                    rule(m)
        return m

    def _drop(self, m: Module) -> None:
        m.d.comb += self.decision.drop.eq(1)

    def _join_line(self, m: Module) -> None:
        m.d.comb += [
            self.decision.join_line.eq(~self.state.in_line),
            self.decision.flags.in_line.eq(1),
        ]

    def _store(self, m: Module) -> None:
        state, do = self.state, self.decision
        with m.If(self.operation.result.status != Status.OK):
            m.d.comb += do.reject.eq(1)
        with m.Elif(~state.open):
            m.d.comb += [do.reject.eq(1), do.status.eq(Status.QP_CLOSED)]
        with m.Else():
            m.d.comb += do.append.eq(1)
            with m.If(self.operation.receive & state.recv_wanted):
                m.d.comb += [do.answer.eq(Answer.RECV_POSTED), do.flags.recv_wanted.eq(0)]
            with m.If(~self.operation.receive & ~state.held):
                self._join_line(m)

    def _flush(self, m: Module) -> None:
        with m.If(self.state.open):
            m.d.comb += self.decision.answer.eq(Answer.FLUSH_WANTED)

    def _take_send(self, m: Module) -> None:
        state, do = self.state, self.decision
        m.d.comb += do.flags.in_line.eq(0)
        # A QP that was closed or rewound while in line just loses its turn.
        with m.If(state.send.waiting.any & ~state.held):
            m.d.comb += [do.take.eq(1), do.answer.eq(Answer.SEND), do.flags.held.eq(1)]

    def _open(self, m: Module) -> None:
        m.d.comb += [self.decision.flags.open.eq(1), self.decision.drop.eq(self.state.open)]

    def _close(self, m: Module) -> None:
        state, do = self.state, self.decision
        m.d.comb += [do.flags.open.eq(0), do.flags.held.eq(0), do.flags.recv_wanted.eq(0)]
        with m.If(has_entries(state.send) | has_entries(state.recv)):
            m.d.comb += [do.retire.eq(1), do.status.eq(Status.FLUSHED)]
        with m.Else():
            m.d.comb += do.answer.eq(Answer.CLOSED)

    def _pull_send(self, m: Module) -> None:
        m.d.comb += [
            self.decision.owe_send.eq(~self.most_owed),
            self.decision.drop.eq(self.most_owed),
        ]

    def _resume(self, m: Module) -> None:
        state, do = self.state, self.decision
        m.d.comb += [do.flags.held.eq(0), do.drop.eq(~state.held)]
        with m.If(state.send.waiting.any):
            self._join_line(m)

    def _rewind(self, m: Module) -> None:
        state, do = self.state, self.decision
        m.d.comb += [do.rewind.eq(1), do.flags.held.eq(state.open), do.answer.eq(Answer.REWOUND)]

    def _pull_recv(self, m: Module) -> None:
        state, do = self.state, self.decision
        with m.If(state.recv.waiting.any):
            m.d.comb += [do.take.eq(1), do.answer.eq(Answer.RECV)]
        with m.Else():
            m.d.comb += [do.answer.eq(Answer.NO_RECV), do.flags.recv_wanted.eq(state.open)]

    def _complete(self, m: Module) -> None:
        state, receive = self.state, self.operation.receive
        with m.If(receive & state.recv.taken.any | ~receive & state.send.taken.any):
            m.d.comb += self.decision.retire.eq(1)
        with m.Else():
            self._drop(m)
