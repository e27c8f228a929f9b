"""Feeds commands to the NMC, and checks completions and memory against numpy."""

import logging
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Protocol

from cocotbext.axi import AxiRamRead, AxiRamWrite, AxiReadBus, AxiWriteBus

from msgengine.hw.abi.memory import ADDRESS_BITS
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import ELEMENT_BYTES, OPERAND_TYPES, SOURCES, DataType, Operator
from msgengine.hw.config import FULL, SMALL
from msgengine.hw.lib.axi import PAGE_BYTES
from msgengine.tb.benches.nmc import values
from msgengine.tb.benches.nmc.expected import Array, Outcome, reduction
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
    op: Operator = Operator.SUM
    sources: int = 2
    stride: int = 0
    scale: int = 0

    @property
    def addresses(self) -> list[int]:
        """Of the sources, in order."""
        later = 0 if self.dtype is COPY else self.sources - 1
        return [self.src_a, *(self.src_b + n * self.stride for n in range(later))]


def element_bytes(dtype: DataType | None) -> int:
    return ELEMENT_BYTES[dtype] if dtype else 1


def operators(dtype: DataType) -> list[Operator]:
    return [op for op, types in OPERAND_TYPES.items() if dtype in types]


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

    def place(
        self,
        dtype: DataType | None,
        length: int,
        offsets: Iterable[int] = (0, 0, 0),
        op: Operator = Operator.SUM,
        sources: int = 2,
        gap: int = 0,
    ) -> Command:
        """A command on fresh pages. `offsets` into them are those of `dst`, `src_a` and `src_b`.

        Later sources follow `gap` bytes apart.
        """
        stride, addresses = length + gap, []
        for offset, extent in zip(offsets, (length, length, stride * (sources - 1)), strict=True):
            assert offset >= 0, "the buffer would overlap an earlier one"
            addresses.append(self._free + offset)
            self._free += -(-(offset + extent) // PAGE_BYTES) * PAGE_BYTES + PAGE_BYTES
        scale = values.scale(self.run.random, dtype) if dtype and op is Operator.SCALED_SUM else 0
        dst, src_a, src_b = addresses
        return Command(dtype, length, dst, src_a, src_b, op, sources, stride, scale)

    def random_command(
        self,
        most_beats: int,
        kinds: Iterable[DataType | None] = KINDS,
        op: Operator | None = None,
        sources: int | None = None,
        gap: int = 0,
    ) -> Command:
        """Of any length and alignment. Many cross a page, and some are in place."""
        rng, width = self.run.random, self.width
        dtype = rng.choice(list(kinds))
        size = element_bytes(dtype)
        op = op or rng.choice([Operator.SUM, rng.choice(operators(dtype or DataType.UINT8))])
        sources = sources or rng.choice([2, 2, 2, 3, 4, 5, rng.choice(SOURCES)])

        def position(beats: int) -> int:
            within = rng.choice([0, size, width - size, rng.randrange(0, width, size)])
            return rng.randrange(beats) * width + within

        length = position(rng.choice([1, 2, most_beats]))
        offsets = [-position(most_beats) % PAGE_BYTES for _ in range(3)]
        command = self.place(dtype, length, offsets, op, sources, gap + position(2))
        return replace(command, dst=rng.choice([command.dst, rng.choice(command.addresses)]))

    def fill(self, command: Command, rows: Array | None = None) -> Outcome:
        """Put `rows`, or random elements, in the sources. Returns the outcome to expect.

        The bytes around them are random, so they hold infinities and huge values of every type.
        """
        rng, length = self.run.random, command.length
        for address in command.dst, *command.addresses:
            start = address - address % self.width
            self.memory.write(
                start, rng.randbytes(address + length - start + -(address + length) % self.width)
            )
        if command.dtype is None:
            return Outcome(bytes(self.memory.read(command.src_a, length)))
        if rows is None:
            rows = values.operands(
                rng, command.dtype, command.sources, length // ELEMENT_BYTES[command.dtype]
            )
        for address, row in zip(command.addresses, rows, strict=True):
            self.memory.write(address, row.tobytes())
        return reduction([row.tobytes() for row in rows], command.dtype, command.op, command.scale)

    def send(self, command: Command) -> None:
        fields = asdict(command)
        # What a command ignores is set to something that would show.
        ignored = ["stride"] * (command.sources == 2) + ["scale"] * (
            command.op is not Operator.SCALED_SUM
        )
        if command.dtype is COPY:
            ignored = ["dtype", "op", "src_b", "sources", "stride", "scale"]
        for name in ignored:
            fields[name] = self.run.random.getrandbits(len(self.run.dut[f"command_{name}"]))
        self.commands.send(tag=self._sent % self._tags, copy=command.dtype is COPY, **fields)
        self._sent += 1

    async def finish(self, command: Command) -> tuple[Status, Outcome]:
        """Wait for `command`, which is the oldest, to end."""
        done = await self.done.receive()
        assert done["tag"] == self._finished % self._tags, "commands ended out of order"
        self._finished += 1
        flags = bool(done["overflow"]), bool(done["invalid"])
        return Status(done["status"]), Outcome(self.result(command), *flags)

    def result(self, command: Command) -> bytes:
        return bytes(self.memory.read(command.dst, command.length))

    async def check(self, commands: list[Command], expected: list[Outcome] | None = None) -> None:
        """Run independent commands, filled here unless their outcomes are `expected` already.

        Each result must be in memory when its `done` comes.
        """
        expected = expected or [self.fill(command) for command in commands]
        before = self.bytes_written
        for command in commands:
            self.send(command)
        for command, outcome in zip(commands, expected, strict=True):
            status, found = await self.finish(command)
            assert status is Status.OK, command
            assert_same(found.data, outcome.data, command)
            assert (found.overflow, found.invalid) == (outcome.overflow, outcome.invalid), command
        # With every result right, this leaves no strobe for any other byte.
        assert self.bytes_written - before == sum(command.length for command in commands)

    def _count_strobes(self, channel: Channel) -> None:
        self.bytes_written += channel.read("strb").bit_count()


def assert_same(found: bytes, expected: bytes, command: Command) -> None:
    if found != expected:
        at = next(n for n in range(len(found)) if found[n] != expected[n])
        shown = (data[at : at + 8].hex(" ") for data in (found, expected))
        raise AssertionError("byte {} of {} starts {}, not {}".format(at, command, *shown))
