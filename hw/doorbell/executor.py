"""Applies operations to the QPs' linked lists."""

from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi.link import ANSWER, Answer
from msgengine.hw.config import Config
from msgengine.hw.doorbell.layouts import OUTCOME, Action, entry_bits, operation_layout
from msgengine.hw.doorbell.rules import DECISION, FLAGS, Rules, has_entries
from msgengine.hw.doorbell.scheduler import TURNS
from msgengine.hw.doorbell.store import access_signature
from msgengine.hw.doorbell.table import QpTable, state_layout
from msgengine.hw.lib.cells import Sram
from msgengine.hw.lib.layout import layout_of
from msgengine.hw.lib.queues import count, fire, pulses

MOST_SENDS_OWED = 255

ANSWERS = pulses(layout_of(ANSWER))


class Executor(wiring.Component):
    """A pipeline of one operation a cycle, on the same QP or on different ones.

    | Cycle | Stage      | Work                                                                  |
    |-------|------------|-----------------------------------------------------------------------|
    | 0     | select     | Read the QP's state.                                                  |
    | 1     | execute    | Decide and answer. Read one entry and its successor; write one link.  |
    | 2     | write back | Put the successor into the state, and write it. Give the `outcome`.   |

    The table forwards the state that is being written back, so the next operation on that QP sees
    the successor in the cycle in which it leaves the RAM.

    Only CLOSE stalls it: that stays in the execute stage, flushing one request a cycle as long as
    completions have room. So it is atomic, and nothing overtakes the requests that it flushes.
    """

    operations: stream.Interface
    completion_room: Signal
    send_owed: Signal
    turns: stream.Interface
    access: stream.Interface
    answers: stream.Interface
    outcome: data.View
    busy: Signal

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "operations": In(stream.Signature(operation_layout(config))),
                "completion_room": In(1),
                "send_owed": Out(1),
                "turns": Out(TURNS),
                "access": Out(access_signature(config)),
                "answers": Out(ANSWERS),
                "outcome": Out(OUTCOME),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.table = table = QpTable(self._config)
        m.submodules.rules = rules = Rules(self._config)
        operation = rules.operation
        present = Signal()
        closing = Signal()
        executes = Signal()
        do: Any = Signal(DECISION, name="do")
        m.d.comb += [
            self.operations.ready.eq(~closing),
            table.select.eq(fire(self.operations)),
            table.select_qp.eq(self.operations.payload.qp),
            rules.state.eq(table.state),
            executes.eq(present & (~closing | self.completion_room)),
            do.eq(Mux(executes, rules.decision, 0)),
            self.busy.eq(present | table.write),
        ]
        with m.If(table.select):
            m.d.sync += [
                operation.eq(self.operations.payload),
                present.eq(1),
                closing.eq(self.operations.payload.action == Action.CLOSE),
            ]
        with m.Elif(~closing | (do.answer == Answer.CLOSED)):
            m.d.sync += [present.eq(0), closing.eq(0)]
        m.d.sync += [table.write.eq(executes), table.write_qp.eq(operation.qp)]

        # CLOSE empties the send queue first.
        receive = Signal()
        m.d.comb += receive.eq(Mux(closing, ~has_entries(table.state.send), operation.receive))
        self._relink(m, table, do, receive, operation.entry)
        self._count_owed_sends(m, rules, do, present)
        self._report(m, operation, do)
        return m

    def _relink(
        self, m: Module, table: QpTable, do: data.View, receive: Value, new_entry: Value
    ) -> None:
        config = self._config
        m.submodules.successors = successors = Sram(entry_bits(config), config.doorbell_entries)
        layout = state_layout(config)
        queue: Any = Signal(layout["send"].shape)
        changed: Any = Signal(layout["send"].shape)
        taken, waiting = queue.taken, queue.waiting
        pop_taken = Signal()
        pop_waiting = Signal()
        m.d.comb += [
            queue.eq(Mux(receive, table.state.recv, table.state.send)),
            changed.eq(queue),
            pop_taken.eq(do.retire & taken.any),
            pop_waiting.eq(do.take | do.retire & ~taken.any),
            successors.read.eq(pop_taken | pop_waiting),
            successors.read_addr.eq(Mux(pop_taken, taken.first, waiting.first)),
            successors.write.eq(do.append & has_entries(queue)),
            successors.write_addr.eq(waiting.last),
            successors.write_data.eq(new_entry),
            self.access.valid.eq(do.append | do.reject | do.take | do.retire),
            self.access.payload.entry.eq(Mux(successors.read, successors.read_addr, new_entry)),
            self.access.payload.release.eq(do.reject | do.retire),
        ]
        with m.If(pop_taken):
            m.d.comb += changed.taken.any.eq(taken.first != taken.last)
        with m.If(pop_waiting):
            m.d.comb += changed.waiting.any.eq(waiting.first != waiting.last)
        with m.If(do.append):
            _extend(m, changed.waiting, waiting, new_entry)
        with m.If(do.take):
            _extend(m, changed.taken, taken, waiting.first)
        with m.If(do.rewind & taken.any):
            m.d.comb += [
                changed.taken.any.eq(0),
                changed.waiting.any.eq(1),
                changed.waiting.first.eq(taken.first),
            ]

        result: Any = Signal(layout, reset_less=True)
        popped_taken = Signal()
        popped_waiting = Signal()
        was_receive = Signal()
        m.d.sync += [result[name].eq(do.flags[name]) for name in FLAGS.members]
        m.d.sync += [
            result.send.eq(Mux(receive, table.state.send, changed)),
            result.recv.eq(Mux(receive, changed, table.state.recv)),
            popped_taken.eq(pop_taken),
            popped_waiting.eq(pop_waiting),
            was_receive.eq(receive),
        ]
        m.d.comb += table.write_state.eq(result)
        for name, was_this in (("send", ~was_receive), ("recv", was_receive)):
            for span, popped in (("taken", popped_taken), ("waiting", popped_waiting)):
                # The last entry of a list has no successor, and its row may be undefined.
                with m.If(was_this & popped & result[name][span].any):
                    m.d.comb += table.write_state[name][span].first.eq(successors.read_data)

    def _count_owed_sends(self, m: Module, rules: Rules, do: data.View, present: Value) -> None:
        owed = Signal(range(MOST_SENDS_OWED + 1))
        may_pay_one = present & (rules.operation.action == Action.TAKE_SEND)
        count(m, owed, up=do.owe_send, down=do.answer == Answer.SEND)
        m.d.comb += [
            rules.most_owed.eq(owed == MOST_SENDS_OWED),
            self.send_owed.eq(owed[1:].any() | owed[0] & ~may_pay_one),
        ]

    def _report(self, m: Module, operation: data.View, do: data.View) -> None:
        m.d.comb += [
            self.turns.valid.eq(do.join_line),
            self.turns.payload.eq(operation.qp),
            self.answers.valid.eq(do.answer.any()),
            self.answers.payload.answer.eq(do.answer),
            self.answers.payload.qp.eq(operation.qp),
        ]
        m.d.sync += [
            self.outcome.stored.eq(do.append),
            self.outcome.taken.eq(do.take),
            self.outcome.completed.eq(do.reject | do.retire),
            self.outcome.closed.eq(do.answer == Answer.CLOSED),
            self.outcome.dropped.eq(do.drop),
            self.outcome.qp.eq(operation.qp),
            self.outcome.result.eq(operation.result),
            self.outcome.result.status.eq(do.status),
        ]


def _extend(m: Module, after: data.View, before: data.View, entry: Value) -> None:
    m.d.comb += [
        after.any.eq(1),
        after.first.eq(Mux(before.any, before.first, entry)),
        after.last.eq(entry),
    ]
