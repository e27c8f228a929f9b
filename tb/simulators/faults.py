"""The faults that need the RTL, as far as its simulators have them in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial

from msgengine.hw.abi import posted
from msgengine.hw.abi.posted import Target
from msgengine.hw.abi.wqe import Opcode
from msgengine.hw.config import FULL
from msgengine.sw.device import Endpoint, Simulation
from msgengine.sw.faults import PORTS, Fault, Kind
from msgengine.tb.models.faults import Episode, Injector
from msgengine.tb.models.faults.episode import chosen
from msgengine.tb.models.faults.injector import Start
from msgengine.tb.simulators.rtl_device import RtlDevice, Surroundings
from msgengine.tb.simulators.tops import Place

_FLOOD = FULL.doorbell_entries + 1024  # the first few may come before their QP is open
_NOWHERE = posted.ADDRESS.pack(target=Target.DISPATCHER, kind=posted.Kind.COMPLETION)


class _OwedErrors:
    """Whose errors a port has yet to give. The port only counts them, and the oldest goes first."""

    def __init__(self, owe: Callable[[int], int]) -> None:
        self._owe = owe
        self._waiting: list[Episode] = []

    def add(self, episode: Episode) -> None:
        self._waiting.append(episode)
        self._owe(+1)
        episode.unseen.append(partial(self._has_struck, episode))
        episode.undo.callback(self._cancel, episode)

    def _has_struck(self, episode: Episode) -> bool:
        del self._waiting[: len(self._waiting) - self._owe(0)]
        return episode not in self._waiting

    def _cancel(self, episode: Episode) -> None:
        if not self._has_struck(episode):
            self._waiting.remove(episode)
            self._owe(-1)


class RtlInjector(Injector, ABC):
    def __init__(
        self, simulation: Simulation, chips: Sequence[RtlDevice], around: Surroundings
    ) -> None:
        super().__init__(simulation, chips, around.transport, around.timeline, around.host)
        self._chips = chips
        self._slowed: list[Episode] = []
        self._owed: dict[tuple[int, Place, str, bool], _OwedErrors] = {}

    @abstractmethod
    def _hold_back(self, rank: int, share: float) -> None:
        """Stall each channel of the rank's tops on at least this share of its chances."""

    @abstractmethod
    def _owe_errors(self, rank: int, place: Place, port: str, write: bool, change: int) -> int:
        """Change how many of a port's next bursts get SLVERR, and return that number."""

    def _start_of(self, fault: Fault) -> Start | None:
        if fault.kind is Kind.SLOW_RANK:
            return self._slow_down
        if fault.kind is Kind.FULL_QUEUE:
            return self._flood
        if fault.kind in PORTS and fault.port != "dma":
            return self._fail_bursts
        return super()._start_of(fault)

    def _slow_down(self, episode: Episode) -> None:
        def apply() -> None:
            shares = [each.fault.rate or 0 for each in self._slowed if each.rank == episode.rank]
            self._hold_back(episode.rank, max(shares, default=0))

        episode.strikes += 1
        self._slowed.append(episode)
        apply()
        episode.undo.callback(apply)
        episode.undo.callback(self._slowed.remove, episode)

    def _fail_bursts(self, episode: Episode) -> None:
        fault, topology = episode.fault, self._topology
        if fault.port == "dispatcher":
            port, block, units = "m_axi", Target.DISPATCHER, range(1)
        elif fault.port == "ring":
            port, block, units = "m_axi_ring", Target.NIC, chosen(fault.nic, topology.nics)
        else:
            port, block = f"m_axi_{fault.port}", Target.ENGINE
            units = chosen(fault.engine, topology.engines)
        for unit in units:
            write = fault.kind is Kind.WRITE_ERROR
            where = episode.rank, (block, unit), port, write
            fresh = _OwedErrors(partial(self._owe_errors, *where))
            self._owed.setdefault(where, fresh).add(episode)

    def _flood(self, episode: Episode) -> None:
        """Fill the doorbell stores with RECVs for a spare QP, and at the end flush that."""
        fault, transport = episode.fault, self._transport
        assert fault.until is not None
        # Nobody may take the run for hung while the end is still to come.
        transport.ports[0].at(self._timeline.now + fault.until - fault.at, lambda: None)
        for nic in chosen(fault.nic, self._topology.nics):
            qps = reversed(range(FULL.qps_per_nic))
            qp = next((n for n in qps if transport.nic(episode.rank, nic).is_free(n)), None)
            if qp is not None:
                episode.strikes += 1
                self._flood_qp(Endpoint(episode.rank, nic, qp), episode)

    def _flood_qp(self, end: Endpoint, episode: Episode) -> None:
        self._transport.connect(end, end, 0)
        episode.undo.callback(lambda: self._transport.nic(end.rank, end.nic).close(end.qp))
        where = {"target": Target.NIC, "unit": end.nic, "queue": end.qp}
        address = posted.ADDRESS.pack(kind=posted.Kind.REQUEST, **where)
        request = posted.REQUEST.pack(opcode=Opcode.RECV, reply_to=_NOWHERE)
        self._chips[end.rank].flood(
            (Target.NIC, end.nic), {"dest": address, "data": request}, _FLOOD
        )
