"""Waits for the FLUSHes of failed work, which nothing acknowledges.

A subgraph can end while its FLUSH still waits behind a full doorbell store. That FLUSH would close
the QP after the driver has opened it again. So the host posts a write of its own behind it, one
that the doorbell unit only counts, and watches the count.
"""

from collections.abc import Iterable

from msgengine.hw.abi.format import LINE_BYTES
from msgengine.hw.abi.posted import ADDRESS, Kind, Target
from msgengine.hw.abi.registers import DoorbellRegisters
from msgengine.sw.device import Simulation
from msgengine.sw.driver.chip import Chip
from msgengine.sw.errors import ToolError

_LONGEST_PAUSE_LOG2 = 33


def await_flushes(simulation: Simulation, chips: Iterable[Chip]) -> None:
    """Call it after `health.examine`. An untimed simulator has no queue that could hold one up."""
    if not simulation.timed:
        return
    units = {(chip, end.nic): 0 for chip in chips for end in chip.peers if chip.health.alive}
    counts = {unit: _dropped(*unit) for unit in units}
    for chip, nic in counts:
        marker = ADDRESS.pack(target=Target.NIC, unit=nic, kind=Kind.ABORT)
        chip.device.post(marker, bytes(LINE_BYTES))
    for (chip, nic), count in counts.items():
        pauses = (1 << log2 for log2 in range(_LONGEST_PAUSE_LOG2 + 1))
        while _dropped(chip, nic) == count and chip.device.health().resets == chip.life:
            if (pause := next(pauses, None)) is None:
                raise ToolError(f"NIC {nic} of rank {chip.rank} takes no more posted writes")
            simulation.advance(pause)


def _dropped(chip: Chip, nic: int) -> int:
    return chip.device.read_register(Target.NIC, nic, DoorbellRegisters.DROPPED.address())
