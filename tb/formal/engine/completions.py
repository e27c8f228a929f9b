"""Each WQE goes to its unit once and completes once, and the completion queue has room for it."""

from typing import Any

from amaranth import Array, Cat, Signal
from amaranth.hdl import ValueLike

from msgengine.hw.abi import posted
from msgengine.hw.abi.events import Lane
from msgengine.hw.abi.posted import Kind
from msgengine.hw.abi.registers import ContextState, CoreState
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import INDEX_BITS
from msgengine.hw.config import Config
from msgengine.hw.engine.layouts import Layouts, Unit
from msgengine.hw.engine.semaphore_slot import SemaphoreState
from msgengine.hw.engine.sequencer import ROUTER_PLACES, STROBE
from msgengine.hw.lib.axi import POSTED_WRITE
from msgengine.hw.lib.layout import view
from msgengine.tb.formal.engine.flight import Flight
from msgengine.tb.formal.engine.supply import Subgraph, Supply
from msgengine.tb.formal.harness import (
    Conditions,
    Harness,
    Stuck,
    every,
    implies,
    named,
    ones,
    partition,
)
from msgengine.tb.formal.library import QueueState

_ENDED = ContextState.IDLE, ContextState.REPORTING


class _Accounts:
    """A flying WQE is `owed` until its completion is queued, and `unposted` until it has left."""

    def __init__(self, h: Harness, config: Config, flight: Flight) -> None:
        self._h, self._config, self._flight = h, config, flight
        self._layouts = layouts = Layouts(config)
        self.queue = QueueState(h, "completion_queue.queue", layouts.completion)
        pushed = h.view(layouts.completion, "completion_queue.queue.i__payload")
        self.pushed = flight.one(h["completion_queue.queue.i__valid"], pushed.tag)
        self.owed = flight.between("owed", flight.new, self.pushed)
        self.remote = flight.of(Unit.SEND, Unit.RECV)
        self._strobe = h.view(STROBE, "sequencer.strobe")
        self.posts = [self._post("express", Kind.REQUEST), self._post("indexes", Kind.INDEX)]
        self.unposted = flight.between("unposted", flight.new, self.posts[0] | self.posts[1])
        self.commanded = flight.one(h["nmc_command_valid"], h["nmc_command_tag"])
        done = flight.one(h["nmc_done_valid"], h["nmc_done_tag"])
        accepted = flight.one(h["nmc_command_valid"] & h["nmc_command_ready"], h["nmc_command_tag"])
        self._in_nmc = flight.between(
            "in_nmc", accepted, done & h["nmc_done_ready"].replicate(len(done))
        )

        answer = h.view(layouts.completion, "inbox.completion__payload")
        awaited = h.wire(self.owed & self.remote & ~self.unposted).bit_select(
            answer.tag.as_value(), 1
        )
        its_unit = Array(flight.units)[answer.tag.as_value()] == answer.unit.as_value()
        h.assume(
            "units_answer_once",
            {
                "a NIC completes a request that it has": implies(
                    h["inbox.completion__valid"], awaited, its_unit
                ),
                "the NMC ends a command that it has": (done & ~self._in_nmc) == 0,
                "the NMC is ready unless full": h["nmc_command_ready"]
                == (ones(self._in_nmc) < config.nmc_commands),
            },
        )

    def _post(self, port: str, kind: Kind) -> Any:
        h, path = self._h, f"ring_writer.{port}__"
        write = h.view(POSTED_WRITE, f"{path}payload")
        message = view(posted.MESSAGES[kind], write.data)
        context = view(posted.ADDRESS, message.reply_to).queue[: self._layouts.tag["context"].width]
        leaves = h[f"{path}valid"] & h[f"{path}ready"] & (write.dest.kind == kind)
        return self._flight.one(leaves, Cat(message.tag[: self._flight.slot_bits], context))

    def _issued(self, unit: str) -> Any:
        return self._flight.one(self._strobe[unit], self._h["sequencer.issued.tag"])

    def _held(self, queue: QueueState) -> list[Any]:
        """For a queue whose items start with a tag."""
        return [
            self._flight.one(v, item[: self._layouts.tag.size]) for v, item in queue.as_stored()
        ]

    def router(self) -> Conditions:
        h, strobe, unposted = self._h, self._strobe, self._h.wire(self.unposted & self.remote)
        queue, awaited = QueueState(h, "router.queue"), QueueState(h, "ring_writer.awaited")
        requests = [
            (h.wire(valid & ~item[0]), item[1:][: self._layouts.tag.size])
            for valid, item in queue.as_stored()
        ]
        places = [self._issued("router"), *(self._flight.one(*each) for each in requests)]
        on_the_way = ones([strobe.router, *(valid for valid, _ in requests)]) + awaited.level
        taken = queue.level + strobe.router + strobe.flush
        return {
            **queue.sound,
            **awaited.sound,
            "router places are counted": h["sequencer.router_places.free"] + taken == ROUTER_PLACES,
            "a flush is no request": ~(strobe.router & strobe.flush),
            "only a flush looks up its slot": implies(
                h["router.slot_known"], queue.level, h["router.entry.flush"]
            ),
            "an unposted request is owed": (unposted & ~self.owed) == 0,
            "it is on its way, once": partition(unposted, [*places, *self._held(awaited)]),
            "they are counted": on_the_way == ones(unposted),
            **queue.never_full,
            **awaited.never_full,
        }

    def local_units(self) -> Conditions:
        h, flight, owed = self._h, self._flight, self.owed
        slots = [
            flight.one(
                h[f"semaphore.slot{n}.state"] != SemaphoreState.IDLE,
                h[f"semaphore.slot{n}.completion__payload.tag"],
            )
            for n in range(self._config.contexts)
        ]
        merged, has_merged = (
            h.view(self._layouts.completion, "semaphore.completions.held"),
            h["semaphore.completions.o__valid"],
        )
        calls, core = QueueState(h, "core.waiting"), h["core.supervisor.state"]
        outcome = h["core.supervisor.outcome__valid"]
        in_nmc = [self._issued("nmc"), self.commanded, self._in_nmc]
        in_semaphore = [self._issued("semaphore"), *slots, flight.one(has_merged, merged.tag)]
        return {
            "the NMC has what it owes": partition(owed & flight.of(Unit.NMC), in_nmc),
            "its places are counted": h["sequencer.nmc_places.free"]
            + ones(Cat(self._strobe.nmc, h["nmc_command_valid"], self._in_nmc))
            == self._config.nmc_commands,
            "it is never stalled": implies(h["nmc_command_valid"], h["nmc_command_ready"]),
            "the semaphore unit has what it owes": partition(
                owed & flight.of(Unit.SEMAPHORE), in_semaphore
            ),
            "it signs its completions": implies(has_merged, merged.unit == Unit.SEMAPHORE),
            **calls.sound,
            "the core has what it owes": partition(
                owed & flight.of(Unit.CORE), [self._issued("core"), *self._held(calls)]
            ),
            "it answers only a CALL": implies(
                outcome | core.matches(CoreState.CALLED, CoreState.ENDING),
                h["core.waiting.o__valid"],
            )
            & implies(outcome, core.matches(CoreState.OFF, CoreState.FAILED, CoreState.ENDING)),
            **calls.never_full,
        }

    def queued(self) -> Conditions:
        flight, items = self._flight, self.queue.as_stored()
        waiting = self._h.wire(flight.flying & ~self.owed)
        return {
            **self.queue.sound,
            "what is owed is flying": (self.owed & ~flight.flying) == 0,
            "the rest is in the queue, once": partition(
                waiting, (flight.one(v, item.tag) for v, item in items)
            ),
            "it is counted": self.queue.level == ones(waiting),
            "each completion names its unit": every(
                implies(valid, Array(flight.units)[item.tag.as_value()] == item.unit.as_value())
                for valid, item in items
            ),
        }


