"""Faults on `native`, which has them all. They begin and end between two quanta."""

import ctypes
from collections.abc import Sequence

from msgengine.hw.abi.status import Status
from msgengine.sw.device import Simulation
from msgengine.sw.faults import Fault, Kind
from msgengine.tb.models.faults import Episode
from msgengine.tb.models.faults.injector import Start
from msgengine.tb.native.bridge import Kernel
from msgengine.tb.native.chip import NativeChip
from msgengine.tb.simulators.faults import RtlInjector
from msgengine.tb.simulators.rtl_device import Surroundings
from msgengine.tb.simulators.tops import RESET_EDGES, Place


class NativeInjector(RtlInjector):
    def __init__(
        self,
        simulation: Simulation,
        chips: Sequence[NativeChip],
        around: Surroundings,
        kernel: Kernel,
    ) -> None:
        super().__init__(simulation, chips, around)
        self._tops = [chip.tops for chip in chips]
        self._liveness = around.liveness
        self._kernel = kernel

    def _start_of(self, fault: Fault) -> Start | None:
        own = {Kind.RESET: self._reset, Kind.DEAD_RANK: self._kill_rank}
        return own.get(fault.kind) or super()._start_of(fault)

    def _hold_back(self, rank: int, share: float) -> None:
        self._kernel.call("hold_back", rank, share)

    def _owe_errors(self, rank: int, place: Place, port: str, write: bool, change: int) -> int:
        top, owed = self._tops[rank][place].number, ctypes.c_int()
        self._kernel.call("owe_errors", top, port.encode(), write, change, ctypes.byref(owed))
        return owed.value

    def _reset(self, episode: Episode) -> None:
        """Assert `rst` on all of the rank's tops from the next edge on. Memory keeps its bytes."""
        rank, cycle = episode.rank, int(self._timeline.now) + 1
        episode.strikes += 1
        self._kernel.call("reset_rank", rank, cycle, RESET_EDGES)
        self._kernel.report.next_cycle = 0
        self._transport.reset(rank)
        self._chips[rank].forget_accesses()
        is_death = episode.fault.kind is Kind.DEAD_RANK
        self._chips[rank].pes.reset(Status.RANK_DEAD if is_death else Status.CHIP_RESET)
        self._liveness.note(cycle)
        self._resets[rank] += 1
        self._update_health(rank)

    def _kill_rank(self, episode: Episode) -> None:
        """After the reset, its NICs stay dead and it takes no posted write."""
        self._reset(episode)
        self._drop_packets(episode)
