"""Feeds commands to the NMC, and checks completions and memory against numpy."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from cocotbext.axi import AxiRamRead, AxiRamWrite, AxiReadBus, AxiWriteBus

from msgengine.hw.abi.memory import ADDRESS_BITS
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import ELEMENT_BYTES, DataType, Operator
from msgengine.hw.config import FULL, SMALL
from msgengine.hw.lib.axi import PAGE_BYTES
from msgengine.tb.build import block
from msgengine.tb.designs import DESIGNS
from msgengine.tb.models.memory import Memory
from msgengine.tb.simulators.axi_memory import AxiMemory
from msgengine.tb.testkit import AxiMonitor, ChannelMonitor, Run, Sink, Source, stall_axi
from msgengine.tb.testkit.channel import Channel

NMC = DESIGNS["nmc"]
SMALL_NMC = block("nmc_small", "msgengine.hw.nmc.top:Nmc", SMALL)

COPY = None
"""In place of an element type."""
KINDS = (COPY, *FULL.data_types)

PORTS = "m_axi_a", "m_axi_b", "m_axi_s"

_NUMPY_TYPES = {DataType.FLOAT32: "f4", DataType.FLOAT16: "f2", DataType.INT32: "i4"}
CANONICAL_NAN = {DataType.FLOAT32: 0x7FC00000, DataType.BFLOAT16: 0x7FC0, DataType.FLOAT16: 0x7E00}


class Storage(Protocol):
    def read(self, addr: int, length: int, /) -> bytes: ...
    def write(self, addr: int, data: bytes, /) -> None: ...


@dataclass(frozen=True)
class Command:
    dtype: DataType | None
    length: int
    dst: int
    src_a: int
    src_b: int


def element_bytes(dtype: DataType | None) -> int:
    return ELEMENT_BYTES[dtype] if dtype else 1


def numpy_result(dtype: DataType | None, a: bytes, b: bytes) -> bytes:
    if dtype is None:
        return a
    if dtype is DataType.BFLOAT16:
        return _bfloat16_sum(a, b)
    with np.errstate(all="ignore"):
        total = np.frombuffer(a, _NUMPY_TYPES[dtype]) + np.frombuffer(b, _NUMPY_TYPES[dtype])
    bits = total.view(f"u{total.itemsize}")
    if dtype in CANONICAL_NAN:
        bits[np.isnan(total)] = CANONICAL_NAN[dtype]
    return bytes(bits.tobytes())


def _bfloat16_sum(a: bytes, b: bytes) -> bytes:
    """Through FP32, since importing ml_dtypes takes longer than most of these cases do."""
    x, y = ((np.frombuffer(data, np.uint16).astype(np.uint32) << 16).tobytes() for data in (a, b))
    total = np.frombuffer(numpy_result(DataType.FLOAT32, x, y), np.uint32)
    return ((total + 0x7FFF + (total >> 16 & 1)) >> 16).astype(np.uint16).tobytes()


class Bench:
    """The command and done streams and the memory. `ports` holds any pipelined slaves."""

    def __init__(self, run: Run, memory: Storage, stall: float) -> None:
        self.run = run
        self.memory = memory
        self.ports: dict[str, AxiMemory] = {}
        self.width = len(run.dut.m_axi_s_wstrb)
        self.commands = Source(run, "command", stall=stall)
        self.done = Sink(run, "done", stall=stall)
        self.bytes_written = 0
        self._tags = 1 << len(run.dut.command_tag)
        self._sent = self._finished = 0
        self._free = PAGE_BYTES
        ChannelMonitor(run, "m_axi_s_w", self._count_strobes)

    @classmethod
    def with_rams(cls, run: Run, stall: float) -> "Bench":
        """On cocotbext-axi's RAMs, with protocol monitors."""
        dut = run.dut
        logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.WARNING)
        ram = AxiRamWrite(AxiWriteBus.from_prefix(dut, "m_axi_s"), dut.clk, size=1 << ADDRESS_BITS)
        stall_axi(run, ram, stall)
        for port in PORTS[:2]:
            reads = AxiRamRead(AxiReadBus.from_prefix(dut, port), dut.clk, mem=ram.mem)
            stall_axi(run, reads, stall)
        for port in PORTS:
            AxiMonitor(run, port)
        return cls(run, ram, stall)

    @classmethod
    def with_latency(cls, run: Run, latency: int, stall: float = 0) -> "Bench":
        """On pipelined memory that answers reads and writes after `latency` cycles."""
        bench = cls(run, Memory(), stall)
        bench.attach(latency, stall)
        return bench

    def attach(self, latency: int, stall: float) -> None:
        """Serve the three ports from the bench's memory."""
        assert isinstance(self.memory, Memory)
        for port in PORTS:
            self.ports[port] = AxiMemory(self.run, port, self.memory, latency=latency, stall=stall)

    def place(self, dtype: DataType | None, length: int, offsets: Iterable[int]) -> Command:
        """A command on fresh pages. `offsets` into them are those of `dst`, `src_a` and `src_b`."""
        addresses = []
        for offset in offsets:
            assert offset >= 0, "the buffer would overlap an earlier one"
            addresses.append(self._free + offset)
            self._free += -(-(offset + length) // PAGE_BYTES) * PAGE_BYTES + PAGE_BYTES
        return Command(dtype, length, *addresses)

    def random_command(self, most_beats: int, kinds: Iterable[DataType | None] = KINDS) -> Command:
        """Of any length and alignment. Many cross a page, and some are in place."""
        rng, width = self.run.random, self.width
        dtype = rng.choice(list(kinds))
        size = element_bytes(dtype)

        def position(beats: int) -> int:
            within = rng.choice([0, size, width - size, rng.randrange(0, width, size)])
            return rng.randrange(beats) * width + within

        length = position(rng.choice([1, 2, most_beats]))
        offsets = [-position(most_beats) % PAGE_BYTES for _ in range(3)]
        command = self.place(dtype, length, offsets)
        return replace(command, dst=rng.choice([command.dst] * 3 + [command.src_a, command.src_b]))

    def fill(self, command: Command) -> bytes:
        """Put random bytes at the command's addresses. Returns the result to expect."""
        for address in command.dst, command.src_a, command.src_b:
            self.memory.write(address, self.run.random.randbytes(command.length))
        a, b = (self.memory.read(src, command.length) for src in (command.src_a, command.src_b))
        return numpy_result(command.dtype, a, b)

    def send(self, command: Command) -> None:
        # What a copy ignores is set to something that would show.
        self.commands.send(
            tag=self._sent % self._tags,
            copy=command.dtype is COPY,
            dtype=command.dtype or self.run.random.choice(list(DataType)),
            op=Operator.SUM,
            dst=command.dst,
            src_a=command.src_a,
            src_b=command.src_b,
            length=command.length,
        )
        self._sent += 1

    async def finish(self) -> Status:
        """Wait for the oldest command to end."""
        done = await self.done.receive()
        assert done["tag"] == self._finished % self._tags, "commands ended out of order"
        self._finished += 1
        return Status(done["status"])

    def result(self, command: Command) -> bytes:
        return bytes(self.memory.read(command.dst, command.length))

    async def check(self, commands: list[Command]) -> None:
        """Run independent commands. Each result must be in memory when its `done` comes."""
        expected = [self.fill(command) for command in commands]
        before = self.bytes_written
        for command in commands:
            self.send(command)
        for command, result in zip(commands, expected, strict=True):
            assert await self.finish() is Status.OK, command
            assert_same(self.result(command), result, command)
        # With every result right, this leaves no strobe for any other byte.
        assert self.bytes_written - before == sum(command.length for command in commands)

    def _count_strobes(self, channel: Channel) -> None:
        self.bytes_written += channel.read("strb").bit_count()


def assert_same(found: bytes, expected: bytes, command: Command) -> None:
    if found != expected:
        at = next(n for n in range(len(found)) if found[n] != expected[n])
        shown = (data[at : at + 8].hex(" ") for data in (found, expected))
        raise AssertionError("byte {} of {} starts {}, not {}".format(at, command, *shown))
