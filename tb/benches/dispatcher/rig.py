"""The host and memory around a dispatcher, and the checks that hold in every case."""

import logging
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from cocotbext.axi import AxiBus, AxiRam

from msgengine.hw.abi.events import EVENT, Lane
from msgengine.hw.abi.format import LINE_BYTES, NEVER, VERSION
from msgengine.hw.abi.memory import ADDRESS_BITS
from msgengine.hw.abi.packet import DESCRIPTOR, RECORD, WORK_PACKET
from msgengine.hw.abi.posted import ADDRESS, SUBMIT, Kind, Target
from msgengine.hw.abi.registers import DispatcherRegisters as Registers
from msgengine.hw.abi.status import Status
from msgengine.hw.config import SMALL, Config
from msgengine.tb.benches.dispatcher.engines import Engines, check_subgraphs, to_stream
from msgengine.tb.benches.dispatcher.packets import BLAME, Packet
from msgengine.tb.build import block
from msgengine.tb.designs import DESIGNS
from msgengine.tb.models.memory import Memory
from msgengine.tb.simulators.axi_memory import AxiMemory
from msgengine.tb.testkit import AxiMonitor, Run, stall_axi
from msgengine.tb.testkit.register_port import RegisterPort
from msgengine.tb.testkit.top_clock import TopClock
from msgengine.tb.testkit.top_ports import PostedPorts, record_events
from msgengine.tb.testkit.twins import watch_twins

DISPATCHER = DESIGNS["dispatcher"]
SMALL_DISPATCHER = block("dispatcher_twins", "msgengine.tb.benches.dispatcher.twins:twins", SMALL)

SEQUENCES, EPOCHS = 1 << 32, 1 << 16
_START = NEVER - 150
"""Time, packet numbers and epochs all start just short of wrapping, and rings straddle 2^32."""


@dataclass
class Stream:
    """The host's view."""

    contexts: list[int]
    slots: int
    ring: int
    records: int
    tail: int = SEQUENCES - 3
    epoch: int = EPOCHS - 2
    queued: deque[Packet] = field(default_factory=deque)
    previous_end: int = 0

    def offset(self, sequence: int) -> int:
        return sequence % self.slots * LINE_BYTES


