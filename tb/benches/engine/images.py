"""Changing the firmware of a core that already runs."""

from msgengine.hw.abi.format import LINE_BYTES
from msgengine.hw.abi.registers import CoreState
from msgengine.hw.abi.registers import EngineRegisters as Registers
from msgengine.hw.abi.status import Status
from msgengine.hw.config import SMALL
from msgengine.sw.firmware import shipped_firmware
from msgengine.tb.benches.engine.core_rig import CoreRig, Own
from msgengine.tb.benches.engine.rig import DATA, SMALL_ENGINE
from msgengine.tb.testkit import Run, case


@case(SMALL_ENGINE, cycles=20_000, skip_icarus="the core starts four times")
async def image_replaced(run: Run) -> None:
    """A sleeping core takes a new image at once. One in a CALL ends that with the old image."""
    rig = await CoreRig(run, SMALL).boot()
    shipped = shipped_firmware().data
    assert await rig.load(shipped) is CoreState.READY
    assert await rig.call(Own.RETURN) is Status.UNKNOWN_ROUTINE

    await rig.boot()
    running = rig.start_call(Own.SPIN, 200)
    while (await rig.registers.read(Registers.CORE_STATUS))["state"] != CoreState.CALLED:
        pass
    waiting = rig.start_call(Own.RETURN, context=1)
    rig.memory.write(DATA, shipped)
    await rig.registers.write(Registers.FIRMWARE, addr=DATA, lines=len(shipped) // LINE_BYTES)
    assert not running.done
    assert await rig.finish(running) == (Status.OK, 0)
    assert await rig.finish(waiting) == (Status.UNKNOWN_ROUTINE, 1)
