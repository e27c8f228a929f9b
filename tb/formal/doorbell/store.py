"""The doorbell's linked lists hold exactly the requests that came, in the order in which they came.

The harness keeps sets of entries, a bit each, and the order of arrival as a matrix. It follows the
executor's decisions but none of its pointers. Nothing here counts, which is what makes the
induction quick.
"""

from itertools import combinations
from typing import Any

from amaranth import Array, Cat, Mux, Signal, Value
from amaranth.hdl import ValueLike
from amaranth.utils import exact_log2

from msgengine.hw.abi.link import Answer
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import Opcode
from msgengine.hw.config import Config
from msgengine.hw.doorbell.layouts import STORED_REQUEST, Action, operation_layout
from msgengine.hw.doorbell.rules import DECISION
from msgengine.hw.doorbell.table import state_layout
from msgengine.tb.formal.harness import (
    Conditions,
    Harness,
    Stuck,
    every,
    implies,
    induction,
    named,
    ones,
)
from msgengine.tb.formal.library import QueueState

REFUSALS = Status.BAD_OPCODE, Status.BAD_QP, Status.QP_CLOSED, Status.READ_ERROR, Status.WRITE_ERROR


def does(operation: Any, *actions: Action) -> Value:
    return Value.cast(operation.action).matches(*actions)


