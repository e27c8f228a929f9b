"""No WQE issues before what it depends on is complete."""

from amaranth import Cat, Mux
from amaranth.hdl import ValueLike

from msgengine.hw.abi.events import Lane
from msgengine.hw.config import Config
from msgengine.hw.engine.layouts import Layouts, Unit
from msgengine.tb.formal.engine.flight import Flight
from msgengine.tb.formal.engine.supply import Subgraph, Supply, flow_of
from msgengine.tb.formal.harness import Harness, Stuck, implies


def _awaited(h: Harness, config: Config, flight: Flight, each: Subgraph) -> dict[str, ValueLike]:
    """By rule, the flying WQEs that the next one has to wait for. This is the specification."""
    wqe, ages = each.next, flight.within(each, flight.ages)
    rules = {
        "wqe_sync": Cat(age == wqe.wqe_sync for age in ages),
        "fence": flight.within(each, flight.fences & ~flight.waits),
        "wait": flight.within(each, flight.waits),
        "rx_sync": Mux(wqe.rx_sync, flight.within(each, flight.of(Unit.RECV)), 0),
        "sync": wqe.sync.replicate(config.window),
        "window": Cat(age >= config.window for age in ages),
    }
    return {
        rule: h.wire(flight.within(each, flight.flying) & earlier)
        for rule, earlier in rules.items()
    }


def prove(h: Harness, config: Config, supply: Supply, flight: Flight) -> None:
    _prove_issue_order(h, supply, flight)
    h.assume("hardware_sequences", {"firmware does not": ~h["monitor.by_firmware"]})
    holding = flight.flying & (flight.fences | flight.waits)
    h.lemma(
        "fences",
        {
            f"context {each.number} knows its fence": flight.within(each, holding)
            == each["scoreboard.fenced"] << each["scoreboard.fence_slot"]
            for each in supply.subgraphs
        },
        given=["hardware_sequences", "prefetch", "heads", "accounts"],
    )
    awaited = [_awaited(h, config, flight, each) for each in supply.subgraphs]
    first, board = supply.subgraphs[0], "sequencer.context0.scoreboard"
    # Two stalls each hold what follows a WAIT, so its fault lies before both.
    faults = {"wait": Stuck(f"{board}.head", 0, bit=Layouts(config).control["fence"].offset)}
    for rule, earlier in awaited[0].items():
        # The head waits for this rule alone, and issues once that is met.
        others = Cat(wqes for other, wqes in awaited[0].items() if other != rule)
        held = h.past(first["scoreboard.head_valid"] & Cat(earlier).any() & ~others.any())
        h.prove(
            rule,
            {
                f"context {each.number} waits": implies(each.issue, its[rule] == 0)
                for each, its in zip(supply.subgraphs, awaited, strict=True)
            },
            given=["hardware_sequences", "prefetch", "heads", "accounts", "fences"],
            cover=held & first.issue,
            faults=[faults.get(rule, Stuck(f"{board}.stalled_by_{rule}", 0))],
        )


def _prove_issue_order(h: Harness, supply: Supply, flight: Flight) -> None:
    """The rules are checked on the WQE that the unit gets and the event port shows."""
    event, issues = flight.events[Lane.ISSUE], Cat(each.issue for each in supply.subgraphs)
    conditions = {
        "each issue has its event": event.valid == h.past(issues.any()),
        "events reach the port": h["events"] == h.past(flight.events),
    }
    for each in supply.subgraphs:
        conditions[f"context {each.number} issues what it fetched, in order"] = implies(
            h.past(each.issue),
            event.queue == each.number,
            event.index == h.past(each.issued),
            flow_of(h["sequencer.issued.wqe"]) == h.past(each.next),
        )
    h.prove(
        "issue_order",
        conditions,
        given=["prefetch", "heads"],
        cover=issues[0] & h.past(issues[1]),
        faults=[Stuck("sequencer.prefetch_store.write_addr", 0, bit=0)],
    )
