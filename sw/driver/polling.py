"""How far apart the polls of a long WAIT may be."""

from collections.abc import Sequence

from msgengine.hw.abi.posted import Target
from msgengine.hw.abi.registers import EngineRegisters
from msgengine.sw.checks import whole_number
from msgengine.sw.device import Simulation
from msgengine.sw.driver.chip import Chip

TRIGGERED_POLL_LOG2 = 6
"""A release is then seen within 64 cycles, where it could take 4,096."""

_LIMIT = EngineRegisters.POLL_LIMIT


class Polling:
    """One limit for every engine: the chosen one, or else a low one while any trigger lives."""

    def __init__(self, simulation: Simulation, chips: Sequence[Chip]) -> None:
        self._simulation = simulation
        self._chips = chips
        self._chosen: int | None = None
        self._triggers = 0
        self._written = _LIMIT.reset

    def choose(self, log2: int | None) -> None:
        most = _LIMIT.format["value"].max
        self._chosen = None if log2 is None else whole_number("log2", log2, most=most)
        self._write()

    def count_trigger(self, change: int) -> None:
        self._triggers += change
        self._write()

    def _write(self) -> None:
        usual = TRIGGERED_POLL_LOG2 if self._triggers else _LIMIT.reset
        log2 = usual if self._chosen is None else self._chosen
        if log2 != self._written:
            for chip in self._chips:
                for engine in range(chip.topology.engines):
                    chip.write_register(Target.ENGINE, engine, _LIMIT, value=log2)
            self._written = log2
            self._simulation.settle()
