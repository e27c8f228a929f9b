"""Decodes each command, and cuts those of several passes into tiles."""

from amaranth import Const, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi.wqe import Operator
from msgengine.hw.config import Config
from msgengine.hw.lib.queues import fire
from msgengine.hw.nmc.command import LENGTH_BITS, command_layout
from msgengine.hw.nmc.job import offset_bits, tile_layout, tile_rows
from msgengine.hw.nmc.operation import PASS, UNTYPED, Route, parts_log2
from msgengine.hw.nmc.pipeline import record, wire


class Tiler(wiring.Component):
    """Latency 1; one tile a cycle. A tile ends on a beat of the result, or where the result does.

    A command that needs no partial results is one tile, however long. A copy and an empty command
    have one source.
    """

    command: stream.Interface
    tile: stream.Interface

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "command": In(stream.Signature(command_layout(config))),
                "tile": Out(stream.Signature(tile_layout(config))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, config = Module(), self._config
        command, tile, offset = self.command.payload, self.tile.payload, offset_bits(config)
        rest = record(tile_layout(config), "rest")
        # From the start of the result's first beat to its last byte.
        reach = Signal(LENGTH_BITS + 1, reset_less=True)
        parts = rest.operation.parts_log2
        most = wire(m, "most", Const(tile_rows(config) * config.nmc_bytes) >> parts)
        length = wire(m, "cut_length", (most - rest.dst[:offset])[: len(most)])
        last = wire(m, "last", (rest.operation.route == Route.DIRECT) | (reach < most))
        m.d.comb += [
            tile.eq(rest),
            tile.first.eq(1),
            tile.last.eq(last),
            tile.length.eq(Mux(last, rest.length, length)),
            tile.rows.eq(Mux(last, reach[offset : len(most)] + 1 << parts, tile_rows(config))),
            self.command.ready.eq(~self.tile.valid | self.tile.ready & last),
        ]

        with m.If(fire(self.tile)):
            m.d.sync += [rest[name].eq(rest[name] + length) for name in ("dst", "src_a", "src_b")]
            m.d.sync += [rest.length.eq(rest.length - length), reach.eq(reach - most)]
        with m.If(self.command.ready):
            m.d.sync += self.tile.valid.eq(self.command.valid)
        with m.If(fire(self.command)):
            m.d.sync += reach.eq(command.length + command.dst[:offset] - 1)
            _decode(m, command, rest)
        return m


def _decode(m: Module, command: data.View, tile: data.View) -> None:
    reduces = wire(m, "reduces", ~command.copy & command.length.any())
    multiplies = wire(m, "multiplies", command.op.matches(Operator.PROD, Operator.SCALED_SUM))
    route = Mux(multiplies, Route.PRODUCT, Mux(command.sources > 2, Route.HEAD, Route.DIRECT))
    unchanged = "tag", "scale", "dst", "src_a", "src_b", "stride", "length"
    m.d.sync += [
        *(tile[name].eq(command[name]) for name in unchanged),
        tile.sources.eq(Mux(reduces, command.sources, 1)),
        tile.operation.route.eq(Mux(reduces, route, Route.DIRECT)),
        tile.operation.dtype.eq(Mux(reduces, command.dtype, UNTYPED)),
        tile.operation.op.eq(Mux(reduces, command.op, PASS)),
        tile.operation.parts_log2.eq(Mux(reduces, parts_log2(command.dtype, multiplies), 0)),
    ]