class Rig:
    """Memory has a fixed `latency`; with None it is cocotbext-axi's RAM."""

    def __init__(
        self, run: Run, config: Config, *, stall: float = 0, latency: int | None = 1
    ) -> None:
        self.run, self.config = run, config
        self.streams: dict[int, Stream] = {}
        self.retired: list[Packet] = []
        self.submit_cycles: list[int] = []
        self.dropped = self._skipped = 0
        self._next_descriptor, self._serial = 0x20_0000, 0
        self._events = record_events(run)
        self.memory: Any = Memory()
        if latency is None:
            logging.getLogger(f"cocotb.{run.dut._name}.m_axi").setLevel(logging.WARNING)
            bus = AxiBus.from_prefix(run.dut, "m_axi")
            self.memory = AxiRam(bus, run.dut.clk, size=1 << ADDRESS_BITS)
            stall_axi(run, self.memory, stall)
        else:
            self.port = AxiMemory(run, "m_axi", self.memory, latency=latency, stall=stall)
        AxiMonitor(run, "m_axi")
        run.dut.engine_count.value = config.engines
        self.clock = TopClock(run, _START)
        self._time_at_zero = _START - run.cycle - 1
        self.registers = RegisterPort(run, stall=stall)
        self.posted = PostedPorts(run, on_in=self._on_in, on_out=self._on_out, stall=stall)
        self.engines = Engines(run, self.posted.send)
        watch_twins(run)

    async def open(self, number: int, contexts: list[int], slots_log2: int = 2) -> Stream:
        ring = (number + 1 << 32) - LINE_BYTES
        stream = self.streams[number] = Stream(contexts, 1 << slots_log2, ring, ring + (64 << 30))
        mask = sum(1 << context for context in contexts)
        write = self.registers.write
        await write(Registers.STREAM_RECORDS, number, value=stream.records | 0x15)
        await write(Registers.STREAM_START, number, sequence=stream.tail, epoch=stream.epoch)
        await write(
            Registers.STREAM_RING,
            number,
            addr=ring | 0x2A,
            slots_log2=slots_log2,
            contexts=mask,
            enable=1,
        )
        return stream

    def submit(self, number: int, *packets: Packet) -> None:
        """Write the packets into the ring, and post one SUBMIT."""
        stream = self.streams[number]
        for packet in packets:
            packet.stream, packet.sequence = number, stream.tail
            epoch = (stream.epoch - (packet.refusal == Status.ABORTED)) % EPOCHS
            word = WORK_PACKET.pack(
                version=VERSION,
                epoch=epoch,
                subgraphs=len(packet.subgraphs),
                descriptor_addr=self._write_descriptors(packet),
            )
            self._write(stream.ring + stream.offset(stream.tail), word ^ packet.flipped)
            stream.tail = (stream.tail + 1) % SEQUENCES
            stream.epoch = packet.epoch_after = (stream.epoch + packet.advances_epoch) % EPOCHS
            stream.queued.append(packet)
            self.engines.expect(packet)
        self.posted.send(to_stream(Kind.SUBMIT, number), SUBMIT.pack(tail=stream.tail))

    async def run_packet(self, number: int, packet: Packet) -> dict[str, int]:
        self.submit(number, packet)
        await self.run.until(lambda: packet.record)
        return packet.record

    def send_nonsense(self, address: int, message: int) -> None:
        self.dropped += 1
        self.posted.send(address, message)

    async def skip(self, cycles: int) -> int:
        """Once in a case, let a long time pass. Returns the cycles that had no edge."""
        await self.clock.skip(cycles)
        self._skipped = (self.clock.now - self.run.cycle - 1 - self._time_at_zero) & NEVER
        return self._skipped

    def cycle_of(self, stamp: int) -> int:
        """The clock edge at which `now` had this value."""
        time = (stamp - self._time_at_zero) & NEVER
        return time - self._skipped if time > self._skipped else time

    async def finish(self) -> None:
        """Wait for every packet, then check events and registers against what was seen."""
        await self.run.until(lambda: not any(stream.queued for stream in self.streams.values()))
        await self.run.until(lambda: not self.posted.waiting)
        await self.run.cycles(4)
        assert not self.run.dut.active.value and not self.run.dut.busy.value
        self._check_events()
        for register, value in {
            Registers.PACKETS: len(self.retired),
            Registers.ERRORS: sum(bool(packet.record["status"]) for packet in self.retired),
            Registers.LAUNCHES: len(self.engines.launches),
            Registers.DROPPED: self.dropped,
        }.items():
            assert await self.registers.value(register) == value, register.name
        for number, stream in self.streams.items():
            idle = {"head": stream.tail, "epoch": stream.epoch, "running": 0, "active": 0}
            assert await self.registers.read(Registers.STREAM_STATUS, number) == idle

    def _write(self, addr: int, word: int) -> None:
        self.memory.write(addr, word.to_bytes(LINE_BYTES, "little"))

    def _write_descriptors(self, packet: Packet) -> int:
        rng, addr = self.run.random, packet.descriptor_addr
        if addr is None:
            addr = self._next_descriptor + rng.randrange(8) * LINE_BYTES
            self._next_descriptor = addr + len(packet.subgraphs) * LINE_BYTES
        for position, each in enumerate(packet.subgraphs):
            self._serial += 1  # makes every descriptor unique
            fields = {
                "wqes": rng.getrandbits(24),
                "watchdog_log2": rng.choice([0, 1, 20, 47]),
                "wqe_addr": (rng.getrandbits(14) << 20 | self._serial) * LINE_BYTES,
            }
            each.word = DESCRIPTOR.pack(
                version=VERSION, engine=each.engine, context=each.context, **fields | each.fields
            )
            self._write(addr + position * LINE_BYTES, each.word ^ each.flipped)
        return addr

    def _on_in(self, address: int, message: int) -> None:
        self.engines.note_delivery(address, message)
        if ADDRESS["kind"].get(address) == Kind.SUBMIT:
            self.submit_cycles.append(self.run.cycle)

    def _on_out(self, address: int, message: int) -> None:
        fields = ADDRESS.unpack(address)
        if fields["target"] == Target.ENGINE:
            self.engines.take(fields, message)
            return
        assert address == ADDRESS.pack(kind=Kind.RETIRED, target=Target.HOST, queue=fields["queue"])
        stream = self.streams[fields["queue"]]
        packet, record = stream.queued.popleft(), RECORD.unpack(message)
        if not any(each.queued for each in self.streams.values()):
            assert not self.run.dut.active.value, "active outlasts the last RETIRED"
        assert not message & RECORD.reserved_mask
        assert (record["version"], record["sequence"]) == (VERSION, packet.sequence)
        assert record["epoch"] == packet.epoch_after
        assert packet.expected_flags().items() <= record.items(), record
        start, end = self.cycle_of(record["start_cycle"]), self.cycle_of(record["end_cycle"])
        assert stream.previous_end < start < end < self.run.cycle
        check_subgraphs(packet, start, end)
        if record["status"] != Status.WRITE_ERROR or packet.first_report:
            assert tuple(record[name] for name in BLAME) in packet.legal_blames(), record
            stored = self.memory.read(stream.records + stream.offset(packet.sequence), LINE_BYTES)
            assert RECORD.decode(stored) == record, "RETIRED is not a copy of the record in memory"
        stream.previous_end, packet.record, packet.retired_cycle = end, record, self.run.cycle
        self.retired.append(packet)

    def _check_events(self) -> None:
        def event(stream: int, index: int, status: int = Status.OK) -> int:
            return EVENT.pack(valid=1, queue=stream, index=index % (1 << 24), status=status)

        started = sorted(self.retired, key=lambda each: self.cycle_of(each.record["start_cycle"]))
        assert self._events == {
            Lane.LAUNCH: [event(each.stream, each.sequence) for each in started],
            Lane.ISSUE: [event(*launch) for launch in self.engines.launches],
            Lane.COMPLETION: [event(*report) for report in self.engines.reports],
            Lane.DONE: [event(p.stream, p.sequence, p.record["status"]) for p in self.retired],
        }
