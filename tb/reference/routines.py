"""The shipped firmware's routines, written again from their descriptions."""

from collections.abc import Callable

from msgengine.hw.abi.core import CORE_WORD_BYTES, Routine
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import CALL_ARGUMENTS
from msgengine.tb.models.memory import Memory, in_memory
from msgengine.tb.reference.units import Fields


def echo(memory: Memory, addr: int, *values: int) -> Status:
    data = b"".join(value.to_bytes(8, "little") for value in values)
    if addr % CORE_WORD_BYTES or not in_memory(addr, len(data)):
        return Status.BAD_ARGUMENT
    memory.write(addr, data)
    return Status.OK


_ROUTINES: dict[int, Callable[..., Status]] = {Routine.ECHO: echo}
"""Each takes the memory, then the CALL's arguments."""


def call(memory: Memory, wqe: Fields) -> Status:
    """The reference has no clock, so it ignores `cycle_limit`."""
    if wqe["routine"] not in _ROUTINES:
        return Status.UNKNOWN_ROUTINE
    return _ROUTINES[wqe["routine"]](memory, *(wqe[f"arg{n}"] for n in range(CALL_ARGUMENTS)))
