"""What the core's bus and supervisor refuse, each beside the same thing done right."""

import struct

from msgengine.hw.abi.core import CORE_IMAGE, CORE_REGISTERS, CORE_SRAM, IMAGE, CoreRegister
from msgengine.hw.abi.format import LINE_BYTES
from msgengine.hw.abi.registers import CoreState
from msgengine.hw.abi.registers import EngineRegisters as Registers
from msgengine.hw.abi.status import Status
from msgengine.hw.config import SMALL
from msgengine.sw.firmware import shipped_firmware
from msgengine.tb.benches.engine.core_rig import CoreRig, Own
from msgengine.tb.benches.engine.rig import SMALL_ENGINE
from msgengine.tb.testkit import Run, case

_SLEEP = 0x80002003  # lw x0, SLEEP(x0)
_JUMP_BACK = 0xFFDFF06F
_RETURN = 0x00008067


def _store_then_sleep(register: CoreRegister, bytes_log2: int) -> bytes:
    """An image that starts with `sb`, `sh` or `sw` of x0 to a register."""
    offset = CORE_REGISTERS.start % 0x1000 + 4 * register
    store = offset >> 5 << 25 | bytes_log2 << 12 | offset % 32 << 7 | 0x23
    header = shipped_firmware().data[: IMAGE.bits // 8]
    return (header + struct.pack("<3I", store, _SLEEP, _JUMP_BACK)).ljust(LINE_BYTES, b"\0")


@case(SMALL_ENGINE, cycles=2_000)
async def core_takes_whole_words(run: Run) -> None:
    """A store of less than a word to a register is a fault, at that register's address."""
    rig, register = CoreRig(run, SMALL), CoreRegister.LOCAL
    for bytes_log2 in 0, 1:
        assert await rig.load(_store_then_sleep(register, bytes_log2)) is CoreState.FAILED
        status = await rig.registers.read(Registers.CORE_STATUS)
        assert status["trap_addr"] == CORE_REGISTERS.start + 4 * register
    assert await rig.load(_store_then_sleep(register, 2)) is CoreState.READY


@case(SMALL_ENGINE, cycles=1_000)
async def core_needs_a_signature(run: Run) -> None:
    """An empty image is refused without being started, even over one that had a signature."""
    rig = CoreRig(run, SMALL)
    assert await rig.load(_store_then_sleep(CoreRegister.LOCAL, 2)) is CoreState.READY
    start = run.cycle
    assert await rig.load(b"") is CoreState.FAILED
    assert run.cycle - start < 100


@case(SMALL_ENGINE, cycles=12_000, skip_icarus="the core starts three times")
async def core_runs_only_its_image(run: Run) -> None:
    """A legal instruction that a routine has stored above or below the image is not run."""
    rig = await CoreRig(run, SMALL).boot()
    for addr in CORE_IMAGE.stop - 4, CORE_SRAM.start:
        assert await rig.call(Own.POKE, addr, _RETURN, 1) is Status.OK
        assert await rig.call(Own.JUMP, addr) is Status.ROUTINE_TRAP
        assert (await rig.registers.read(Registers.CORE_STATUS))["trap_addr"] == addr
    await rig.settle()
