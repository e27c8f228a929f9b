"""The AXI rules on the NMC's result port: addresses and data take different ways to it."""

from typing import Any

from amaranth import Array, Cat, Mux, Signal
from amaranth.hdl import ValueLike
from amaranth.lib import data
from amaranth.utils import exact_log2

from msgengine.hw.config import Config
from msgengine.hw.nmc.bursts import WRITE_BURST_BEATS, burst_layout
from msgengine.hw.nmc.job import work_layout
from msgengine.hw.nmc.lane import RESULT_LATENCY
from msgengine.tb.formal.harness import Conditions, Harness, Stuck, every, implies, ones
from msgengine.tb.formal.library import QueueState
from msgengine.tb.formal.protocols import Writes

_LOW = exact_log2(WRITE_BURST_BEATS)


def prove_writes(h: Harness, config: Config) -> Writes:
    results = QueueState(h, "writer.results")
    depth = len(results.as_stored()) - 1
    port = Writes(h, "m_axi_s", most=depth)
    beats = _Beats(h, port, depth)
    within = h["writer.earlier_beats"] <= h["writer.place__payload.line"][:_LOW]
    h.lemma("whole_bursts", {"in one block": implies(h["writer.writing"], within)}, ["cursors"])
    h.lemma("lanes_keep_order", beats.in_lanes(config, results))
    h.lemma("beats", beats.chained(), ["whole_bursts", "lanes_keep_order"])
    h.prove(
        "axi_s",
        {**beats.addressed(config), **port.rules},
        given=["whole_bursts", "lanes_keep_order", "beats"],
        cover=port.w.stalled & port.w["last"] & port.beats.any(),
        faults=[Stuck("writer.addresses.i__payload.more_beats", 0)],
    )
    return port


class _Beats:
    """The beats that have their place in the writer and are not yet written.

    Each has a note, newest first. Whether it ends a burst is also kept in a ring, as in the writer.
    """

    def __init__(self, h: Harness, port: Writes, depth: int) -> None:
        self._h, self._port = h, port
        self._reserved, self._earlier = h["writer.reserved"], h["writer.earlier_beats"]
        writing, ends = h["writer.writing"], h["writer.place__payload.ends_burst"]
        self._oldest = Signal(range(depth), name="oldest_beat")
        self._closed = Signal(len(port.written), name="bursts_closed")
        h.m.d.sync += self._oldest.eq(self._oldest + port.w.fire)
        h.m.d.sync += self._closed.eq(self._closed + (writing & ends))
        self._next = h.wire(Cat(self._earlier, self._closed))
        self._length = h.latest(
            self._earlier, writing & ends & (self._closed == port.watched), "length"
        )
        self._newest = Signal.like(self._oldest, name="next_beat")
        h.m.d.sync += self._newest.eq(self._newest + writing)
        self._lasts = h.wire(
            Cat(h.latest(ends, writing & (self._newest == n), f"last{n}") for n in range(depth))
        )
        note = data.StructLayout({"index": _LOW, "burst": len(self._closed), "last": 1})
        self._notes: list[Any] = []
        newer = Cat(self._next, ends)
        for age in range(depth):
            newer = h.latest(newer, writing, f"beat{age}")
            self._notes.append(note(newer))

    def in_lanes(self, config: Config, results: QueueState) -> Conditions:
        h, low, lasts = self._h, len(self._oldest), self._lasts
        steps = [(1, f"tail_{age}") for age in reversed(range(RESULT_LATENCY + 1))]
        steps += [(bit, f"ahead_{n}") for n, bit in enumerate(h["alu.track.occupied"]) if n]
        (shown, front), *stored = results.as_stored()
        conditions: dict[str, ValueLike] = {
            **results.sound,
            "the ring ends at the newest": self._newest == (self._oldest + self._reserved)[:low],
            "the buffer follows the ring": h["writer.results.ram.read_addr"]
            == (self._oldest + shown)[:low],
            "it shows the oldest beat": implies(
                shown, front[-1] == lasts.bit_select(self._oldest, 1)
            ),
            "it holds the next": every(
                implies(valid, row[-1] == lasts[n]) for n, (valid, row) in enumerate(stored)
            ),
        }
        number = h.wire(h["writer.results.ram.write_addr"])
        giving = []
        for occupied, name in steps:
            step = h.view(work_layout(config), f"alu.track.{name}")
            valid = step.control.valid if name.startswith("tail") else occupied
            giving.append(h.wire(valid & step.final & step.last_part))
            conditions[f"{name} has its beat"] = implies(
                giving[-1], step.ends_burst == lasts.bit_select(number, 1)
            )
            number = h.wire((number + giving[-1])[:low])
        return conditions | {
            "each reserved beat is somewhere": self._reserved == results.level + ones(giving),
            "no more are reserved than fit": self._reserved <= len(stored),
            **results.never_full,
        }

    def chained(self) -> Conditions:
        h, port, notes, reserved = self._h, self._port, self._notes, self._reserved
        bits, low = len(self._closed), len(self._oldest)
        places = [self._next, *(note.as_value()[:-1] for note in notes)]
        conditions: dict[str, ValueLike] = {}
        for age, (note, after) in enumerate(zip(notes, places, strict=False)):
            expected = Cat(
                Mux(note.last, 0, note.index + 1)[:_LOW], (note.burst + note.last)[:bits]
            )
            closed_since = h.wire((self._closed - note.burst)[:bits])
            fits = (note.index <= self._length) & (note.last == (note.index == self._length))
            conditions[f"beat {age} leads to the next"] = implies(
                reserved > age,
                after == expected,
                implies(note.index.all(), note.last),
                closed_since <= age + 1,
                Mux(
                    closed_since,
                    implies(note.burst == port.watched, fits),
                    ~note.last & (note.index < self._earlier),
                ),
                note.last == self._lasts.bit_select((self._newest - age - 1)[:low], 1),
            )
        return conditions | {
            "the oldest beat is the checker's next": (port.beats[_LOW:] == 0)
            & (Array(places)[reserved] == Cat(port.beats[:_LOW], port.written)),
            "started bursts are counted": h["writer.bursts_started"]
            == (self._closed - port.written)[:bits],
        }

    def addressed(self, config: Config) -> Conditions:
        port, bits = self._port, len(self._closed)
        queue = QueueState(self._h, "writer.addresses", burst_layout(config, WRITE_BURST_BEATS))
        behind = Mux(port.lead > 0, port.written, port.addressed)
        return {
            **queue.sound,
            "a closed burst's address is queued or gone": self._closed
            == (port.addressed + queue.level)[:bits],
            "it has the burst's length, within one block": every(
                implies(
                    valid,
                    burst.line[:_LOW] + burst.more_beats < WRITE_BURST_BEATS,
                    implies(
                        (port.addressed + n)[:bits] == port.watched,
                        burst.more_beats == self._length,
                    ),
                )
                for n, (valid, burst) in enumerate(queue.in_order())
            ),
            "the checker has noted that length": implies(
                (port.watched - behind)[:bits] < abs(port.lead), port.length == self._length
            ),
        }
