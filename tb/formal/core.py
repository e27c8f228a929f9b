"""The AXI rules on the core's port to memory, whatever the processor does on its buses."""

from typing import Any

from amaranth import Cat, Mux, Value

from msgengine.hw.abi.registers import CoreState
from msgengine.hw.config import Config
from msgengine.tb.formal.harness import Conditions, Harness, Stuck, every, implies
from msgengine.tb.formal.library import QueueState, stays_awake
from msgengine.tb.formal.protocols import Reads, Writes

_LOW = 8
"""Bursts end at multiples of 2^8 words."""


def state(h: Harness, config: Config) -> None:
    h.cut("supervisor.signature_seen")  # so that a search need not load an image first
    reads, writes = (
        Reads(h, "m_axi"),
        Writes(h, "m_axi", most=2 + (1 << len(h["mover.unasked"]) - _LOW)),
    )
    ar, aw, w = reads.ar, writes.aw, writes.w
    unasked, unmoved, writing, busy = (
        h[f"mover.{n}"] for n in ("unasked", "unmoved", "writing", "busy")
    )
    owed, arrived = reads.owed(0, (1 << len(unmoved)) - 1), QueueState(h, "mover.arrived")
    asked_for = implies(reads.r.valid, reads.r["id"] == 0, owed)
    h.assume("memory_answers_reads", {"only beats that were asked for": asked_for})

    beats, halted = h["mover.beats"], h["supervisor.halted"]
    to_boundary = (1 << _LOW) - h["mover.word"][:_LOW]
    stage, broken = h["supervisor.state"], h["supervisor.broken"]
    may_reload = (stage == CoreState.ENDING) & h["supervisor.outcome__valid"]
    h.lemma(
        "transfers",
        {
            **arrived.sound,
            "a burst is part of the transfer": implies(
                ar.valid | aw.valid,
                Cat(ar.valid, aw.valid) == Cat(~writing, writing),
                beats,
                beats == Mux(unasked < to_boundary, unasked, to_boundary),
            ),
            "words to read are counted": owed + arrived.level + Mux(writing, 0, unasked)
            == Mux(writing, 0, unmoved),
            "a word is fetched only if it has room": ~(h["mover.fetched"] & w.valid),
            "a processor that has failed is halted": implies(
                broken | stage.matches(CoreState.OFF, CoreState.FAILED), halted
            ),
            "a new image starts afresh": implies(
                stage == CoreState.LOADING, halted, ~broken, h["supervisor.away"] == 0
            ),
            "an image is loaded only at rest": implies(
                h["mover.load__valid"], ~busy, stage == CoreState.LOADING
            ),
            "an outcome belongs to a state": implies(
                h["supervisor.outcome__valid"],
                stage.matches(CoreState.OFF, CoreState.FAILED, CoreState.ENDING),
            ),
            "a CALL that was cut short ends at rest": implies(may_reload & halted & ~broken, ~busy),
        },
        given=["memory_answers_reads"],
    )
    h.prove(
        "axi",
        {**_bursts(h, writes), **reads.rules, **writes.rules, **stays_awake(h, ar, aw, w)},
        given=["transfers"],
        cover=w.fire & (writes.written == 1) & writes.beats.any(),
        faults=[Stuck("mover.busy", 0), Stuck("mover.place_in_burst", 1)],
    )


def _bursts(h: Harness, port: Writes) -> Conditions:
    """Addresses and data walk the same words, from `first` to `stop`, each at its own pace.

    Words count from the boundary below the first, so a word's high bits are its burst's number.
    """
    word, unasked, unmoved = (h[f"mover.{name}"] for name in ("word", "unasked", "unmoved"))
    begins, bits = h.past(~h["mover.busy"]), len(port.written)

    def at_start(value: Value, name: str) -> Any:
        return h.wire(Mux(begins, value, h.latest(value, begins, name)))

    first, base = at_start(word[:_LOW], "first"), at_start(port.addressed, "earlier_bursts")
    stop = at_start(word[:_LOW] + unasked, "stop")
    final = h.wire((stop - 1)[: len(stop)])
    unsent = h.wire(unmoved + h["mover.fetched"] + port.w.valid)
    asked, sent = (h.wire((stop - left)[: len(stop)]) for left in (unasked, unsent))
    addressed, written, watched = (
        h.wire((count - base)[:bits]) for count in (port.addressed, port.written, port.watched)
    )
    length = Mux(watched == final[_LOW:], final[:_LOW], (1 << _LOW) - 1) - Mux(watched, 0, first)
    in_a_write = {
        "both sides are within it": every(first + left <= stop for left in (unasked, unsent))
        & (stop < (1 << len(unasked)) + first),
        "addresses are counted": addressed == Mux(unasked, asked[_LOW:], final[_LOW:] + 1),
        "the next starts a burst": implies(
            unasked, word[:_LOW] == asked[:_LOW], (asked == first) | (asked[:_LOW] == 0)
        ),
        "bursts are counted": written == Mux(unsent, sent[_LOW:], final[_LOW:] + 1),
        "beats are counted": port.beats == Mux(unsent, sent[:_LOW] - Mux(written, 0, first), 0),
        "the mover knows its place": h["mover.place_in_burst"] == (stop - unmoved)[:_LOW],
        "and marks the ends": implies(
            port.w.valid, port.w["last"] == (unsent == 1) | sent[:_LOW].all()
        ),
        "the checker has noted the length": implies(
            (watched < addressed) != (watched < written), port.length == length
        ),
    }
    active = h.wire(h["mover.busy"] & h["mover.writing"])
    return {
        "between writes both sides are level": implies(
            ~active, port.lead == 0, port.beats == 0, ~port.w.valid, ~h["mover.fetched"]
        ),
        **{label: implies(active, holds) for label, holds in in_a_write.items()},
    }
