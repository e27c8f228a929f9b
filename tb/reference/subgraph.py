"""One subgraph, from its launch to its report."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from msgengine.hw.abi.events import Lane
from msgengine.hw.abi.format import LINE_BYTES
from msgengine.hw.abi.posted import ADDRESS, DONE, REQUEST, Kind, Target
from msgengine.hw.abi.registers import ContextState, EngineRegisters, Register, Stall
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import NMC_OPCODES, RDMA_OPCODES, SEMAPHORE_OPCODES, Opcode
from msgengine.hw.config import FULL
from msgengine.sw.wqe import legality
from msgengine.tb.models.memory import in_memory
from msgengine.tb.reference import routines, units
from msgengine.tb.reference.arithmetic import Outcome
from msgengine.tb.reference.block import Ports
from msgengine.tb.reference.units import Fields

_ONE_AT_A_TIME: dict[int, tuple[Opcode, ...]] = {
    opcode: unit for unit in (SEMAPHORE_OPCODES, (Opcode.CALL,)) for opcode in unit
}


@dataclass(frozen=True)
class Surroundings:
    """What a subgraph needs of its engine."""

    ports: Ports
    route: Callable[[int], Fields | None]
    """From a chip-wide QP number to its NIC and its number there."""
    counters: Counter[str]
    number: int
    context: int
    show: Callable[..., None]
    """Takes the lane and the fields of an event."""
    core: routines.Core


@dataclass(frozen=True)
class _Wqe:
    index: int
    word: int
    fields: Fields
    route: Fields | None

    @property
    def opcode(self) -> int:
        return self.fields["opcode"]


class RunningSubgraph:
    """Issues WQEs in order as the flow-control fields allow, and lets them end in any order."""

    def __init__(self, engine: Surroundings, launch: Fields, ended: Callable[[], None]) -> None:
        self._engine = engine
        self._memory, self._order = engine.ports.memory, engine.ports.order
        self._launch = launch
        self._ended = ended
        self._issued = 0
        self._next: _Wqe | None = None
        self._in_flight: dict[int, _Wqe] = {}
        self._status, self._culprit = Status.OK, 0
        self._flagged: dict[int, Outcome] = {}
        self._last_progress = self._order.now
        self._step_due = False
        self._stopped_with: list[_Wqe] = []
        self._reported = False
        engine.show(Lane.LAUNCH)
        self._step_later()

    @property
    def deadline(self) -> int | None:
        """When the watchdog may fire."""
        period_log2 = self._launch["watchdog_log2"]
        unwatched = any(wqe.fields.get("no_watchdog") for wqe in self._in_flight.values())
        if not period_log2 or unwatched or self._status is not Status.OK:
            return None
        return self._last_progress + (1 << period_log2)

    def read_register(self, register: Register) -> int:
        """Of its context's three. They keep what they showed when it stopped."""
        waiting = self._stopped_with or list(self._in_flight.values())
        if register is EngineRegisters.CONTEXT_BASE:
            return self._launch["wqe_addr"]
        if register is EngineRegisters.CONTEXT_PENDING:
            return sum(1 << wqe.index % FULL.window for wqe in waiting)
        following = self._next
        causes = [_stall(wqe, following) for wqe in waiting] if following else []
        stall = Stall.TAIL if waiting and self._issued == self._launch["wqes"] else Stall.NONE
        return register.format.pack(
            state=ContextState.IDLE if self._reported else ContextState.RUNNING,
            stall=min(filter(None, causes), default=stall),
            status=self._status,
            issued=self._issued,
        )

    def interrupt(self, status: Status) -> None:
        """An abort, or the watchdog."""
        self._stop(status, min(self._in_flight, default=self._issued))

    def on_completion(self, tag: int, status: Status, length: int) -> None:
        for wqe in self._in_flight.values():
            if wqe.index % FULL.window == tag and wqe.route:
                counter = "received_bytes" if wqe.opcode == Opcode.RECV else "sent_bytes"
                self._engine.counters[counter] += length
                self._complete(wqe, status)
                return

    def _step_later(self) -> None:
        if not self._step_due:
            self._step_due = True
            self._order.sometime("issue", self._step)

    def _step(self) -> None:
        self._step_due = False
        if self._status is not Status.OK or self._issued == self._launch["wqes"]:
            if not self._in_flight:
                self._report()
            return
        self._next = self._next or self._fetch()
        if self._next and self._may_issue(self._next):
            wqe, self._next = self._next, None
            self._issue(wqe)

    def _fetch(self) -> _Wqe | None:
        addr = self._launch["wqe_addr"] + self._issued * LINE_BYTES
        if not in_memory(addr, LINE_BYTES):
            self._stop(Status.FETCH_ERROR, self._issued)
            return None
        word = int.from_bytes(self._memory.read(addr, LINE_BYTES), "little")
        status, fields, route = legality.check(word, self._issued), legality.decode(word), None
        if status is Status.OK and fields["opcode"] in RDMA_OPCODES:
            route = self._engine.route(fields["qp"])
            status = Status.OK if route else Status.QP_UNMAPPED
        if status is not Status.OK:
            self._stop(status, self._issued)
            return None
        return _Wqe(self._issued, word, fields, route)

    def _may_issue(self, wqe: _Wqe) -> bool:
        return not any(_stall(earlier, wqe) for earlier in self._in_flight.values())

    def _issue(self, wqe: _Wqe) -> None:
        self._in_flight[wqe.index] = wqe
        self._issued += 1
        self._engine.counters["wqes"] += 1
        self._engine.show(Lane.ISSUE, opcode=wqe.opcode, index=wqe.index)
        self._last_progress = self._order.now
        self._step_later()
        if wqe.route:
            self._ring_doorbell(wqe, wqe.route)
        elif wqe.opcode in NMC_OPCODES:
            self._engine.counters["nmc_bytes"] += legality.extent(wqe.fields)
            self._order.sometime("nmc read", self._read_sources, wqe)
        elif wqe.opcode == Opcode.SET:
            self._order.sometime("set", self._set, wqe)
        elif wqe.opcode == Opcode.WAIT:
            self._watch(wqe)
        elif wqe.opcode == Opcode.CALL:
            self._order.sometime("call", self._call, wqe)
        else:
            self._complete(wqe)

    def _ring_doorbell(self, wqe: _Wqe, route: Fields) -> None:
        engine = self._engine
        reply_to = ADDRESS.pack(
            kind=Kind.COMPLETION, target=Target.ENGINE, unit=engine.number, queue=engine.context
        )
        request = wqe.word | REQUEST.pack(reply_to=reply_to, tag=wqe.index % FULL.window)
        self._post_to_nic(Kind.REQUEST, route, request)

    def _post_to_nic(self, kind: Kind, route: Fields, message: int) -> None:
        to = ADDRESS.pack(kind=kind, target=Target.NIC, unit=route["nic"], queue=route["qp"])
        self._engine.ports.post(to, message)

    def _read_sources(self, wqe: _Wqe) -> None:
        result = units.compute(self._memory, wqe.fields)
        self._order.sometime("nmc write", self._write_result, wqe, result)

    def _write_result(self, wqe: _Wqe, result: Outcome) -> None:
        self._memory.write(wqe.fields["dst"], result.data)
        if result.overflow or result.invalid:
            self._flagged[wqe.index] = result
        self._complete(wqe)

    def _set(self, wqe: _Wqe) -> None:
        units.apply_set(self._memory, wqe.fields)
        self._complete(wqe)

    def _call(self, wqe: _Wqe) -> None:
        self._complete(wqe, self._engine.core.call(wqe.fields))

    def _watch(self, wqe: _Wqe) -> None:
        self._order.when(
            lambda: self._status is not Status.OK or units.wait_is_over(self._memory, wqe.fields),
            lambda: self._poll(wqe),
        )

    def _poll(self, wqe: _Wqe) -> None:
        if self._status is not Status.OK:
            self._complete(wqe)
        elif units.wait_is_over(self._memory, wqe.fields):
            units.end_wait(self._memory, wqe.fields)
            self._complete(wqe)
        else:
            self._watch(wqe)

    def _complete(self, wqe: _Wqe, status: Status = Status.OK) -> None:
        if status is not Status.OK:
            self._stop(status, wqe.index, wqe)
        del self._in_flight[wqe.index]
        self._last_progress = self._order.now
        if wqe.opcode != Opcode.NOP:
            result = self._flagged.get(wqe.index)
            flags = {"overflow": result.overflow, "invalid": result.invalid} if result else {}
            self._engine.show(Lane.COMPLETION, status=status, index=wqe.index, **flags)
        self._step_later()

    def _stop(self, status: Status, culprit: int, ended: _Wqe | None = None) -> None:
        if self._status is not Status.OK:
            return
        self._status, self._culprit = status, culprit
        self._stopped_with = list(self._in_flight.values())
        for wqe in self._stopped_with:
            if wqe.route and wqe is not ended:
                self._post_to_nic(Kind.FLUSH, wqe.route, 0)
        self._step_later()

    def _report(self) -> None:
        engine = self._engine
        engine.counters.update(subgraphs=1, errors=self._status is not Status.OK)
        done = DONE.pack(
            status=self._status,
            engine=self._launch["engine"],
            context=engine.context,
            subgraph=self._launch["subgraph"],
            wqe_index=self._culprit,
            flagged_wqe_index=min(self._flagged, default=0),
            overflow=any(result.overflow for result in self._flagged.values()),
            invalid=any(result.invalid for result in self._flagged.values()),
        )
        engine.ports.post(self._launch["reply_to"], done)
        engine.show(Lane.DONE, status=self._status, index=self._culprit)
        self._reported = True
        self._ended()


def _stall(earlier: _Wqe, wqe: _Wqe) -> Stall:
    """Why `wqe` must wait, if it must, because `earlier` is not complete."""
    distance, opcode, fields = wqe.index - earlier.index, earlier.opcode, wqe.fields
    if opcode == Opcode.WAIT:
        return Stall.WAIT
    if earlier.fields["fence"]:
        return Stall.FENCE
    if distance == fields["wqe_sync"]:
        return Stall.WQE_SYNC
    if fields["rx_sync"] and opcode == Opcode.RECV:
        return Stall.RX_SYNC
    if fields["sync"]:
        return Stall.SYNC
    if distance == FULL.window:
        return Stall.WINDOW
    same_unit = opcode in _ONE_AT_A_TIME.get(wqe.opcode, ())
    return Stall.UNIT if same_unit else Stall.NONE
