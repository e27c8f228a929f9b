"""The PEs of one chip, as the host and the doorbell units reach them."""

from collections.abc import Callable, Sequence
from functools import partial

from msgengine.hw.abi.posted import ADDRESS, Kind
from msgengine.hw.abi.status import Status
from msgengine.sw import pe
from msgengine.sw.errors import UsageError
from msgengine.tb.models.pe import Pe, Ports


class PeGrid:
    def __init__(self, ports: Ports) -> None:
        self.reports: dict[int, pe.Report] = {}
        """What the host has heard of each PE's latest program."""
        self._ports = ports
        self._unreported: dict[int, Pe] = {}

    @property
    def active(self) -> bool:
        return any(each.running for each in self._unreported.values())

    def start(self, number: int, program: Sequence[pe.Instruction]) -> None:
        if number not in range(pe.PES) or number in self._unreported:
            raise UsageError(f"PE {number} is running, or is not one of the chip's {pe.PES}")
        self.reports.pop(number, None)
        self._unreported[number] = Pe(number, program, self._ports, partial(self._hear, number))
        self._tell(self._unreported[number].start)

    def stop(self, number: int) -> None:
        if number in self._unreported:
            self._tell(self._unreported[number].stop)

    def reset(self, cause: Status) -> None:
        """The chip has been reset, so no completion will come."""
        for each in self._unreported.values():
            each.abandon(cause)

    def write(self, address: int, message: int) -> None:
        """A posted write. Only the completion of a PE's own request means anything."""
        found = self._unreported.get(ADDRESS["unit"].get(address))
        if found and ADDRESS["kind"].get(address) == Kind.COMPLETION:
            found.on_completion(message)

    def _tell(self, call: Callable[[], None]) -> None:
        self._ports.clock.after(self._ports.host_cycles, call)

    def _hear(self, number: int, report: pe.Report) -> None:
        del self._unreported[number]
        self.reports[number] = report
