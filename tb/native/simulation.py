"""The `native` simulator."""

import gc
import os
import time
from collections.abc import Callable, Mapping
from ctypes import byref
from dataclasses import replace
from functools import partial
from typing import Self

from msgengine.hw.abi.format import NEVER
from msgengine.sw import processes
from msgengine.sw.device import Event, Simulation
from msgengine.sw.errors import RunError, UsageError
from msgengine.sw.topology import Topology
from msgengine.sw.waves import Waves
from msgengine.tb.models.axi_slave import Beat
from msgengine.tb.models.host import Host
from msgengine.tb.models.simulation import ModelledSimulation
from msgengine.tb.models.timeline import Timeline
from msgengine.tb.models.transport import Transport
from msgengine.tb.native.bridge import Kernel, KernelFault
from msgengine.tb.native.chip import NativeChip
from msgengine.tb.native.exchange import GemmPlan
from msgengine.tb.native.faults import NativeInjector
from msgengine.tb.native.memory import KernelDma
from msgengine.tb.native.pace import Pace
from msgengine.tb.native.recorder import Recorder
from msgengine.tb.simulators.liveness import Liveness
from msgengine.tb.simulators.options import Options
from msgengine.tb.simulators.pe_clock import PeClock
from msgengine.tb.simulators.rtl_device import Surroundings, end_of_advance
from msgengine.tb.simulators.tops import RESET_EDGES, Place, events_of

_PROGRESS_S = 0.1
_BUFFERS = 3  # input, output and scratch


