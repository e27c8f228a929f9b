"""Each context is offered the WQEs that memory gave it, in order, with none lost or repeated."""

from typing import Any

from amaranth import Array, Cat, Mux, Signal, Value
from amaranth.hdl import ValueLike
from amaranth.lib import data
from amaranth.utils import exact_log2

from msgengine.hw.abi.registers import ContextState
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import (
    HEADER,
    INDEX_BITS,
    NMC_OPCODES,
    RDMA_OPCODES,
    SEMAPHORE_BYTES,
    SEMAPHORE_OPCODES,
    Opcode,
)
from msgengine.hw.config import Config
from msgengine.hw.engine.decoder import Decoder
from msgengine.hw.engine.layouts import WQE, Layouts, Unit
from msgengine.tb.formal.harness import Conditions, Harness, every, implies, induction, named, ones
from msgengine.tb.formal.library import QueueState
from msgengine.tb.formal.protocols import Reads

LATENCY = 1 + Decoder.LATENCY + 1
"""From read data to the sequencer: the fetcher, the decoder and the route table."""

_FIELDS = ("opcode", "fence", "rx_sync", "sync", "wqe_sync")
FLOW = data.StructLayout({name: HEADER[name].width for name in _FIELDS})
_UNITS = {
    Unit.RECV: (Opcode.RECV,),
    Unit.SEND: tuple(set(RDMA_OPCODES) - {Opcode.RECV}),
    Unit.NMC: NMC_OPCODES,
    Unit.SEMAPHORE: SEMAPHORE_OPCODES,
    Unit.CORE: (Opcode.CALL,),
}


def flow_of(wqe: Value) -> Value:
    """The fields of a WQE's bytes that order it."""
    return Cat(wqe[HEADER[name].lsb :][: HEADER[name].width] for name in _FIELDS)


def unit_of(opcode: Value) -> Value:
    unit: Any = Unit.NONE.value
    for choice, opcodes in _UNITS.items():
        unit = Mux(opcode.matches(*sorted(opcodes)), choice.value, unit)
    return Value.cast(unit)


def is_aligned(wqe: Value) -> Value:
    """The WQE's semaphore, if it is a SET or a WAIT."""
    return wqe[WQE["addr"].offset :][: exact_log2(SEMAPHORE_BYTES)] == 0


class Subgraph:
    """One context's counts since its launch, and `next`, the `FLOW` of the WQE at its head."""

    def __init__(self, h: Harness, config: Config, number: int, arrival: Any) -> None:
        self._h, self.number = h, number
        self.launch, self.issue = self["launch"], self["scoreboard.issue"]
        self.low = low = exact_log2(max(config.prefetch, config.window))
        arrives = h.wire(arrival.valid & (arrival.context == number))
        self.arrived = self._count("arrived", low, arrives)
        self.released = self._count("released", low, self["fetch__release"])
        self.issued = self._count("issued", INDEX_BITS, self.issue)
        self.flows = Array(
            h.latest(arrival.flow, arrives & (self.arrived == n), f"flow{number}_{n}")
            for n in range(1 << low)
        )
        self.next: Any = FLOW(h.wire(self.flows[self.released], f"next{number}"))
        self.unit = h.wire(unit_of(self.next.opcode), f"next_unit{number}")

    def __getitem__(self, name: str) -> Any:
        return self._h[f"sequencer.context{self.number}.{name}"]

    def is_in(self, *states: ContextState) -> Value:
        return Value.cast(self["state"]).matches(*states)

    def _count(self, name: str, width: int, up: Value) -> Signal:
        count = Signal(width, name=f"{name}{self.number}")
        self._h.m.d.sync += count.eq(Mux(self.launch, 0, count + up))
        return count


