"""Faults under cocotb: all but those that reset a chip."""

from collections.abc import Sequence

from msgengine.sw.device import Simulation
from msgengine.tb.simulators.chip import Chip
from msgengine.tb.simulators.faults import RtlInjector
from msgengine.tb.simulators.rtl_device import Surroundings
from msgengine.tb.simulators.tops import Place


class CocotbInjector(RtlInjector):
    def __init__(self, simulation: Simulation, chips: Sequence[Chip], around: Surroundings) -> None:
        super().__init__(simulation, chips, around)
        self._cocotb_chips = chips

    def _hold_back(self, rank: int, share: float) -> None:
        for instance in self._cocotb_chips[rank].instances.values():
            instance.hold_back(share, self._simulation.seed)

    def _owe_errors(self, rank: int, place: Place, port: str, write: bool, change: int) -> int:
        owed = self._cocotb_chips[rank].memory_ports[place, port].errors_owed
        owed[write] = max(0, owed[write] + change)
        return owed[write]