class Store:
    """An entry is `live` from its request's arrival until released, and `listed` in a queue."""

    def __init__(self, h: Harness, config: Config) -> None:
        self._h, self._config = h, config
        self._entries = entries = range(config.doorbell_entries)
        self._qps = range(config.qps_per_nic)
        self.live, self._listed, self._taken = (
            Signal(len(entries), name=name) for name in ("live", "listed", "taken")
        )
        self.older = [Signal(len(entries), name=f"older{e}", init=(1 << e) - 1) for e in entries]
        self._younger = [h.wire(Cat(older[e] for older in self.older)) for e in entries]
        self.put = h["store.requests.write"]
        self.arriving = h.view(STORED_REQUEST, "store.requests.write_data")
        self.arriving_qp = h["writes.writes__payload.dest.queue"]
        self._filled = h.wire(Mux(self.put, 1 << h["store.put_entry"], 0), "filled")
        is_recv = self.arriving.opcode == Opcode.RECV
        self.qp = [h.latest(self.arriving_qp, self._filled[e], f"qp{e}") for e in entries]
        self.receive = [h.latest(is_recv, self._filled[e], f"receive{e}") for e in entries]
        self._queues = [  # by QP, then sends before receives
            h.wire(
                self._listed
                & Cat((q == qp) & (r == side) for q, r in zip(self.qp, self.receive, strict=True))
            )
            for qp in self._qps
            for side in (0, 1)
        ]
        self.present = h["executor.present"]
        self.operation = h.view(operation_layout(config), "executor.operation")
        self._do = h.view(DECISION, "executor.do")
        self._states = [self._state_of(qp) for qp in self._qps]

        decisions = self._follow()
        h.lemma("operations", self._operations(), by=induction(2))
        h.lemma(
            "lists",
            {**self._order(), **self._intake(), **self._free(), **self._lists()},
            ["operations", "intake"],
        )
        h.prove(
            "queues",
            decisions,
            given=["operations", "lists"],
            cover=self._do.retire
            & (self._taken & (self._taken - 1)).any()
            & h.latest(1, self._do.rewind & self._taken.any(), "rewound"),
            faults=[
                Stuck("executor.successors.write", 0),
                Stuck("executor.table.writes_selected", 0),
            ],
        )
        h.prove(
            "entries",
            {
                "a request overwrites no other": (self._filled & self.live) == 0,
                "the store refuses only when full": implies(
                    ~h["store.put__ready"], self.live.all() | h["store.released.stored"].any()
                ),
            },
            given=["operations", "lists"],
            cover=self.live.all(),
            faults=[Stuck("store.put_entry", 0, bit=2)],
        )
        self._prove_turns()

    def _state_of(self, qp: int) -> Any:
        h, table = self._h, "executor.table"
        kept = Mux(h[f"{table}.written"][qp], h[f"{table}.ram.rows[{qp}]"], 0)
        written = h[f"{table}.ram.write"] & (h[f"{table}.write_qp"] == qp)
        return state_layout(self._config)(h.wire(Mux(written, h[f"{table}.write_state"], kept)))

    def _first(self, entries: ValueLike, before: list[Any] | None = None) -> Any:
        """The oldest of a set, or with `_younger` the youngest."""
        among, before = self._h.wire(entries), before or self.older
        return self._h.wire(among & Cat((among & earlier) == 0 for earlier in before))

    def _follow(self) -> Conditions:
        h, do, operation, filled = self._h, self._do, self.operation, self._filled
        qp = operation.qp[: exact_log2(len(self._qps))]
        sends, recvs = (
            h.wire(Mux(operation.qp < len(self._qps), Array(self._queues[side::2])[qp], 0))
            for side in (0, 1)
        )
        receive = Mux(does(operation, Action.CLOSE), sends == 0, operation.receive)
        queue, new = h.wire(Mux(receive, recvs, sends)), h.wire(1 << operation.entry)
        oldest, next_to_go = self._first(queue), self._first(queue & ~self._taken)
        gone = h.wire(Mux(do.retire, oldest, 0) | Mux(do.reject, new, 0))
        back = Mux(do.rewind, queue, 0)
        h.m.d.sync += [
            self.live.eq(self.live & ~gone | filled),
            self._listed.eq(self._listed & ~gone | Mux(do.append, new, 0)),
            self._taken.eq(self._taken & ~gone & ~back | Mux(do.take, next_to_go, 0)),
            *(
                older.eq(Mux(filled[e], ~filled, older & ~filled))
                for e, older in enumerate(self.older)
            ),
        ]
        read = h.wire(Mux(h["store.requests.read"], 1 << h["store.requests.read_addr"], 0))
        completes = self.present & does(operation, Action.COMPLETE)
        return {
            "only live entries are read": (read & ~self.live) == 0,
            "the oldest waiting request is handed over": implies(do.take, read, read == next_to_go),
            "the oldest request completes": implies(do.retire, read, read == oldest),
            "COMPLETE acts if a request is taken": implies(
                completes, do.retire == (queue & self._taken).any()
            ),
            "NO_RECV only if none waits": implies(do.answer == Answer.NO_RECV, next_to_go == 0),
            "CLOSED only if none is left": implies(
                do.answer == Answer.CLOSED, (sends | recvs) == 0
            ),
        }

    def _operations(self) -> Conditions:
        """Operations are well formed, and the table gives the executor its QP's latest state."""
        h, layout, qps = self._h, operation_layout(self._config), len(self._qps)
        writes, commands = (QueueState(h, f"{n}.queue", layout) for n in ("writes", "commands"))
        self._arrivals = [(self.present, self.operation), *writes.in_order()]
        table, operation = "executor.table", self.operation

        def formed(op: Any) -> Value:
            status = op.result.status
            return every(
                [
                    implies(does(op, Action.OPEN), op.qp < qps),
                    implies(does(op, Action.REWIND, Action.TAKE_SEND), ~op.receive),
                    implies(does(op, Action.PULL_RECV), op.receive),
                    implies(does(op, Action.STORE), status.matches(Status.OK, *REFUSALS)),
                ]
            )

        def is_closed(name: str) -> Value:
            state = h.view(state_layout(self._config), f"{table}.{name}")
            spans = (state[q][s].any for q in ("send", "recv") for s in ("taken", "waiting"))
            return every(~bit for bit in (state.open, *spans))

        latest = Array(map(Value.cast, self._states))[operation.qp[: exact_log2(qps)]]
        return {
            **writes.sound,
            **commands.sound,
            "writes store or flush": every(
                implies(valid, formed(op), does(op, Action.NONSENSE, Action.STORE, Action.FLUSH))
                for valid, op in self._arrivals[1:]
            ),
            "commands do neither": every(
                implies(valid, formed(op), ~does(op, Action.STORE, Action.FLUSH, Action.TAKE_SEND))
                for valid, op in commands.as_stored()
            ),
            "the operation is well formed": implies(self.present, formed(operation)),
            "only CLOSE stays": h["executor.closing"]
            == self.present & does(operation, Action.CLOSE),
            "its QP's state is the latest": implies(
                self.present,
                h[f"{table}.selected_qp"] == operation.qp,
                Mux(operation.qp < qps, h[f"{table}.state"] == latest, is_closed("state")),
            ),
            "a QP that does not exist stays closed": implies(
                h.past(h["executor.executes"]) & (h[f"{table}.write_qp"] >= qps),
                is_closed("write_state"),
            ),
        }

    def _order(self) -> Conditions:
        older, entries = self.older, self._entries
        return {
            "arrival is a total order": every(
                Cat(older[e] ^ self._younger[e] ^ 1 << e).all() & ~older[e][e] for e in entries
            ),
            "arrival is transitive": every(
                implies(older[e][f], (older[f] & ~older[e]) == 0) for e in entries for f in entries
            ),
            "taken, listed, live": (self._taken & ~self._listed | self._listed & ~self.live) == 0,
        }

    def _intake(self) -> Conditions:
        h, unlisted = self._h, self._h.wire(self.live & ~self._listed)
        conditions, left = {}, unlisted
        for n, (valid, op) in enumerate(self._arrivals):
            stores = h.wire(valid & does(op, Action.STORE))
            conditions[f"arrival {n} is the next request"] = implies(
                stores,
                self._first(left) == 1 << op.entry,
                Array(self.qp)[op.entry] == op.qp,
                Array(self.receive)[op.entry] == op.receive,
            )
            left = h.wire(left & ~Mux(stores, 1 << op.entry, 0))
        return conditions | {
            "a request is listed or on its way there": left == 0,
            "listed requests came first, for QPs that exist": every(
                implies(listed, (older & unlisted) == 0, qp < len(self._qps))
                for listed, older, qp in zip(self._listed, self.older, self.qp, strict=True)
            ),
        }

    def _free(self) -> Conditions:
        h, released = self._h, QueueState(self._h, "store.released")
        used, occupancy, free = h["store.first_unused"], h["store.occupancy"], released.as_stored()
        return {
            **released.sound,
            "occupancy counts the live entries": occupancy == ones(self.live),
            "no entry leaks": (occupancy + released.level == used) & (used <= len(self._entries)),
            "unused entries are not live": self.live >> used == 0,
            "released entries are not live": every(
                implies(valid, entry < used, ~self.live.bit_select(entry, 1))
                for valid, entry in free
            ),
            "no entry is released twice": every(
                implies(a[0] & b[0], a[1] != b[1]) for a, b in combinations(free, 2)
            ),
        }

    def _lists(self) -> Conditions:
        h, taken = self._h, self._taken
        conditions: dict[str, ValueLike] = {}
        for n, entries in enumerate(self._queues):
            queue = self._states[n // 2]["recv" if n % 2 else "send"]
            spans = {"taken": h.wire(entries & taken), "waiting": h.wire(entries & ~taken)}
            ends = {"taken": spans["taken"], "waiting": entries}
            for name, span in spans.items():
                last = self._first(ends[name], self._younger)
                shown = {
                    "is empty or not": queue[name].any == span.any(),
                    "first": implies(span, self._first(span) == 1 << queue[name].first),
                    "last": implies(ends[name], last == 1 << queue[name].last),
                }
                conditions |= named(f"queue {n}, {name}", shown)
        for e in self._entries:
            behind = h.wire(Cat(q[e] for q in self._queues))
            its_queue = Cat((Cat(q[f] for q in self._queues) & behind).any() for f in self._entries)
            behind = h.wire(its_queue & self._younger[e])
            successor = 1 << h[f"executor.successors.rows[{e}]"]
            conditions[f"entry {e} links to the next"] = implies(
                behind, self._first(behind) == successor
            )
            conditions[f"entry {e} is taken in turn"] = implies(behind & taken, taken[e])
        return conditions

    def _prove_turns(self) -> None:
        h, operation, line = self._h, self.operation, QueueState(self._h, "scheduler.line")
        places = [
            *line.as_stored(),
            (self.present & does(operation, Action.TAKE_SEND), operation.qp),
        ]
        conditions = {**line.sound, **line.never_full}
        for qp, state in enumerate(self._states):
            closing = h["executor.closing"] & (operation.qp == qp)
            can_send = (self._queues[2 * qp] & ~self._taken).any() & ~state.held & ~closing
            turns = ones(valid & (holder == qp) for valid, holder in places)
            held = self._queues[2 * qp] | self._queues[2 * qp + 1]
            conditions[f"QP {qp} is empty if closed"] = implies(held, state.open | closing)
            conditions[f"QP {qp} is in line at most once"] = turns == state.in_line
            conditions[f"QP {qp} is in line if it can send"] = implies(can_send, state.in_line)
        h.prove(
            "turns",
            conditions,
            given=["operations", "lists"],
            cover=line.level == 2,
            faults=[Stuck("executor.turns__valid", 0)],
        )
