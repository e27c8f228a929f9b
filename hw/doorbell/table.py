"""The state of every QP."""

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from msgengine.hw.config import Config
from msgengine.hw.doorbell.layouts import QP_BITS, entry_bits
from msgengine.hw.lib.cells import Sram


def state_layout(config: Config) -> data.StructLayout:
    """A queue is one linked list of entries, oldest first: a taken span, then a waiting span.

    `waiting.last` is the end of the whole list, even when nothing waits.
    """
    span = data.StructLayout({"any": 1, "first": entry_bits(config), "last": entry_bits(config)})
    queue = data.StructLayout({"taken": span, "waiting": span})
    return data.StructLayout(
        {"open": 1, "held": 1, "in_line": 1, "recv_wanted": 1, "send": queue, "recv": queue}
    )


class QpTable(wiring.Component):
    """A RAM that behaves like registers that reset to zero.

    From the cycle after `select`, `state` is that QP's current state, with every write up to and
    including this cycle's. A QP that does not exist reads as zero, which is closed and empty.
    """

    select: Signal
    select_qp: Signal
    state: data.View
    write: Signal
    write_qp: Signal
    write_state: data.View

    def __init__(self, config: Config) -> None:
        self._qps = config.qps_per_nic
        self._layout = state_layout(config)
        super().__init__(
            {
                "select": In(1),
                "select_qp": In(QP_BITS),
                "state": Out(self._layout),
                "write": In(1),
                "write_qp": In(QP_BITS),
                "write_state": In(self._layout),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.ram = ram = Sram(self._layout.size, self._qps)
        m.d.comb += [
            ram.read.eq(self.select),
            ram.read_addr.eq(self.select_qp),
            ram.write.eq(self.write & (self.write_qp < self._qps)),
            ram.write_addr.eq(self.write_qp),
            ram.write_data.eq(self.write_state),
        ]

        # One flip-flop a row stands in for clearing the RAM after reset.
        written = Signal(self._qps)
        m.d.sync += written.eq(written | ram.write << ram.write_addr)

        selected_qp = Signal(QP_BITS)
        row_written = Signal()
        overwritten = Signal()
        newer = Signal(self._layout.size, reset_less=True)
        writes_selected = Signal()
        m.d.comb += writes_selected.eq(self.write & (self.write_qp == selected_qp))
        with m.If(self.select):
            m.d.sync += [
                selected_qp.eq(self.select_qp),
                row_written.eq((self.select_qp < self._qps) & written.bit_select(ram.read_addr, 1)),
                overwritten.eq(self.write & (self.write_qp == self.select_qp)),
            ]
        with m.Elif(writes_selected):
            m.d.sync += overwritten.eq(1)
        with m.If(self.select | writes_selected):
            m.d.sync += newer.eq(self.write_state)

        earlier = Mux(overwritten, newer, Mux(row_written, ram.read_data, 0))
        m.d.comb += self.state.eq(Mux(writes_selected, Value.cast(self.write_state), earlier))
        return m
