"""A message engine: its contexts and its router's table."""

from collections import Counter
from dataclasses import replace
from functools import partial

from msgengine.hw.abi.events import EVENT, Lane
from msgengine.hw.abi.posted import ADDRESS, COMPLETION, LAUNCH, Kind
from msgengine.hw.abi.registers import EngineRegisters, Register
from msgengine.hw.abi.status import Status
from msgengine.hw.config import FULL
from msgengine.sw.errors import UsageError
from msgengine.tb.reference.block import Ports
from msgengine.tb.reference.ring import RingWriter
from msgengine.tb.reference.routines import Core
from msgengine.tb.reference.subgraph import RunningSubgraph, Surroundings
from msgengine.tb.reference.units import Fields

_BLANK_EVENT = {field.name: 0 for field in EVENT.fields if field.name != "valid"}


class Engine:
    """Takes posted writes as integers. `running` has the subgraph of each busy context."""

    def __init__(self, number: int, ports: Ports) -> None:
        self.running: dict[int, RunningSubgraph] = {}
        self.counters = Counter[str]()
        self.events: list[tuple[int, Lane, Fields]] | None = None
        """With their cycles, once it is made a list."""
        self.core = Core(ports.memory)
        self._latest: dict[int, RunningSubgraph] = {}
        self._number = number
        self._ring = RingWriter(ports)
        self._ports = replace(ports, post=self._ring.post)
        self._routes: dict[int, Fields] = {}
        self._route_count = 0

    def write(self, address: int, message: int) -> None:
        kind, context = ADDRESS["kind"].get(address), ADDRESS["queue"].get(address)
        subgraph = self.running.get(context)
        if kind == Kind.LAUNCH and not subgraph and context < FULL.contexts:
            show = partial(self._show, context)
            engine = Surroundings(
                self._ports, self._route, self.counters, self._number, context, show, self.core
            )
            ended = partial(self.running.__delitem__, context)
            self.running[context] = RunningSubgraph(engine, LAUNCH.unpack(message), ended)
            self._latest[context] = self.running[context]
        elif kind == Kind.ABORT and subgraph:
            subgraph.interrupt(Status.ABORTED)
        elif kind == Kind.COMPLETION and subgraph:
            fields = COMPLETION.unpack(message)
            subgraph.on_completion(fields["tag"], Status(fields["status"]), fields["length"])

    def write_register(self, register: Register, index: int, fields: Fields) -> None:
        if register is EngineRegisters.ROUTE:
            self._routes[index] = fields
        elif register is EngineRegisters.ROUTE_COUNT:
            self._route_count = fields["value"]
        elif register is EngineRegisters.CLASSIC:
            self._ring.base = fields["addr"] if fields["enable"] else None
        elif register is EngineRegisters.FIRMWARE:
            self.core.load(**fields)
        elif register is EngineRegisters.SEQUENCER and fields["firmware"]:
            raise UsageError(
                "the reference has no sequencer in firmware; use native, verilator or icarus"
            )

    def read_context(self, register: Register, context: int) -> int:
        return self._latest[context].read_register(register) if context in self._latest else 0

    def _show(self, context: int, lane: Lane, **values: int) -> None:
        if self.events is not None:
            fields = _BLANK_EVENT | {"queue": context} | {k: int(v) for k, v in values.items()}
            self.events.append((self._ports.order.now, lane, fields))

    def _route(self, qp: int) -> Fields | None:
        row = self._routes.get(qp)
        if qp >= self._route_count or not row or not row["valid"]:
            return None
        return row if row["nic"] < FULL.nics and row["qp"] < FULL.qps_per_nic else None
