"""A dispatcher: streams of work packets."""

from collections import Counter

from msgengine.hw.abi.format import LINE_BYTES, TIME_BITS, VERSION, Format
from msgengine.hw.abi.packet import (
    DESCRIPTOR,
    EPOCH_BITS,
    MAX_WATCHDOG_LOG2,
    RECORD,
    SEQUENCE_BITS,
    WORK_PACKET,
)
from msgengine.hw.abi.posted import ADDRESS, DONE, LAUNCH, SUBMIT, Kind, Target
from msgengine.hw.abi.registers import DispatcherRegisters, Register
from msgengine.hw.abi.status import Status
from msgengine.hw.config import FULL
from msgengine.tb.models.memory import in_memory
from msgengine.tb.reference.block import Ports
from msgengine.tb.reference.units import Fields

_ERROR_FIELDS = ("status", "engine", "context", "subgraph", "wqe_index")


class Dispatcher:
    """Takes posted writes as integers."""

    def __init__(self, engines: int, ports: Ports) -> None:
        self.counters = Counter[str]()
        self._streams = [_Stream(n, engines, ports, self.counters) for n in range(FULL.streams)]

    @property
    def active(self) -> bool:
        return any(stream.head != stream.tail for stream in self._streams)

    def write(self, address: int, message: int) -> None:
        kind, number = ADDRESS["kind"].get(address), ADDRESS["queue"].get(address)
        if kind == Kind.SUBMIT and number < FULL.streams:
            self._streams[number].submit(SUBMIT["tail"].get(message))
        elif kind == Kind.DONE and number < FULL.streams:
            self._streams[number].on_done(DONE.unpack(message))

    def write_register(self, register: Register, index: int, fields: Fields) -> None:
        stream = self._streams[index]
        if register is DispatcherRegisters.STREAM_RING:
            stream.ring = fields
        elif register is DispatcherRegisters.STREAM_RECORDS:
            stream.records = fields["value"]
        elif register is DispatcherRegisters.STREAM_START:
            stream.head = stream.tail = fields["sequence"]
            stream.epoch = fields["epoch"]


