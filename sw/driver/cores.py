"""Starts the engines' cores."""

from collections.abc import Sequence

from msgengine.hw.abi.format import LINE_BYTES
from msgengine.hw.abi.posted import Target
from msgengine.hw.abi.registers import CoreState, EngineRegisters
from msgengine.hw.abi.wqe import HEADER, Opcode
from msgengine.sw.device import Simulation
from msgengine.sw.driver.chip import Chip
from msgengine.sw.errors import RunError
from msgengine.sw.firmware.image import Firmware

_POLL_CYCLES = 256


def has_call(wqes: bytes) -> bool:
    return Opcode.CALL in wqes[HEADER["opcode"].lsb // 8 :: LINE_BYTES]


def start_cores(simulation: Simulation, chips: Sequence[Chip], firmware: Firmware) -> None:
    """Returns when all are asleep, so that no work's time includes a start."""
    engines, size = range(simulation.topology.engines), len(firmware.data)
    for chip in chips:
        old, addr = chip.firmware_addr, chip.hbm.allocate(size)
        chip.device.write_memory(addr, firmware.data)
        for engine in engines:
            image = {"addr": addr, "lines": size // LINE_BYTES}
            chip.write_register(Target.ENGINE, engine, EngineRegisters.FIRMWARE, **image)
        chip.firmware_addr = addr
        if old is not None:
            chip.hbm.free(old)
    simulation.settle()
    simulation.advance(_POLL_CYCLES)
    for chip in chips:
        for engine in engines:
            _await_start(simulation, chip, engine)


def restart_failed_cores(chip: Chip) -> None:
    """A core stays down if memory has once refused it the image."""
    for engine in range(chip.topology.engines):
        if _state(chip, engine) == CoreState.FAILED:
            chip.write_setting_again(Target.ENGINE, engine, EngineRegisters.FIRMWARE)


def _await_start(simulation: Simulation, chip: Chip, engine: int) -> None:
    """A chip that is reset meanwhile gets the image again with its other settings."""
    while (state := _state(chip, engine)) != CoreState.READY:
        if state == CoreState.FAILED:
            raise RunError(
                f"rank {chip.rank}, engine {engine}: the firmware does not start; "
                "compile it again, or load another"
            )
        if state == CoreState.OFF and chip.device.health().resets != chip.life:
            return
        simulation.advance(_POLL_CYCLES)


def _state(chip: Chip, engine: int) -> int:
    register = EngineRegisters.CORE_STATUS
    word = chip.device.read_register(Target.ENGINE, engine, register.address())
    return register.format["state"].get(word)
