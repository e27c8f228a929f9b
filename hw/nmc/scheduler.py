"""Fixes the order of all passes, which the readers and the lanes then follow."""

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.config import Config
from msgengine.hw.lib.queues import SramQueue, fire
from msgengine.hw.nmc.job import tile_layout, tile_rows
from msgengine.hw.nmc.operation import Route
from msgengine.hw.nmc.pipeline import record, wire


def is_pair(tile: data.View) -> Value:
    """The tile's next pass reads two sources. The multipliers take one at a time."""
    pair: Value = (tile.operation.route != Route.PRODUCT) & (tile.sources > 1)
    return pair


def is_final(tile: data.View) -> Value:
    """The tile's next pass reads its last source."""
    return _passes(tile) == 1


def _passes(tile: data.View) -> Value:
    return Mux(tile.operation.route == Route.PRODUCT, tile.sources, tile.sources + 1 >> 1)


class Scheduler(wiring.Component):
    """Gives each tile a `turn` for each of its passes. Latency 1; up to one turn a cycle.

    A pass needs the totals of the one before, which take `loop_cycles` to come round. So tiles,
    also of different commands, take turns in a ring, and a new one joins while a lap of the ring
    is shorter than that. Totals are then used in the order in which they were made, and a plain
    queue holds them. A tile that needs fewer passes than the one before it waits for the ring to
    empty, so tiles end in order. `active` is high as a tile comes round.
    """

    tile: stream.Interface
    turn: stream.Interface
    active: Signal

    def __init__(self, config: Config, loop_cycles: int) -> None:
        self._layout = tile_layout(config)
        self._loop_cycles = loop_cycles
        self._tile_rows = tile_rows(config)
        tiles = stream.Signature(self._layout)
        super().__init__({"tile": In(tiles), "turn": Out(tiles), "active": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m, new = Module(), self.tile.payload
        m.submodules.ring = ring = SramQueue(self._layout, self._loop_cycles)
        turn = record(self._layout, "turn")
        lap = Signal(range(self._loop_cycles + self._tile_rows))
        passes = wire(m, "passes", _passes(new))
        newest_passes = Signal.like(passes)
        welcome = wire(
            m, "welcome", (lap == 0) | (lap < self._loop_cycles) & (passes >= newest_passes)
        )
        free = wire(m, "free", self.turn.ready | ~self.turn.valid)
        m.d.comb += [
            self.tile.ready.eq(free & welcome),
            ring.o.ready.eq(free & ~(self.tile.valid & welcome)),
            ring.i.valid.eq(fire(self.turn) & ~is_final(turn)),
            self.turn.payload.eq(turn),
            self.active.eq(fire(ring.o)),
        ]
        _advance(m, turn, ring.i.payload)

        with m.If(free):
            m.d.sync += self.turn.valid.eq(fire(self.tile) | ring.o.valid)
        with m.If(fire(self.tile)):
            m.d.sync += [turn.eq(new), newest_passes.eq(passes)]
            with m.If(passes != 1):
                m.d.sync += lap.eq(lap + new.rows)
        with m.Elif(fire(ring.o)):
            m.d.sync += turn.eq(ring.o.payload)
            with m.If(is_final(ring.o.payload)):
                m.d.sync += lap.eq(lap - ring.o.payload.rows)
        return m


def _advance(m: Module, tile: data.View, after: data.View) -> None:
    """Drive `after` with what is left of `tile` after its next pass."""
    pair = wire(m, "pair", is_pair(tile))
    m.d.comb += [
        after.eq(tile),
        after.first.eq(0),
        after.sources.eq(tile.sources - 1 - pair),
        after.src_a.eq(tile.src_b + Mux(pair, tile.stride, 0)),
        after.src_b.eq(tile.src_b + (tile.stride << pair)),
    ]
