"""The posted-write ports and the event port that every top has."""

import logging
from collections.abc import Callable

from cocotbext.axi import AxiStreamBus, AxiStreamFrame, AxiStreamSink, AxiStreamSource

from msgengine.hw.abi.events import EVENT, Lane
from msgengine.hw.abi.format import NEVER
from msgengine.tb.testkit.channel import Channel
from msgengine.tb.testkit.monitors import ChannelMonitor
from msgengine.tb.testkit.run import Run
from msgengine.tb.testkit.stalls import dismiss_at_reset, stall_axi

OnWrite = Callable[[int, int], None]
"""Called with a posted write's address and message, in the cycle of its handshake."""


class PostedPorts:
    """cocotbext-axi's source on `s_axis` and its sink on `m_axis`, with protocol monitors."""

    def __init__(self, run: Run, *, on_in: OnWrite, on_out: OnWrite, stall: float = 0) -> None:
        dut = run.dut
        for port in ("s_axis", "m_axis"):
            logging.getLogger(f"cocotb.{dut._name}.{port}").setLevel(logging.WARNING)
        self.source = AxiStreamSource(
            AxiStreamBus.from_prefix(dut, "s_axis"), dut.clk, byte_lanes=1
        )
        self.sink = AxiStreamSink(AxiStreamBus.from_prefix(dut, "m_axis"), dut.clk, byte_lanes=1)
        self._sent = 0
        self._inbound = ChannelMonitor(run, "s_axis", _reader(on_in))
        ChannelMonitor(run, "m_axis", _reader(on_out))
        for end in self.source, self.sink:
            dismiss_at_reset(run, end)
            if stall:
                stall_axi(run, end, stall)

    @property
    def waiting(self) -> int:
        """Writes that the top has not taken yet."""
        return self._sent - self._inbound.transfers

    def send(self, address: int, message: int = 0) -> None:
        self._sent += 1
        self.source.send_nowait(AxiStreamFrame([message], tdest=address))


def _reader(on_write: OnWrite) -> Callable[[Channel], None]:
    return lambda channel: on_write(channel.read("dest"), channel.read("data"))


def record_events(run: Run) -> dict[Lane, list[int]]:
    """Lists that grow by each lane's events. An X on the port fails the case."""
    events: dict[Lane, list[int]] = {lane: [] for lane in Lane}

    def step() -> None:
        if lanes := int(run.dut.events.value):
            for lane, words in events.items():
                word = lanes >> lane * EVENT.bits & (1 << EVENT.bits) - 1
                words += [word] * EVENT["valid"].get(word)

    run.each_cycle(step)
    return events


async def check_idle_outputs(run: Run, *may_be_unknown: str) -> None:
    """Just after reset, no output is unknown, and the top is asleep and ready."""
    await run.cycles(2)
    outputs = {name: str(run.dut[name].value) for name, way in run.ports.items() if way == "output"}
    assert {name for name, bits in outputs.items() if bits.strip("01")} <= set(may_be_unknown)
    assert (outputs["busy"], outputs["s_axis_tready"]) == ("0", "1")
    assert int(outputs["wake_at"], 2) == NEVER
