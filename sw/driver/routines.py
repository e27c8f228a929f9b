"""What a routine that failed leaves behind."""

from collections.abc import Iterable, Sequence

from msgengine.hw.abi.core import CORE_IMAGE, CORE_KEPT, CORE_SRAM
from msgengine.hw.abi.posted import Target
from msgengine.hw.abi.registers import ContextState, EngineRegisters
from msgengine.hw.abi.status import Status
from msgengine.sw.device import Simulation
from msgengine.sw.driver.chip import Chip
from msgengine.sw.driver.records import Record
from msgengine.sw.errors import ToolError

_PAUSES_LOG2 = range(8, 34)
"""Together they outlast the longest `cycle_limit`, since an abort lets a CALL finish."""
_NEAR_BYTES = CORE_IMAGE.start - CORE_SRAM.start


def stop_launched_subgraphs(
    simulation: Simulation, chips: Iterable[Chip], placements: Sequence[tuple[int, int]]
) -> None:
    """No dispatcher knows of them, and a context that still ran one would drop its next launch."""
    for chip in chips:
        pauses = iter(_PAUSES_LOG2)
        while simulation.timed and (running := _running(chip, placements)):
            if (log2 := next(pauses, None)) is None:
                raise ToolError(f"rank {chip.rank}: what a routine launched ignores an abort")
            chip.abort(running)
            simulation.advance(1 << log2)


def _running(chip: Chip, placements: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    if chip.firmware_addr is None or not chip.device.health().alive:
        return []
    status = EngineRegisters.CONTEXT_STATUS

    def state(engine: int, context: int) -> int:
        word = chip.device.read_register(Target.ENGINE, engine, status.address(context))
        return status.format["state"].get(word)

    return [place for place in placements if state(*place) != ContextState.IDLE]


def explain_traps(chips: Sequence[Chip], records: Iterable[Record]) -> str:
    """Where the first routine that trapped did so, or nothing."""
    trapped = [record for record in records if record.status is Status.ROUTINE_TRAP]
    if not trapped:
        return ""
    first = min(trapped, key=lambda record: (record.submission, record.end_cycle))
    chip, status = chips[first.rank], EngineRegisters.CORE_STATUS
    if not chip.health.alive or chip.health.resets != chip.life:
        return ""
    word = chip.device.read_register(Target.ENGINE, first.engine, status.address())
    place = _place(status.format["trap_addr"].get(word))
    return f"The latest trap of rank {first.rank}'s core {first.engine} was {place}."


def _place(addr: int) -> str:
    if addr in CORE_IMAGE:
        return f"at the instruction at {addr:#x}, {addr - CORE_IMAGE.start:#x} into the image"
    if addr in CORE_KEPT:
        return f"a store to {addr:#x}, past all variables"
    if 0 < CORE_SRAM.start - addr <= _NEAR_BYTES:
        return f"an access to {addr:#x}, where the stack overflows"
    return f"an access or a jump to {addr:#x}"
