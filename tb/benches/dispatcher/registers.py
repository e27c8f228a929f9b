"""The register port."""

from msgengine.hw.abi.registers import DispatcherRegisters as Registers
from msgengine.hw.config import FULL
from msgengine.tb.benches.dispatcher.rig import DISPATCHER, Rig
from msgengine.tb.testkit import Run, case
from msgengine.tb.testkit.register_map import check_register_map


@case(DISPATCHER, cycles=3_000)
async def register_map(run: Run) -> None:
    """Registers keep their fields. An access that makes no sense gets SLVERR, and does nothing."""
    port = Rig(run, FULL, stall=0.3).registers
    await check_register_map(run, port, Registers, {"stream": FULL.streams})
