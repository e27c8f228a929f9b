"""How long a quantum is, and whether threads share it."""

from msgengine.sw import processes
from msgengine.sw.checks import whole_number
from msgengine.sw.topology import MAX_RANKS, Topology
from msgengine.tb.build import settings
from msgengine.tb.native.exchange import Report

_MOST_CYCLES = 1024  # keeps Ctrl-C prompt
_EDGES_PER_DMA = 2  # what a NIC's request costs, in edges of a top
_EDGES_WORTH_WAKING = 64  # a thread takes about as long to wake
_MEMORY = 0.9  # what remains of a burst's weight after each quantum


class Pace:
    """With several threads a quantum is half the lookahead, and the transport runs the other half
    while the kernel's helpers work.
    """

    def __init__(self, topology: Topology, threads: int | None, quantum: int | None) -> None:
        cycles = topology.cycles
        self.lookahead = min(
            _MOST_CYCLES,
            cycles(topology.nic_pipeline_ns),
            cycles(topology.posted_write_ns),
            cycles(topology.ring_read_ns),
            # A NIC's request may come at any time within a cycle.
            max(1, cycles(min(topology.hbm_latency_ns, topology.sram_latency_ns)) - 1),
        )
        """The fewest cycles after which anything that a top or a NIC does has an effect."""
        self._adaptive = threads is None
        self._edges_per_cycle = 0.0
        cores = max(1, settings.cores() // processes.current().on_this_host)
        wanted = whole_number("threads", cores if threads is None else threads, 1)
        self.threads = min(wanted, topology.ranks + 1, MAX_RANKS)
        self._most = _MOST_CYCLES if quantum is None else whole_number("quantum", quantum, 1)
        self._choose(in_parallel=not self._adaptive and self.threads > 1)

    def learn(self, cycles: int, report: Report) -> None:
        """Work comes in bursts, so expect the next quantum to be as busy as any recent one."""
        if self._adaptive and self.threads > 1 and cycles:
            work = report.edges + _EDGES_PER_DMA * report.dma_end_count
            self._edges_per_cycle = max(work / cycles, _MEMORY * self._edges_per_cycle)
            expected = self._edges_per_cycle * self.lookahead / 2
            self._choose(in_parallel=expected > _EDGES_WORTH_WAKING)

    def _choose(self, *, in_parallel: bool) -> None:
        self.in_parallel = in_parallel
        self.quantum = min(self._most, max(1, self.lookahead // (1 + in_parallel)))
