"""A pipelined AXI4 memory for block benches."""

from collections.abc import Callable

from msgengine.tb.models.axi_slave import AxiSlave, Beat
from msgengine.tb.models.memory import Memory
from msgengine.tb.models.timeline import Timeline
from msgengine.tb.testkit import Run, Sink, Source


class AxiMemory(AxiSlave):
    """Serves the flat AXI4 port `prefix`, of any width, from `memory` until the case ends.

        port = AxiMemory(run, "m_axi_a", memory, latency=600, stall=0.3)

    `latency` is in cycles, at least 1, or a function from address to cycles. `stall` is the share
    of cycles on which each channel holds back. `channels` has the `Sink` or `Source` of each of
    "ar", "r", "aw", "w" and "b" that the port has. `AxiSlave` gives the behaviour and the checks.
    """

    def __init__(
        self,
        run: Run,
        prefix: str,
        memory: Memory,
        *,
        latency: int | Callable[[int], int] = 1,
        stall: float = 0,
    ) -> None:
        def present(*names: str) -> list[str]:
            return [name for name in names if f"{prefix}_{name}valid" in run.ports]

        def respond(name: str, beat: Beat) -> None:
            sources[name].send(**beat)

        if not present("r", "w"):
            raise ValueError(f"the design has no AXI port called {prefix}")
        timeline = Timeline()
        data_bytes = len(run.dut[f"{prefix}_{present('r', 'w')[0]}data"]) // 8
        delay = latency if callable(latency) else lambda _: latency
        super().__init__(prefix, data_bytes, memory, timeline, delay, respond)

        # At each edge, in this order: take requests, find what the next edge may take, offer it.
        takers = {"ar": self.take_ar, "aw": self.take_aw, "w": self.take_w}
        sinks = {
            name: Sink(run, f"{prefix}_{name}", stall=stall, on_beat=takers[name])
            for name in present(*takers)
        }
        timeline.run_until(run.cycle + 1)
        run.each_cycle(lambda: timeline.run_until(run.cycle + 1))
        sources = {name: Source(run, f"{prefix}_{name}", stall=stall) for name in present("r", "b")}
        self.channels: dict[str, Sink | Source] = {**sinks, **sources}
