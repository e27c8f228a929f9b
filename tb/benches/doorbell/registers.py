"""The register port."""

from msgengine.hw.abi.registers import DoorbellRegisters as Registers
from msgengine.hw.config import FULL
from msgengine.tb.benches.doorbell.rig import DOORBELL, Rig
from msgengine.tb.testkit import Run, case
from msgengine.tb.testkit.register_map import check_register_map


@case(DOORBELL, cycles=3_000)
async def register_map(run: Run) -> None:
    """Registers keep their fields. An access that makes no sense gets SLVERR, and does nothing."""
    await check_register_map(run, Rig(run, FULL, [], stall=0.3).registers, Registers, {})