class _Stream:
    def __init__(self, number: int, engines: int, ports: Ports, counters: Counter[str]) -> None:
        self.ring = DispatcherRegisters.STREAM_RING.format.unpack(0)
        self.records = self.head = self.tail = self.epoch = 0
        self._number = number
        self._engines = engines
        self._ports = ports
        self._counters = counters
        self._start_cycle = 0
        self._running: dict[tuple[int, int], None] = {}  # an ordered set of engines and contexts
        self._error: Fields = {}
        self._flagged: list[Fields] = []

    def submit(self, tail: int) -> None:
        queued, offered = ((end - self.head) % (1 << SEQUENCE_BITS) for end in (self.tail, tail))
        if self.ring["enable"] and queued <= offered <= 1 << self.ring["slots_log2"]:
            idle, self.tail = self.head == self.tail, tail
            if idle:
                self._go_on()

    def on_done(self, done: Fields) -> None:
        if (done["engine"], done["context"]) in self._running:
            del self._running[done["engine"], done["context"]]
            if done["overflow"] or done["invalid"]:
                self._flagged.append(done)
            if done["status"] != Status.OK:
                self._fail({name: done[name] for name in _ERROR_FIELDS})
            if not self._running:
                self._retire()

    def _go_on(self) -> None:
        if self.head != self.tail:
            self._ports.order.sometime("packet", self._start_packet)

    def _start_packet(self) -> None:
        self._start_cycle, self._error, self._flagged = self._ports.order.now, {}, []
        word = self._read(self._slot(self.ring["addr"]))
        if word is None:
            self._fail({"status": Status.PACKET_FETCH_ERROR})
        elif _is_malformed(WORK_PACKET, word, "descriptor_addr"):
            self._fail({"status": Status.BAD_PACKET})
        elif (packet := WORK_PACKET.unpack(word))["epoch"] != self.epoch:
            self._error = {"status": Status.ABORTED}
        else:
            for subgraph in range(packet["subgraphs"]):
                if not self._error:
                    self._launch(subgraph, packet["descriptor_addr"] + subgraph * LINE_BYTES)
        if not self._running:
            self._retire()

    def _launch(self, subgraph: int, addr: int) -> None:
        word = self._read(addr)
        fields = DESCRIPTOR.unpack(word or 0)
        engine, context = fields["engine"], fields["context"]
        status = Status.PACKET_FETCH_ERROR if word is None else self._judge(word, engine, context)
        if status is not Status.OK:
            self._fail(
                {"status": status, "engine": engine, "context": context, "subgraph": subgraph}
            )
            return
        self._running[engine, context] = None
        self._counters["launches"] += 1
        reply_to = ADDRESS.pack(kind=Kind.DONE, target=Target.DISPATCHER, queue=self._number)
        launch = LAUNCH.pack(**fields, subgraph=subgraph, reply_to=reply_to)
        self._post_to_engine(Kind.LAUNCH, engine, context, launch)

    def _judge(self, descriptor: int, engine: int, context: int) -> Status:
        bad_watchdog = DESCRIPTOR["watchdog_log2"].get(descriptor) > MAX_WATCHDOG_LOG2
        if bad_watchdog or _is_malformed(DESCRIPTOR, descriptor, "wqe_addr"):
            return Status.BAD_DESCRIPTOR
        if engine >= self._engines:
            return Status.BAD_ENGINE
        if not self.ring["contexts"] >> context & 1 or (engine, context) in self._running:
            return Status.BAD_CONTEXT
        return Status.OK

    def _fail(self, error: Fields) -> None:
        if not self._error:
            self._error = error
            self.epoch = (self.epoch + 1) % (1 << EPOCH_BITS)
            for engine, context in self._running:
                self._post_to_engine(Kind.ABORT, engine, context, 0)

    def _retire(self) -> None:
        record = RECORD.pack(
            version=VERSION,
            epoch=self.epoch,
            sequence=self.head,
            start_cycle=self._start_cycle % (1 << TIME_BITS),
            end_cycle=self._ports.order.now % (1 << TIME_BITS),
            **self._error,
            **_flags(self._flagged),
        )
        if in_memory(addr := self._slot(self.records), LINE_BYTES):
            self._ports.memory.write(addr, record.to_bytes(LINE_BYTES, "little"))
        elif not self._error:
            record = RECORD["status"].put(record, Status.WRITE_ERROR)
        to_host = ADDRESS.pack(kind=Kind.RETIRED, target=Target.HOST, queue=self._number)
        self._ports.post(to_host, record)
        self._counters.update(packets=1, errors=bool(self._error))
        self.head = (self.head + 1) % (1 << SEQUENCE_BITS)
        self._go_on()

    def _post_to_engine(self, kind: Kind, engine: int, context: int, message: int) -> None:
        to = ADDRESS.pack(kind=kind, target=Target.ENGINE, unit=engine, queue=context)
        self._ports.post(to, message)

    def _slot(self, base: int) -> int:
        return (base // LINE_BYTES + self.head % (1 << self.ring["slots_log2"])) * LINE_BYTES

    def _read(self, addr: int) -> int | None:
        if not in_memory(addr, LINE_BYTES):
            return None
        return int.from_bytes(self._ports.memory.read(addr, LINE_BYTES), "little")


def _flags(flagged: list[Fields]) -> Fields:
    if not flagged:
        return {}
    lowest = min(flagged, key=lambda done: done["subgraph"])
    return {
        "flagged_subgraph": lowest["subgraph"],
        "flagged_wqe_index": lowest["flagged_wqe_index"],
        **{name: any(done[name] for done in flagged) for name in ("overflow", "invalid")},
    }


def _is_malformed(layout: Format, word: int, pointer: str) -> bool:
    misaligned = layout[pointer].get(word) % LINE_BYTES
    return bool(layout["version"].get(word) != VERSION or word & layout.reserved_mask or misaligned)
