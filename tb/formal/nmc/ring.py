"""The scheduler's tiles go round in a ring, and still end in the order in which they came."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

from amaranth import Array, Cat, Mux, Signal, Value
from amaranth.hdl import ValueLike
from amaranth.lib import data

from msgengine.hw.abi.wqe import SOURCES
from msgengine.hw.config import Config
from msgengine.hw.nmc.command import command_layout
from msgengine.hw.nmc.job import offset_bits, tile_layout, tile_rows
from msgengine.hw.nmc.operation import Route
from msgengine.tb.formal.harness import Conditions, Harness, every, implies
from msgengine.tb.formal.library import QueueState

NUMBER_BITS = 4
"""Tiles are numbered as they come, round and round. Fewer than that many are ever inside."""


@dataclass(frozen=True)
class Seat:
    """A register that may hold a tile, `place` turns from the front, with `passes` to go."""

    valid: Any
    tile: Any
    number: Any
    place: Any
    passes: Any


def _passes(tile: Any) -> Value:
    one_by_one = Value.cast(tile.operation.route) == Route.PRODUCT
    return Value.cast(Mux(one_by_one, tile.sources, tile.sources + 1 >> 1))


class Ring:
    """`came` and `went` count tiles. A note beside each has its number, and the rows before it."""

    def __init__(self, h: Harness, config: Config) -> None:
        self._h, self._config, layout = h, config, tile_layout(config)
        self._queue = queue = QueueState(h, "scheduler.ring", layout)
        self._lap = lap = h["scheduler.lap"]
        turn, has_turn = h.view(layout, "scheduler.turn"), h["scheduler.turn__valid"]
        self.joins = h.wire(h["scheduler.tile__valid"] & h["scheduler.tile__ready"])
        returns = h.wire(h["scheduler.ring.o__valid"] & h["scheduler.ring.o__ready"])
        self._circles = h.wire(has_turn & (_passes(turn) != 1))
        self.came, self.went = (Signal(NUMBER_BITS, name=name) for name in ("came", "went"))
        self._inside = h.wire((self.came - self.went)[:NUMBER_BITS])
        self._pushed, self._popped = (Signal(len(lap), name=name) for name in ("pushed", "popped"))

        note = data.StructLayout({"number": NUMBER_BITS, "before": len(lap)})
        items, number = queue.as_stored(), Signal(NUMBER_BITS, name="number_in_turn")
        writes, row = h["scheduler.ring.ram.write"], h["scheduler.ring.ram.write_addr"]
        rows = [
            h.latest(Cat(number, self._pushed), writes & (row == n), f"note{n}")
            for n in range(len(items) - 1)
        ]
        self._oldest_row = note(h.wire(Array(rows)[h["scheduler.ring.ram.read_addr"]]))
        front = h.latest(self._oldest_row, h["scheduler.ring.ram.read"], "front_note")
        self._notes: list[Any] = [note(each) for each in (front, *rows)]
        h.m.d.sync += [
            self.came.eq(self.came + self.joins),
            self.went.eq(self.went + (has_turn & h["scheduler.turn__ready"] & ~self._circles)),
            self._pushed.eq(self._pushed + Mux(writes, turn.rows, 0)),
            self._popped.eq(self._popped + Mux(returns, items[0][1].rows, 0)),
            number.eq(Mux(self.joins, self.came, Mux(returns, self._notes[0].number, number))),
        ]
        self.seats = [Seat(has_turn, turn, number, 0, h.wire(_passes(turn)))] + [
            Seat(valid, tile, its.number, h.wire(1 + place), h.wire(_passes(tile)))
            for (valid, tile), its, place in zip(items, self._notes, queue.places(), strict=True)
        ]
        h.lemma("tiles", self._tiler(), ["commands_are_legal"])
        h.lemma("laps", self._laps(), ["tiles"])
        h.lemma("tiles_end_in_order", self._order(), ["tiles", "laps"])

    def holds(self, number: int) -> Value:
        """The tile of that number has come, and has not gone."""
        return every([(number - self.went)[:NUMBER_BITS] < self._inside])

    def _tiler(self) -> Conditions:
        h, queue = self._h, QueueState(self._h, "commands", command_layout(self._config))
        rest = h.view(tile_layout(self._config), "tiler.rest")
        reach = rest.length + rest.dst[: offset_bits(self._config)] - 1
        return {
            **queue.sound,
            "queued commands are legal": every(
                implies(valid, is_legal(command)) for valid, command in queue.as_stored()
            ),
            "only a command of several passes is cut, and into no empty tile": implies(
                h["tiler.tile__valid"],
                rest.sources.matches(1, *SOURCES),
                Mux(
                    Value.cast(rest.operation.route) == Route.DIRECT,
                    rest.sources <= 2,
                    rest.length.any() & (h["tiler.reach"] == reach),
                ),
            ),
        }

    def _laps(self) -> Conditions:
        """A lap is the sum of its tiles' rows. That is told link by link, with no long sum."""
        h, queue, notes, bits = self._h, self._queue, self._notes, len(self._lap)
        turn, *waiting = self.seats
        most, newest = tile_rows(self._config), h["scheduler.newest_passes"]
        depth, total = len(waiting) - 1, h.wire((self._pushed - self._popped)[:bits])
        after_front = h.wire(Mux(queue.stored, self._oldest_row.before, self._pushed))
        conditions: dict[str, ValueLike] = {
            **queue.sound,
            "the lap is counted": self._lap == total + Mux(self._circles, turn.tile.rows, 0),
            "it is short": (self._lap < depth + most) & (total >= queue.level),
            "the ring has room": queue.level + self._circles <= depth,
            "the count starts at the front": self._popped
            == Mux(waiting[0].valid, notes[0].before, after_front),
            "the turn is sound": implies(turn.valid, turn.passes, turn.passes <= newest)
            & implies(self._circles, turn.tile.rows, turn.tile.rows <= most),
        }
        for n, (seat, note) in enumerate(zip(waiting, notes, strict=True)):
            behind, rows = h.wire(queue.level - seat.place), seat.tile.rows
            after = Mux(behind, notes[n % depth + 1].before, self._pushed) if n else after_front
            conditions[f"seat {n} is part of the lap"] = implies(
                seat.valid,
                (rows != 0) & (rows <= most) & (seat.passes != 0) & (seat.passes < newest),
                after == (note.before + rows)[:bits],
                (note.before - self._popped)[:bits] + rows + behind <= total,
            )
        return conditions

    def _order(self) -> Conditions:
        """Fewer passes to go end sooner, and so does an earlier place among equals."""
        h = self._h
        ranks = [h.wire((seat.number - self.went)[:NUMBER_BITS]) for seat in self.seats]
        keys = [h.wire(seat.passes << NUMBER_BITS | seat.place) for seat in self.seats]
        ranked = [*zip(self.seats, ranks, keys, strict=True)]
        conditions: dict[str, ValueLike] = {
            "tiles are counted": self._inside == self._queue.level + self.seats[0].valid
        }
        for n, ((a, rank_a, key_a), (b, rank_b, key_b)) in enumerate(combinations(ranked, 2)):
            conditions[f"pair {n} ends in order"] = implies(
                a.valid & b.valid, a.number != b.number, (rank_a < rank_b) == (key_a < key_b)
            )
        for number in range(1 << NUMBER_BITS):
            seated = Cat(seat.valid & (seat.number == number) for seat in self.seats).any()
            conditions[f"tile {number} has a seat while inside"] = seated == self.holds(number)
        return conditions


def is_legal(command: Any) -> Value:
    """All that the proofs need of a command."""
    return every([command["copy"] | command.sources.matches(*SOURCES)])
