"""The router's table, from chip-wide QP numbers to NICs and their QPs."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.abi.registers import EngineRegisters
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import RDMA_OPCODES, WQES, Opcode
from msgengine.hw.config import Config
from msgengine.hw.engine.layouts import Layouts
from msgengine.hw.lib.cells import Sram
from msgengine.hw.lib.queues import pulses
from msgengine.hw.lib.registers import write_strobe


def lookup_signature(config: Config) -> wiring.Signature:
    """From the core, which keeps `asked` high until the cycle of `answered`."""
    return wiring.Signature(
        {
            "asked": Out(1),
            "qp": Out(WQES[Opcode.SEND]["qp"].width),
            "answered": In(1),
            "found": In(1),
            "route": In(Layouts(config).route),
        }
    )


class RouteTable(wiring.Component):
    """Adds its route to each decoded WQE. One a cycle, latency 1, never stalled.

    The look-up comes before the issue, so that an unmapped QP stops its subgraph as precisely as
    an illegal WQE does. Rows from `row_count` up are not read, so reset need not clear the table.
    The core's `lookup` is served in a cycle without a WQE.
    """

    write: data.View
    row_count: Signal
    i: stream.Interface
    o: stream.Interface
    lookup: Any

    def __init__(self, config: Config) -> None:
        self._config = config
        self._layouts = Layouts(config)
        super().__init__(
            {
                "write": In(write_strobe(EngineRegisters.ROUTE, config.qps)),
                "row_count": In(EngineRegisters.ROUTE_COUNT.format["value"].width),
                "i": In(pulses(self._layouts.decoded)),
                "o": Out(pulses(self._layouts.routed)),
                "lookup": In(lookup_signature(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, row = self._config, self.write.data
        rows = data.StructLayout({"route": self._layouts.route, "valid": 1})
        m.submodules.table = table = Sram(rows, config.qps)
        exists = (row.nic < config.nics) & (row.qp < config.qps_per_nic)
        m.d.comb += [
            table.write.eq(self.write.valid),
            table.write_addr.eq(self.write.index),
            table.write_data.valid.eq(row.valid & exists),
            table.write_data.route.nic.eq(row.nic),
            table.write_data.route.qp.eq(row.qp),
        ]

        wqe = self.i.payload.wqe
        lookup = self.lookup
        needs_route = Signal()
        for_core = Signal()
        qp = Signal.like(lookup.qp, name="qp")
        m.d.comb += [
            needs_route.eq(
                (self.i.payload.status == Status.OK) & wqe.opcode.matches(*RDMA_OPCODES)
            ),
            for_core.eq(lookup.asked & ~lookup.answered & ~self.i.valid),
            qp.eq(Mux(self.i.valid, wqe.qp, lookup.qp)),
            table.read.eq((self.i.valid & needs_route | for_core) & (qp < self.row_count)),
            table.read_addr.eq(qp),
        ]
        m.d.sync += lookup.answered.eq(for_core)

        decoded = Signal.like(self.i.payload, name="decoded", reset_less=True)
        needed = Signal()
        looked_up = Signal()
        found = Signal()
        m.d.sync += [self.o.valid.eq(self.i.valid), looked_up.eq(table.read)]
        with m.If(self.i.valid):
            m.d.sync += [decoded.eq(self.i.payload), needed.eq(needs_route)]
        routed = self.o.payload
        m.d.comb += [
            found.eq(looked_up & table.read_data.valid),
            routed.context.eq(decoded.context),
            routed.index.eq(decoded.index),
            routed.wqe.eq(decoded.wqe),
            routed.status.eq(Mux(needed & ~found, Status.QP_UNMAPPED, decoded.status)),
            routed.route.eq(Mux(found, table.read_data.route, 0)),
            lookup.found.eq(found),
            lookup.route.eq(routed.route),
        ]
        return m