class Supply:
    """Copies read data into a delay line, and proves that the engine's front end does the same."""

    def __init__(self, h: Harness, config: Config, fetch: Reads) -> None:
        self._h, self._config, self._layouts = h, config, Layouts(config)
        low = exact_log2(max(config.prefetch, config.window))
        layout = data.StructLayout({"valid": 1, "context": len(fetch.r["id"]), "flow": FLOW.size})
        beat = Cat(fetch.r.fire, fetch.r["id"], flow_of(fetch.r["data"]))
        self._line, self._indexes = [], [h["fetcher.o__payload.index"][:low]]
        for stage in range(LATENCY):
            beat = h.past(beat, f"beat{stage}")
            self._line.append(layout(beat))
        self._indexes += [*(Signal(low, name=f"index{stage}") for stage in range(1, LATENCY))]
        h.m.d.sync += Cat(self._indexes[1:]).eq(Cat(self._indexes[:-1]))
        self.subgraphs = [Subgraph(h, config, n, self._line[-1]) for n in range(config.contexts)]
        self.owed = [fetch.owed(n, config.prefetch) for n in range(config.contexts)]
        answered = implies(fetch.r.valid, Array(self.owed)[fetch.r["id"]])
        h.assume("memory_answers_fetches", {"only beats that were asked for": answered})

        h.lemma("front_end", self._front_end(), by=induction(LATENCY))
        conditions = dict(self._fetcher())
        for each in self.subgraphs:
            conditions |= named(f"context {each.number}", self._counts(each))
        h.lemma("prefetch", conditions, ["memory_answers_fetches", "front_end"])
        conditions = {}
        for each in self.subgraphs:
            conditions |= named(f"context {each.number}", self._contents(each))
        h.lemma("heads", conditions, ["front_end", "prefetch"])

    def _front_end(self) -> Conditions:
        h, first, last = self._h, self._line[0], self._line[-1]
        routed = h.view(self._layouts.routed, "sequencer.routed__payload")
        wqe = routed.wqe.as_value()
        is_semaphore = routed.wqe.opcode.matches(*SEMAPHORE_OPCODES)
        return {
            "the fetcher keeps a beat for a cycle": (h["fetcher.o__valid"] == first.valid)
            & implies(first.valid, h["fetcher.o__payload.context"] == first.context),
            "each beat reaches the sequencer": h["sequencer.routed__valid"] == last.valid,
            "it is unchanged": implies(
                last.valid,
                routed.context == last.context,
                flow_of(wqe) == last.flow,
                routed.index[: len(self._indexes[-1])] == self._indexes[-1],
            ),
            "a legal semaphore is aligned": implies(
                last.valid & is_semaphore & (routed.status == Status.OK), is_aligned(wqe)
            ),
        }

    def _fetcher(self) -> Conditions:
        h, most = self._h, self._config.fetch_burst
        sizing, asking = h["fetcher.sizing"], h["m_axi_fetch_arvalid"]
        burst, left = h["fetcher.burst"], h["fetcher.left"]
        return {
            "a burst is sized, then asked for": ~(sizing & asking),
            "it has something left to read": implies(sizing | asking, left),
            "it ends at a boundary or before": implies(
                asking,
                burst == h["m_axi_fetch_arlen"] + 1,
                burst <= left,
                h["fetcher.line"][: exact_log2(most)] + burst <= most,
            ),
        }

    def _queue(self, each: Subgraph) -> QueueState:
        path = f"sequencer.context{each.number}.controls"
        return QueueState(self._h, path, self._layouts.control)

    def _counts(self, each: Subgraph) -> Conditions:
        h, n, config, queue = self._h, each.number, self._config, self._queue(each)
        held, low = h[f"fetcher.held{n}"], each.low
        served = h.wire(
            (h["fetcher.sizing"] | h["m_axi_fetch_arvalid"]) & (h["fetcher.context"] == n)
        )
        coming = [h.wire(stage.valid & (stage.context == n)) for stage in self._line]
        here = h.wire(queue.level + each["scoreboard.head_valid"])
        conditions: dict[str, ValueLike] = {
            **queue.sound,
            "its state is a known one": each.is_in(*ContextState),
            "a burst has room": held + Mux(served, config.fetch_burst, 0) <= config.prefetch,
            "a burst starts from what is left": implies(
                served, h["fetcher.left"] == h[f"fetcher.remaining{n}"]
            ),
            "every held place is accounted for": held
            == self.owed[n] + ones(coming) + here + h["fetcher.released"][n],
            "an ended subgraph holds none": implies(
                each.is_in(ContextState.IDLE, ContextState.REPORTING), held == 0, ~served
            ),
            "what has arrived is here or released": each.arrived == (each.released + here)[:low],
            "the fetcher counts beats": h[f"fetcher.received{n}"][:low]
            == (each.arrived + ones(coming[1:]))[:low],
            "issues are counted": each.issued == each["scoreboard.issued"],
            "only a stopped subgraph discards": implies(
                each["fetch__run"], each.released == each.issued[:low]
            ),
        }
        for stage, index in enumerate(self._indexes):
            expected = (each.arrived + ones(coming[stage + 1 :]))[:low]
            conditions[f"stage {stage} has its index"] = implies(coming[stage], index == expected)
        return conditions

    def _contents(self, each: Subgraph) -> Conditions:
        h, config = self._h, self._config
        head = self._layouts.control(each["scoreboard.head"])
        places = [(each["scoreboard.head_valid"], head), *self._queue(each).in_order()]
        first_row = each.number * config.prefetch
        rows = [
            h[f"sequencer.prefetch_store.rows[{first_row + n}]"] for n in range(config.prefetch)
        ]
        stored = Array(h.wire(Cat(is_aligned(row), flow_of(row))) for row in rows)
        conditions = {}
        for n, (valid, control) in enumerate(places):
            index = h.wire((each.released + ones(v for v, _ in places[:n]))[: each.low])
            flow, row = (
                FLOW(h.wire(each.flows[index])),
                h.wire(stored[index[: exact_log2(len(rows))]]),
            )
            is_semaphore = (control.unit == Unit.SEMAPHORE) & (control.status == Status.OK)
            near = (flow.wqe_sync != 0) & (flow.wqe_sync < config.window)
            conditions[f"place {n} describes its WQE"] = implies(
                valid,
                row[1:] == flow.as_value(),
                implies(is_semaphore, row[0]),
                every(
                    [
                        control.unit.as_value() == unit_of(flow.opcode),
                        control.fence == flow.fence | (flow.opcode == Opcode.WAIT),
                        control.rx_sync == flow.rx_sync,
                        control.sync == flow.sync,
                        control.has_dependency == near,
                        control.dependency == (index - flow.wqe_sync)[: len(control.dependency)],
                    ]
                ),
            )
        return conditions
