"""Any two requests, followed from the doorbell's input ports to its output ports by their tags."""

from typing import Any

from amaranth import Cat, Value
from amaranth.hdl import ValueLike

from msgengine.hw.abi import posted
from msgengine.hw.abi.link import ANSWER, Answer
from msgengine.hw.abi.wqe import Opcode
from msgengine.hw.doorbell.layouts import STORED_REQUEST
from msgengine.hw.lib.layout import view
from msgengine.tb.formal.doorbell.outlets import Outlets
from msgengine.tb.formal.doorbell.store import REFUSALS, Store
from msgengine.tb.formal.harness import Conditions, Harness, Stuck, every, implies, ones


class Watched:
    """The request with an arbitrary tag. `places` has a bit for each place that may hold it."""

    def __init__(self, h: Harness, name: str, store: Store, outlets: Outlets) -> None:
        self._h, self._store, self._outlets = h, store, outlets
        self.tag = tag = h.arbitrary(posted.REQUEST["tag"].width, f"{name}_tag")
        self.arrives = h.wire(store.put & (store.arriving.tag == tag))
        self.arrived = h.latest(1, self.arrives, f"{name}_arrived")
        self.request = STORED_REQUEST(h.latest(store.arriving, self.arrives, f"{name}_request"))
        self.qp = h.latest(store.arriving_qp, self.arrives, f"{name}_qp")
        self.is_recv = h.wire(self.request.opcode == Opcode.RECV)
        self.completion = view(posted.COMPLETION, outlets.completions["data"])
        self.completes = h.wire(outlets.completions.valid & (self.completion.tag == tag))
        self.completed = h.latest(
            1, self.completes & outlets.completions.ready, f"{name}_completed"
        )
        self.inside = h.wire(self.arrived & ~self.completed)

        self._rows = [
            h.view(STORED_REQUEST, f"store.requests.rows[{e}]") for e in range(len(store.live))
        ]
        self.entry = h.wire(store.live & Cat(row.tag == tag for row in self._rows), f"{name}_entry")
        self._read = read = h.view(STORED_REQUEST, "store.requests.read_data")
        leaving = [*outlets.completed.in_order(), (outlets.outcome.completed, read)]
        self.leaving = [(h.wire(valid & (item.tag == tag)), item) for valid, item in leaving]
        self.places = h.wire(Cat(*(here for here, _ in self.leaving), self.entry), f"{name}_places")

    def whereabouts(self) -> Conditions:
        store, request = self._store, self.request
        return {
            "it completes after it arrives": implies(self.completed, self.arrived),
            **{
                f"in place {n} it is inside, and in no other": implies(
                    here, self.inside, self.places[:n] == 0
                )
                for n, here in enumerate(self.places)
            },
            "while inside it is somewhere": implies(self.inside, self.places),
            "its entry is in its queue": every(
                implies(here, qp == self.qp, receive == self.is_recv, row.opcode == request.opcode)
                for here, qp, receive, row in zip(
                    self.entry, store.qp, store.receive, self._rows, strict=True
                )
            ),
        }

    def contents(self) -> Conditions:
        h, outlets, request = self._h, self._outlets, self.request
        going = [*outlets.taken.in_order(), (outlets.outcome.taken, self._read)]
        going = [(h.wire(valid & (item.tag == self.tag)), item) for valid, item in going]
        order = h.wire(Cat(here for here, _ in going[:-1]) | going[-1][0] << outlets.taken.level)
        carrying = [carries for carries, _ in outlets.answers]
        copies = [*zip(self.entry, self._rows, strict=True)]
        copies += [(outlets.outcome.taken & (self._read.tag == self.tag), self._read)]
        copies += [(v & (item.tag == self.tag), item) for v, item in outlets.taken.as_stored()]
        return {
            **{
                f"copy {n} is intact": implies(here, self.arrived, item == request)
                for n, (here, item) in enumerate(copies)
            },
            "its completion is intact": every(
                implies(here, item.reply_to == request.reply_to, item.opcode == request.opcode)
                for here, item in self.leaving
            ),
            "its answers name it": every(
                implies(carries & (order >> ones(carrying[:n]))[0], self.is_named_by(answer))
                for n, (carries, answer) in enumerate(outlets.answers)
            ),
        }

    def is_named_by(self, answer: Any) -> Value:
        return every([answer.qp == self.qp, (answer.answer == Answer.RECV) == self.is_recv])


def prove_delivery(h: Harness, store: Store, outlets: Outlets) -> None:
    first, second = (Watched(h, name, store, outlets) for name in ("first", "second"))
    once = {f"tag {n}": ~(each.arrives & each.arrived) for n, each in enumerate((first, second))}
    h.assume("watched_tags_are_unique", once)
    given = ["watched_tags_are_unique", "queues", "entries", "outlets"]
    h.lemma("first_request", first.whereabouts(), given)
    h.lemma("second_request", second.whereabouts(), given)
    given.append("first_request")
    h.lemma("contents", first.contents(), [*given, "operations"])

    link, dest = outlets.link, outlets.completions["dest"]
    handed, answer = view(posted.REQUEST, link["data"]), view(ANSWER, link["user"])
    is_handed = (
        link.valid & answer.answer.matches(Answer.SEND, Answer.RECV) & (handed.tag == first.tag)
    )
    h.prove(
        "once_and_intact",
        {
            "a completion is for a request that came and has had none": implies(
                first.completes, first.inside
            ),
            "it goes to the request's reply address": implies(
                first.completes,
                dest == first.request.reply_to,
                first.completion.opcode == first.request.opcode,
            ),
            "the link gets the request as it came, under its QP": implies(
                is_handed,
                first.arrived,
                first.is_named_by(answer),
                *(handed[name] == first.request[name] for name in STORED_REQUEST.members),
            ),
            "until it completes it is stored or leaving": implies(
                first.inside,
                h["store.occupancy"].any()
                | h["executor.outcome.completed"]
                | outlets.completions.valid,
            ),
        },
        given=["first_request", "contents", "outlets", "lists"],
        cover=first.completes & h.latest(1, is_handed, "first_handed_over"),
        faults=[
            Stuck("outlets.completed.fifo.consume", 0),
            Stuck("store.requests.read_addr", 0, bit=0),
        ],
    )
    _prove_order(
        h, store, outlets, first, second, [*given, "second_request", "operations", "lists"]
    )


def _prove_order(
    h: Harness, store: Store, outlets: Outlets, first: Watched, second: Watched, given: list[str]
) -> None:
    came_later = h.latest(first.arrived, second.arrives, "second_came_later")
    follows = h.wire(came_later & (first.qp == second.qp) & (first.is_recv == second.is_recv))
    statuses = [item.status for _, item in second.leaving[:-1]] + [outlets.outcome.result.status]
    conditions: dict[str, ValueLike] = {
        "both have come": implies(came_later, first.arrived, second.arrived),
        "the first is older": every(
            implies(came_later & here, (first.entry & ~older) == 0)
            for here, older in zip(second.entry, store.older, strict=True)
        ),
        "the first is ahead in the outlet": every(
            implies(follows & second.places[n] & ~status.matches(*REFUSALS), first.places[n:] == 0)
            for n, status in enumerate(statuses)
        ),
    }
    h.lemma("pair", conditions, given)
    overtakes = follows & second.completes & ~second.completion.status.matches(*REFUSALS)
    h.prove(
        "in_order",
        {
            "a queue's requests complete in order, unless refused": implies(
                overtakes, first.completed
            )
        },
        given=["pair", "first_request", "outlets"],
        cover=overtakes,
        faults=[Stuck("executor.pop_taken", 0)],
    )
