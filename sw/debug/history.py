"""What happened to each WQE and when, from the tops' event ports."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from msgengine.hw.abi.events import Lane
from msgengine.hw.abi.posted import Target
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import Opcode
from msgengine.hw.config import FULL
from msgengine.sw.debug.work import CONSUMES_A_RECV, Qp, Subgraph, Wqe, read_peers, read_subgraphs
from msgengine.sw.device import Endpoint, Event
from msgengine.sw.driver import Driver, Record
from msgengine.sw.driver.work import Image

# Waves show a thing from one edge, and the next samples it. An engine also registers its events.
_EVENT_DELAY = {Target.ENGINE: 2, Target.NIC: 1}


class Span(NamedTuple):
    first: int
    last: int


@dataclass
class History:
    """`wqes` are those that issued, in that order. Unless `timed`, cycles only number events."""

    timed: bool
    peers: dict[Qp, Qp]
    records: list[Record]
    wqes: list[Wqe] = field(default_factory=list)
    subgraphs: dict[Subgraph, Span] = field(default_factory=dict)
    """From launch to done."""
    transfers: dict[Wqe, tuple[int, Span]] = field(default_factory=dict)
    """The NIC, and from when the transport last took the request until it completed it."""
    partners: dict[Wqe, Wqe] = field(default_factory=dict)
    """Each delivered message's RECV, and that RECV's message."""


class Recorder:
    """Make it before work is submitted, and ask for the history when all has been waited for."""

    def __init__(self, driver: Driver) -> None:
        self._simulation = driver.simulation
        self._simulation.record_events()
        self._chips = [driver.chip(rank) for rank in range(self._simulation.topology.ranks)]
        self._records: list[Record] = []
        self._loaded = defaultdict[tuple[int, int, int], list[Subgraph]](list)
        self._running: dict[tuple[int, int, int], Subgraph] = {}
        self._requests: dict[tuple[Endpoint | None, int], Wqe] = {}
        self._taken: dict[Wqe, int] = {}
        for chip in self._chips:
            chip.on_retired = self._note

    def _note(self, record: Record, image: Image) -> None:
        self._records.append(record)
        for each in read_subgraphs(record, image):
            self._loaded[each.rank, each.engine, each.context].append(each)

    def history(self) -> History:
        history = History(self._simulation.timed, read_peers(self._chips), self._records)
        for number, event in enumerate(self._simulation.take_events()):
            if event.block in _EVENT_DELAY:
                cycle = event.cycle - _EVENT_DELAY[event.block] if history.timed else number
                replay = self._engine_event if event.block == Target.ENGINE else self._nic_event
                replay(history, event, cycle)
        _pair_messages(history)
        return history

    def _engine_event(self, history: History, event: Event, cycle: int) -> None:
        place = event.rank, event.unit, event.fields["queue"]
        if event.lane == Lane.LAUNCH:
            self._launch(place, event.cycle)
        if (subgraph := self._running.get(place)) is None:
            return
        history.subgraphs[subgraph] = Span(history.subgraphs.get(subgraph, [cycle])[0], cycle)
        index = event.fields["index"]
        if event.lane not in (Lane.ISSUE, Lane.COMPLETION) or index >= len(subgraph.wqes):
            return
        wqe = subgraph.wqes[index]
        if event.lane == Lane.ISSUE:
            wqe.issued = cycle
            history.wqes.append(wqe)
            if wqe.qp:
                end = self._chips[wqe.rank].endpoints.get(wqe.qp.number)
                self._requests[end, index % FULL.window] = wqe
        if event.lane == Lane.COMPLETION or wqe.opcode == Opcode.NOP:
            wqe.completed, wqe.status = cycle, Status(event.fields["status"])

    def _launch(self, place: tuple[int, int, int], cycle: int) -> None:
        """A packet that was aborted before its turn launched nothing, so skip to the latest."""
        self._running.pop(place, None)
        waiting = self._loaded[place]
        while waiting and waiting[0].record.start_cycle <= cycle:
            self._running[place] = waiting.pop(0)

    def _nic_event(self, history: History, event: Event, cycle: int) -> None:
        end = Endpoint(event.rank, event.unit, event.fields["queue"])
        wqe = self._requests.get((end, event.fields["index"]))
        if wqe and event.lane == Lane.ISSUE:
            self._taken[wqe] = cycle
        elif wqe and event.lane == Lane.COMPLETION and wqe in self._taken:
            history.transfers[wqe] = event.unit, Span(self._taken.pop(wqe), cycle)


def _pair_messages(history: History) -> None:
    sends, recvs = (defaultdict[Qp, list[Wqe]](list) for _ in range(2))
    for wqe in history.wqes:
        if wqe.qp and wqe.status is Status.OK and wqe.opcode in (*CONSUMES_A_RECV, Opcode.RECV):
            (recvs if wqe.opcode == Opcode.RECV else sends)[wqe.qp].append(wqe)
    for qp, peer in history.peers.items():
        for send, recv in zip(sends[qp], recvs[peer], strict=False):
            history.partners[send], history.partners[recv] = recv, send
