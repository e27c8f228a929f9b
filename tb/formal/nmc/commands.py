"""Commands go through the NMC once and in order, and each one's beats follow without a gap.

A *cursor* says which command comes next, whether it has begun, and if so at which line it goes on.
One is walked from the output to the input, over every piece of work that is inside.
"""

from typing import Any

from amaranth import Array, Cat, Mux, Signal, Value
from amaranth.hdl import ValueLike
from amaranth.lib import data
from amaranth.utils import exact_log2

from msgengine.hw.config import Config
from msgengine.hw.nmc.bursts import WRITE_BURST_BEATS
from msgengine.hw.nmc.command import command_layout, done_layout
from msgengine.hw.nmc.job import job_layout, offset_bits, place_layout, receipt_layout, tile_layout
from msgengine.hw.nmc.operation import Route
from msgengine.tb.formal.harness import Harness, Stuck, every, implies
from msgengine.tb.formal.library import QueueState
from msgengine.tb.formal.nmc.ring import NUMBER_BITS, Ring, is_legal
from msgengine.tb.formal.protocols import Channel

_LOW = exact_log2(WRITE_BURST_BEATS)


class Commands:
    def __init__(self, h: Harness, config: Config, done: Channel) -> None:
        self._h, self._config = h, config
        command = Channel(h, "command_", h["command__payload"])
        offered = h.view(command_layout(config), "command__payload")
        h.assume(
            "commands_are_legal", {"2 to 16 sources": implies(command.fire, is_legal(offered))}
        )
        ring, low = Ring(h, config), exact_log2(config.nmc_commands)
        self._cursor = data.StructLayout({"command": low + 1, "begun": 1, "line": _LOW})
        self._taken, self._ended = (Signal(low + 1, name=name) for name in ("taken", "ended"))
        h.m.d.sync += self._taken.eq(self._taken + command.fire)
        h.m.d.sync += self._ended.eq(self._ended + done.fire)
        self._inside = inside = h.wire((self._taken - self._ended)[: low + 1])
        self._tags = Array(
            h.latest(offered.tag, command.fire & (self._taken[:low] == n), f"tag{n}")
            for n in range(config.nmc_commands)
        )
        self._conditions: dict[str, ValueLike] = {
            "commands are counted": (h["inside"] == inside) & (inside <= config.nmc_commands)
        }
        self._tiles(ring, self._jobs(self._receipts()))
        given = ["tiles", "laps", "tiles_end_in_order", "seats"]
        h.lemma("cursors", self._conditions, given)

        h.prove(
            "one_end",
            {
                "commands end once and in order": implies(
                    done.valid, self._is_command(self._ended, done["tag"])
                ),
                "it is ready unless full": command.ready == (inside < config.nmc_commands),
            },
            given=["cursors"],
            cover=done.fire & h.past(done.fire),
            faults=[Stuck("retirer.ended.i__payload.tag", 0, bit=0)],
        )

    def _is_command(self, number: Any, tag: Any) -> Value:
        is_inside = (number - self._ended)[: len(self._ended)] < self._inside
        return every([is_inside, self._tags[number[:-1]] == tag])

    def _count(self, name: str, number: Any, pieces: list[tuple[Any, Any, Any]]) -> Any:
        """Walk a command number over pieces that are each valid, a tag, and the last or not."""
        for n, (valid, tag, last) in enumerate(pieces):
            self._conditions[f"{name} {n} has its tag"] = implies(
                valid, self._is_command(number, tag)
            )
            number = self._h.wire((number + (valid & last))[: len(self._ended)])
        return number

    def _step(self, cursor: Any, piece: Any, empty: Any, lines: tuple[Any, Any]) -> tuple[Any, Any]:
        """Whether a tile or a job fits at `cursor`, and the cursor after it."""
        fits = every(
            [
                self._is_command(cursor.command, piece.tag),
                implies(cursor.begun, ~empty, cursor.line == lines[0][:_LOW]),
                implies(empty, piece.last),
            ]
        )
        return fits, self._after(cursor.command, piece.last, lines[1])

    def _after(self, number: Any, last: Any, line: Any) -> Any:
        after = Cat((number + last)[: len(number)], ~last, Mux(last, 0, line[:_LOW] + 1)[:_LOW])
        return self._cursor(self._h.wire(after))

    def _receipts(self) -> Any:
        h, config = self._h, self._config
        ended = QueueState(h, "retirer.ended", done_layout(config))
        receipts = QueueState(h, "retirer.receipts", receipt_layout(config))
        pieces = [(valid, end.tag, 1) for valid, end in ended.in_order()]
        pieces += [(valid, receipt.tag, receipt.last) for valid, receipt in receipts.in_order()]
        place, earlier = (
            h.view(place_layout(config), "writer.place__payload"),
            h["writer.earlier_beats"],
        )
        placed = h["writer.place__valid"] & h["writer.place__ready"]
        cursor: Any = Signal(self._cursor, name="cursor")
        with h.m.If(placed):
            h.m.d.sync += cursor.eq(self._after(cursor.command, place.last, place.line))
        self._conditions |= {
            **ended.sound,
            **receipts.sound,
            "the writer is at the cursor": cursor.command
            == self._count("end", self._ended, pieces),
            "its burst lies before it": (earlier <= cursor.line)
            & implies(cursor.line, cursor.begun),
        }
        return cursor

    def _jobs(self, cursor: Any) -> Any:
        h, layout = self._h, job_layout(self._config)
        queue = QueueState(h, "jobs", layout)
        self._conditions |= queue.sound
        jobs = [(h["stepper.running"], h.view(layout, "stepper.rest")), *queue.in_order()]
        jobs += [(h["planner.job__valid"], h.view(layout, "planner.job"))]
        for n, (valid, job) in enumerate(jobs):
            fits, after = self._step(cursor, job, job.empty, (job.lines.first, job.lines.last))
            writes = h.wire(valid & job.final)
            self._conditions[f"job {n} fits"] = implies(writes, fits) & implies(
                valid & job.empty, job.final
            )
            cursor = self._cursor(h.wire(Mux(writes, after, cursor)))
        return cursor

    def _outline(self, tile: Any) -> Any:
        """All that a cursor needs of a tile."""
        bits = offset_bits(self._config) + _LOW
        layout = data.StructLayout(
            {"tag": len(tile.tag), "last": 1, "empty": 1, "dst": bits, "length": bits}
        )
        fields = tile.tag, tile.last, tile.length == 0, tile.dst[:bits], tile.length[:bits]
        return layout(self._h.wire(Cat(fields)))

    def _tile_step(self, cursor: Any, tile: Any) -> tuple[Any, Any]:
        offset, last = offset_bits(self._config), tile.dst + tile.length - 1
        return self._step(cursor, tile, tile.empty, (tile.dst[offset:], last[offset:]))

    def _tiles(self, ring: Ring, cursor: Any) -> None:
        h, config, numbers = self._h, self._config, range(1 << NUMBER_BITS)
        tile = h.view(tile_layout(config), "tiler.tile__payload")
        coming = self._outline(tile)
        outlines = [h.latest(coming, ring.joins & (ring.came == n), f"tile{n}") for n in numbers]
        kept = {}
        for n, seat in enumerate(ring.seats):
            outline = self._outline(seat.tile)
            kept[f"seat {n} has its tile as it came"] = implies(
                seat.valid,
                outline.as_value() == Array(outlines)[seat.number],
                implies(outline.empty, seat.passes == 1, n == 0),
            )
        h.lemma("seats", kept, ["tiles", "laps", "tiles_end_in_order"])

        cursors = Array(Signal(self._cursor.size, name=f"cursor{n}") for n in numbers)
        self._conditions["the scheduler's oldest tile is next"] = (
            cursors[ring.went] == cursor.as_value()
        )
        for n in numbers:
            fits, after = self._tile_step(self._cursor(cursors[n]), coming.shape()(outlines[n]))
            self._conditions[f"tile {n} fits"] = implies(
                ring.holds(n), fits, after.as_value() == cursors[(n + 1) % len(numbers)]
            )
        newest: Any = self._cursor(h.wire(cursors[ring.came]))
        fits, after = self._tile_step(newest, coming)
        with h.m.If(ring.joins):
            h.m.d.sync += cursors[(ring.came + 1)[:NUMBER_BITS]].eq(after)
        has_tile = h["tiler.tile__valid"]
        is_cut = Value.cast(tile.operation.route) != Route.DIRECT
        queue = QueueState(h, "commands", command_layout(config))
        queued = [(valid, command.tag, 1) for valid, command in queue.in_order()]
        following = h.wire((newest.command + has_tile)[: len(self._taken)])
        self._conditions |= {
            "the tiler's tile fits": implies(has_tile, fits)
            & implies(newest.begun, has_tile, is_cut),
            "the rest are queued": self._taken == self._count("command", following, queued),
        }