def _scoreboard(flight: Flight, each: Subgraph, remote: Any) -> Conditions:
    flying, low = flight.within(each, flight.flying), flight.slot_bits
    conditions: dict[str, ValueLike] = {
        "pending is what flies": each["scoreboard.pending"] == flying,
        "it knows the remote ones": (
            (each["scoreboard.remote"] ^ flight.within(each, remote)) & flying
        )
        == 0,
        "an ended subgraph has none": implies(each.is_in(*_ENDED), flying == 0),
        "ages follow slots": every(
            implies(flying[slot], age == (each.issued[:low] - slot - 1)[:low] + 1)
            for slot, age in enumerate(flight.within(each, flight.ages))
        ),
    }
    for unit in (Unit.RECV, Unit.SEMAPHORE, Unit.CORE):
        counted = each[f"scoreboard.{unit.name.lower()}_in_flight"]
        conditions[f"it counts {unit.name}"] = counted == ones(
            flying & flight.within(each, flight.of(unit))
        )
    return conditions


def _endings(h: Harness, flight: Flight, each: Subgraph) -> Conditions:
    n, event = each.number, flight.events[Lane.COMPLETION]
    wqes = h.latest(h["inbox.launch_message.wqes"], each.launch, f"wqes{n}")
    failed = Signal(name=f"failed{n}")
    h.m.d.sync += failed.eq(
        (failed | event.valid & (event.queue == n) & event.status.any()) & ~each.launch
    )
    ok, remaining = each["status"] == Status.OK, h[f"fetcher.remaining{n}"]
    unissued = remaining + h.wire((h[f"fetcher.held{n}"] - h["fetcher.released"][n]).as_unsigned())
    return {
        "nothing flies at the report": implies(
            each["report__valid"], flight.within(each, flight.flying) == 0
        ),
        "OK means that all WQEs issued and none failed": implies(
            ok & each.is_in(ContextState.REPORTING), each.issued == wqes, ~failed
        ),
        "so far, too": implies(
            ok & ~each.is_in(*_ENDED),
            each.is_in(ContextState.RUNNING),
            (each.issued + unissued)[:INDEX_BITS] == wqes,
            ~failed,
        ),
    }


