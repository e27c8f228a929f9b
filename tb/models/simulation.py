"""The part of a `Simulation` that is the same wherever the models run."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from msgengine.sw import pe
from msgengine.sw.device import Simulation, Traffic
from msgengine.sw.faults import Fault
from msgengine.tb.models.device import ModelledDevice
from msgengine.tb.models.faults import Injector
from msgengine.tb.models.host import Host
from msgengine.tb.models.transport import Transport


class ModelledSimulation(Simulation):
    """A subclass makes the four models below, and says how time passes."""

    has_pes = True

    _chips: Sequence[ModelledDevice]
    _host: Host
    _transport: Transport
    _injector: Injector

    @abstractmethod
    def run_until(self, done: Callable[[], bool]) -> bool:
        """`done` may come true only with a write to the host. False if it no longer can."""

    def wait(self, packets: Mapping[tuple[int, int], int]) -> bool:
        return self.run_until(partial(self._host.has_retired, packets))

    def wait_for_pes(self, pes: Sequence[tuple[int, int]]) -> list[pe.Report | None]:
        chips = self._chips
        self.run_until(lambda: all(number in chips[rank].pes.reports for rank, number in pes))
        return [chips[rank].pes.reports.get(number) for rank, number in pes]

    def traffic(self) -> Traffic:
        transport = self._transport
        return Traffic(
            self._host.accesses_during_run, transport.payload_bytes, transport.cross_rack_bytes
        )

    def inject(self, fault: Fault) -> None:
        self._injector.inject(fault)

    def repair(self) -> None:
        self._injector.repair()

    def strikes(self) -> list[tuple[str, int]]:
        return self._injector.strikes()