class NativeSimulation(ModelledSimulation):
    """The RTL in the kernel, and the transport in Python. They take turns, a quantum at a time.

    No result depends on `threads` or on `quantum`, which is the most cycles of a turn. By default
    there is a thread for each core, used when there is enough work, and the turns are as long as
    the latencies allow. An error or Ctrl-C during a run ends the simulation.
    """

    name = "native"

    _chips: list[NativeChip]

    def __init__(
        self,
        topology: Topology,
        seed: int = 0,
        waves: Waves | None = None,
        *,
        threads: int | None = None,
        quantum: int | None = None,
    ) -> None:
        super().__init__(topology, seed)
        self._pace = Pace(topology, threads, quantum)
        self._recorder = Recorder(waves, topology) if waves else None
        self._kernel = kernel = Kernel(topology, self._pace.threads)
        self._cycle = 0  # the kernel has run all before it
        self._transport_cycle = 0  # the same for the transport, which may be ahead
        self._options = Options()
        self._gemms_left = [0] * topology.ranks
        self._event_ports: list[tuple[int, int, int, Place, int]] = []
        self._timeline, self._host, self._liveness = Timeline(), Host(), Liveness(topology)
        memories = [partial(KernelDma, kernel)] * topology.ranks
        self._transport = Transport(topology, memories, self._on_command)
        around = Surroundings(
            topology,
            self._timeline,
            self._transport,
            self._host,
            self._liveness,
            self._finish,
            PeClock(self._timeline, self._liveness),
        )
        self._around = around
        self._chip_of = {rank: NativeChip(rank, kernel, around) for rank in self._own_ranks()}
        self.devices = self._chips = list(self._chip_of.values())
        for chip in self._chips:
            for place, top in chip.tops.items():
                top.listen_to_events(partial(self._on_events, top.number, chip.rank, place))
        self._injector = NativeInjector(self, self._chips, around, kernel)
        self._set_options(self._options)  # The kernel needs the seed for a slow rank's stalls.
        self._power_on()

    @classmethod
    def with_waves(cls, topology: Topology, seed: int, waves: Waves) -> Self:
        return cls(topology, seed, waves)

    @classmethod
    def split(cls, topology: Topology, seed: int, over: processes.Processes) -> Simulation:
        from msgengine.tb.mpi.simulation import SplitSimulation

        return SplitSimulation(topology, seed, over)

    @classmethod
    def check_job_size(cls, topology: Topology, bytes_per_rank: int) -> None:
        host_bytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        job = processes.current()
        ranks = topology.ranks * job.on_this_host // job.count
        if _BUFFERS * ranks * bytes_per_rank > host_bytes:
            raise UsageError(
                f"input, output and scratch of {bytes_per_rank:,} bytes on each of "
                f"{ranks} ranks do not fit in this machine's {host_bytes:,} bytes of "
                "memory; use a smaller size or fewer ranks"
            )

    def _own_ranks(self) -> range:
        return range(self.topology.ranks)

    def _power_on(self) -> None:
        if self._recorder:
            self._recorder.follow(self._kernel, self._chips)
        self._kernel.call("power_on", RESET_EDGES)
        self._cycle = RESET_EDGES
        self._timeline.run_until(RESET_EDGES - 1)
        self._transport.run_until(RESET_EDGES - 1)

    @property
    def now(self) -> int:
        return self._cycle

    def settle(self) -> None:
        self._around.settle(self._chips)

    def advance(self, cycles: int) -> None:
        end = end_of_advance(self._cycle, cycles)
        self._run(lambda: self._cycle == end, end)

    def run_until(self, done: Callable[[], bool]) -> bool:
        return self._run(done)

    def start_gemms(self, plan: GemmPlan, on_end: Mapping[int, Callable[[int], None]]) -> None:
        """For `gemm.GemmRun`. Each of these ranks tells the host when each of its GEMMs ended."""
        if busy := [rank for rank in on_end if self._gemms_left[rank]]:
            raise UsageError(f"the PEs of rank {busy[0]} are busy; wait for their GEMMs first")
        delay = self.topology.cycles(self.topology.posted_write_ns)

        def tell(rank: int, cycle: int) -> None:
            self._gemms_left[rank] -= 1
            on_end[rank](cycle)

        def post(rank: int, cycle: int, _: Beat) -> None:
            self._timeline.at(cycle + delay, 0, tell, rank, cycle)

        for rank in on_end:
            channel = self._kernel.new_channel(partial(post, rank))
            self._kernel.call("start_gemm", rank, byref(plan), self._cycle, channel)
            self._gemms_left[rank] = plan.times
        self._kernel.report.next_cycle = 0

    def configure(self, *, stall: float = 0, sleep: bool = True, events: bool = False) -> None:
        """As on the cocotb simulators, but the same seed gives other stalls than it does there."""
        self._set_options(Options(stall, sleep, events))

    def record_events(self) -> None:
        self._set_options(replace(self._options, events=True))

    def take_events(self) -> list[Event]:
        samples, self._event_ports = sorted(self._event_ports), []
        return [
            event
            for cycle, _, rank, place, lanes in samples
            for event in events_of(cycle, rank, place, lanes)
        ]

    def close(self) -> None:
        self._kernel.close()
        recorder, self._recorder = self._recorder, None
        if recorder:
            recorder.close(self._cycle)

    def _set_options(self, options: Options) -> None:
        self._options = options
        seed = self.seed % (1 << 64)
        self._kernel.call("configure", seed, options.stall, options.sleep, options.events)
        self._kernel.report.next_cycle = 0

    def _on_events(self, number: int, rank: int, place: Place, cycle: int, beat: Beat) -> None:
        self._event_ports.append((cycle, number, rank, place, beat["data"]))

    def _on_command(self, cycle: int, rank: int, nic: int, command: int) -> None:
        self._liveness.note(cycle)
        self._kernel.send_word(cycle, self._chip_of[rank].links[nic], command)

    def _finish(self, cycles_left: Callable[[], int]) -> None:
        if not self._run(lambda: not cycles_left(), cycles_left=cycles_left):
            raise RunError("a register access or the opening of a QP was never answered")

    def _run(
        self,
        done: Callable[[], bool],
        end: int | None = None,
        cycles_left: Callable[[], int] = lambda: NEVER,
    ) -> bool:
        """Run until `done()`, and without an `end`, no longer than anything can happen.

        `done` can come true only at `end`, with a write to the host, or after `cycles_left()`.
        """
        self._kernel.require_open()
        liveness, transport = self._liveness, self._transport
        liveness.note(self._cycle)
        report_at = time.monotonic() + _PROGRESS_S
        collecting = gc.isenabled()
        gc.disable()  # packets form no cycles, and there are many in flight to scan
        try:
            while not done():
                if end is None and liveness.gives_up(self._cycle, transport):
                    return False
                self._turn(liveness.deadline if end is None else end, cycles_left())
                if self.on_progress and time.monotonic() >= report_at:
                    self.on_progress(self._cycle, self.traffic())
                    report_at = time.monotonic() + _PROGRESS_S
        except BaseException as error:  # the kernel and the transport may be out of step
            self.close()
            if isinstance(error, KernelFault):
                raise RunError(f"native stopped in cycle {error.cycle}: {error}") from None
            raise
        finally:
            if collecting:
                gc.enable()
        return True

    def _turn(self, limit: int, most_cycles: int) -> None:
        """Skip the cycles in which nothing happens, and run a quantum."""
        kernel, transport = self._kernel, self._transport
        limit = min(limit, (self._timeline.next_cycle or NEVER) + 1)
        first = max(self._cycle, min(kernel.next_cycle, transport.next_cycle or NEVER, limit))
        # Nothing that the kernel does from `first` on can reach the transport before `horizon`.
        horizon = min(first + min(self._pace.lookahead, most_cycles), limit)
        end = min(first + self._pace.quantum, horizon)
        self._run_transport(end)
        kernel.start(first, end, in_parallel=self._pace.in_parallel)
        if self._pace.in_parallel:
            self._run_transport(horizon)
        kernel.finish()
        if end == horizon:  # the run may end here, so the transport must know all
            kernel.tell_dma_ends()
        self._timeline.run_until(end - 1)
        self._liveness.note(kernel.report.progress)
        self._pace.learn(end - first, kernel.report)
        self._cycle = end
        if self._recorder:
            self._recorder.replay()

    def _run_transport(self, end: int) -> None:
        if end > self._transport_cycle:
            self._kernel.tell_dma_ends()
            self._transport.run_until(end - 1)
            self._transport_cycle = end