def prove(h: Harness, config: Config, supply: Supply, flight: Flight) -> None:
    accounts = _Accounts(h, config, flight)
    conditions: dict[str, ValueLike] = {}
    for each in supply.subgraphs:
        conditions |= named(f"context {each.number}", _scoreboard(flight, each, accounts.remote))
    conditions |= {**accounts.local_units(), **accounts.router(), **accounts.queued()}
    h.lemma("accounts", conditions, ["units_answer_once", "prefetch", "heads", "axi_request"])

    event, first = flight.events[Lane.COMPLETION], supply.subgraphs[0]
    index = Array(each.issued for each in supply.subgraphs)[
        event.queue[: len(h["m_axi_fetch_rid"])]
    ]
    age = Array(flight.ages)[
        Cat(event.index[: flight.slot_bits], event.queue[: len(h["m_axi_fetch_rid"])])
    ]
    taken = h["completion_queue.o__valid"] & h["completion_queue.o__ready"]
    left = accounts.posts[0] | accounts.posts[1]
    h.prove(
        "one_completion",
        {
            "a request is posted once": (
                left & ~(accounts.unposted & accounts.remote & accounts.owed)
            )
            == 0,
            "a unit completes a WQE once": (accounts.pushed & ~accounts.owed) == 0,
            "each queued completion counts": taken == event.valid,
            "it is for a WQE that its unit has completed": (
                flight.retired & ~(flight.flying & ~accounts.owed)
            )
            == 0,
            "it names that WQE": implies(event.valid, event.index == (index - age)[:INDEX_BITS]),
        },
        given=["units_answer_once", "prefetch", "accounts"],
        cover=event.valid & h.past(event.valid) & h.past(h.past(event.valid)),
        faults=[Stuck("completion_queue.nmc__ready", 0), Stuck("router.queue.o__ready", 0)],
    )
    conditions = {}
    for each in supply.subgraphs:
        conditions |= named(f"context {each.number}", _endings(h, flight, each))
    h.prove(
        "done_means_done",
        conditions,
        given=["prefetch", "accounts"],
        cover=first["report__valid"] & (first["status"] == Status.OK) & (first.issued == 3),
        faults=[Stuck("sequencer.context0.fetch__exhausted", 1)],
    )
    h.prove(
        "queue_has_room",
        accounts.queue.never_full,
        given=["accounts", "one_completion"],
        cover=accounts.queue.level == config.window,
        faults=[Stuck("completion_queue.core__valid", 1)],
    )
