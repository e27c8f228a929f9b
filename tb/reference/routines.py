"""The shipped firmware's routines, written again from their descriptions."""

from collections.abc import Callable

from msgengine.hw.abi.core import CORE_WORD_BYTES, Routine
from msgengine.hw.abi.format import LINE_BYTES
from msgengine.hw.abi.registers import CoreState, EngineRegisters
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import CALL_ARGUMENTS
from msgengine.sw.errors import UsageError
from msgengine.sw.firmware import shipped_firmware
from msgengine.tb.models.memory import Memory, in_memory
from msgengine.tb.reference import counts
from msgengine.tb.reference.units import Fields


def echo(memory: Memory, addr: int, *values: int) -> Status:
    data = b"".join(value.to_bytes(8, "little") for value in values)
    if addr % CORE_WORD_BYTES or not in_memory(addr, len(data)):
        return Status.BAD_ARGUMENT
    memory.write(addr, data)
    return Status.OK


_ROUTINES: dict[int, Callable[..., Status]] = {
    Routine.ECHO: echo,
    Routine.CHECK_COUNTS: counts.check_counts,
    Routine.PATCH_LANE: counts.patch_lane,
    Routine.JUDGE_COUNTS: counts.judge_counts,
}
"""Each takes the memory, then the CALL's arguments."""


class Core:
    """Knows the shipped firmware, and refuses any other. It has no clock, so no `cycle_limit`."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._state = CoreState.OFF

    @property
    def status(self) -> int:
        return EngineRegisters.CORE_STATUS.format.pack(state=self._state)

    def load(self, addr: int, lines: int) -> None:
        shipped = shipped_firmware().data
        fits = lines * LINE_BYTES == len(shipped) and in_memory(addr, len(shipped))
        if not fits or self._memory.read(addr, len(shipped)) != shipped:
            raise UsageError(
                "the reference runs no machine code, so it knows only the shipped firmware; "
                "use native, verilator or icarus for routines of your own"
            )
        self._state = CoreState.READY

    def call(self, wqe: Fields) -> Status:
        if self._state is CoreState.OFF:
            return Status.NO_FIRMWARE
        if wqe["routine"] not in _ROUTINES:
            return Status.UNKNOWN_ROUTINE
        arguments = (wqe[f"arg{n}"] for n in range(CALL_ARGUMENTS))
        return _ROUTINES[wqe["routine"]](self._memory, *arguments)
