"""Legal, race-free programs in which results feed later WQEs, so that order shows in the data."""

from dataclasses import dataclass
from functools import reduce
from operator import or_
from random import Random

from msgengine.hw.abi.core import CORE_WORD_BYTES, Routine
from msgengine.hw.abi.wqe import (
    CALL_ARGUMENTS,
    ELEMENT_BYTES,
    OPERAND_TYPES,
    SEMAPHORE_BYTES,
    SOURCES,
    Opcode,
    Operator,
)
from msgengine.hw.config import FULL
from msgengine.sw.wqe.builder import CYCLE_LIMIT
from msgengine.sw.wqe.fields import scale_format, word_of
from msgengine.tb.programs.arena import Arena, Block
from msgengine.tb.programs.shape import Shape
from msgengine.tb.programs.strands import Strand
from msgengine.tb.programs.traffic import Connect, Span, Traffic

_OPERATIONS = [(op, dtype) for op, dtypes in OPERAND_TYPES.items() for dtype in dtypes]
_MESSAGES = (Opcode.SEND, Opcode.SEND, Opcode.WRITE, Opcode.WRITE_IMM)
_SCALES = (1.0, 0.5, -3.0, 1 / 3, 0.1, 0.0, 1e-40, 1e38, float("inf"), float("nan"))
_LINE = 128
_RECENT = 4
_MOST_SUBGRAPHS = 8


@dataclass(frozen=True)
class Program:
    strands: list[Strand]
    images: list[list[tuple[int, bytes]]]
    """What each arena of each rank holds at first."""


def generate(
    shape: Shape, keys: list[list[int]], connect: Connect, wqes: int, seed: int
) -> Program:
    """At least `wqes` WQEs. `keys` has the key of each arena of each rank."""
    return _Generator(shape, keys, connect, Random(seed)).program(wqes)


class _Generator:
    """Each program has a mix of its own. One mix for all would seldom fill any one queue."""

    def __init__(self, shape: Shape, keys: list[list[int]], connect: Connect, random: Random):
        self._random = random
        self._owners: list[Strand] = []
        self._arenas = [list(map(Arena, shape.tops.values(), own)) for own in keys]
        ranks, engines = shape.topology.ranks, shape.topology.engines
        most = random.choice([1, 3, _MOST_SUBGRAPHS, _MOST_SUBGRAPHS])
        self._strands = [
            Strand(rank, stream, place, self._owners, random)
            for stream, contexts in enumerate(shape.contexts)
            for rank in range(ranks)
            for place in range(min(contexts * engines, most))
        ]
        self._on_rank = [[s for s in self._strands if s.rank == rank] for rank in range(ranks)]
        self._in_stream = [
            [s for s in self._strands if s.stream == stream]
            for stream in range(len(shape.contexts))
        ]
        self._traffic = Traffic(self._strands, self._owners, self._arenas, connect, random)
        self._counters = [[arena.word(0) for arena in own] for own in self._arenas]
        self._reuse = random.choice([0.2, 0.5, 0.7, 0.9])
        self._sharing = random.choice([0.02, 0.1, 0.3])

    def program(self, wqes: int) -> Program:
        random = self._random
        usual = {
            self._reduce: 8,
            self._copy: 5,
            self._message: 3,
            self._set: 2,
            self._gather: 0.2,
            self._nop: 1,
            self._call: 0.3,
            self._burst: 0.02,
        }
        weights = [weight * random.choice([0.1, 1, 1, 2]) for weight in usual.values()]
        packet_ends = {random.randrange(wqes) for _ in range(random.choice([0, 2, 6]))}
        for turn, step in enumerate(random.choices(list(usual), weights, k=wqes)):
            if len(self._owners) >= wqes:
                break
            if turn in packet_ends:
                self._end_packet(random.choice(self._in_stream))
            step(random.choice(self._strands))
        images = [[arena.image(random.getrandbits(64)) for arena in own] for own in self._arenas]
        return Program(self._strands, images)

    def _end_packet(self, strands: list[Strand]) -> None:
        for rank in range(len(self._on_rank)):
            own = [strand for strand in strands if strand.rank == rank]
            done = reduce(or_, (strand.reach for strand in own))
            for strand in own:
                strand.next_packet(done)

    def _nop(self, strand: Strand) -> None:
        strand.append(Opcode.NOP, {})

    def _burst(self, strand: Strand) -> None:
        """More independent WQEs than the window holds."""
        reuse, self._reuse = self._reuse, 0
        steps = [self._copy, self._copy, self._reduce, self._message, self._nop]
        for step in self._random.choices(steps, k=FULL.window + self._random.randrange(20)):
            step(strand)
        self._reuse = reuse

    def _copy(self, strand: Strand) -> None:
        length = self._length(strand)
        source, src = self._operand(strand, length)
        target, dst = self._result(strand, length, 1, [source])
        fields = {"length": length, "src": src, "dst": dst}
        self._append(strand, Opcode.COPY, fields, [source], target)

    def _reduce(self, strand: Strand) -> None:
        random = self._random
        op, dtype = random.choice(_OPERATIONS)
        unit = ELEMENT_BYTES[dtype]
        sources = random.choice(SOURCES) if random.random() < 0.2 else SOURCES[0]
        count = self._length(strand) // (sources - 1) // unit
        length = count * unit
        stride = length + unit * random.choice([0, 0, 1, 5])
        a, src_a = self._operand(strand, length, unit)
        b, src_b = self._operand(strand, length + (sources - 2) * stride, unit)
        if a is not b and random.random() < self._reuse / 4:
            later = src_b + random.randrange(sources - 1) * stride
            target, dst = random.choice([(a, src_a), (b, later)])
        else:
            target, dst = self._result(strand, length, unit, [a, b])
        fields = {"count": count, "dtype": dtype, "op": op, "sources": sources, "stride": stride}
        fields |= {"src_a": src_a, "src_b": src_b, "dst": dst}
        if op is Operator.SCALED_SUM:
            scale = random.choice(_SCALES) if random.random() < 0.5 else random.uniform(-2, 2)
            fields["scale"] = word_of(scale_format(dtype).pack(scale))
        self._append(strand, Opcode.REDUCE, fields, [a, b], target)

    def _set(self, strand: Strand) -> None:
        random = self._random
        fields = {"value": random.getrandbits(64), "add": 1}
        if random.random() < 0.3:  # Adds are atomic and commute, so these need no order.
            fields["addr"] = random.choice(self._counters[strand.rank]).addr
            strand.append(Opcode.SET, fields)
        else:
            target, fields["addr"] = self._operand(strand, SEMAPHORE_BYTES, SEMAPHORE_BYTES)
            fields["add"] = random.getrandbits(1)
            self._append(strand, Opcode.SET, fields, [], target)

    def _call(self, strand: Strand) -> None:
        """ECHO stores its other arguments at the first."""
        values = {f"arg{n}": self._random.getrandbits(64) for n in range(1, CALL_ARGUMENTS)}
        target, addr = self._result(strand, 8 * len(values), CORE_WORD_BYTES, [])
        fields = {"routine": Routine.ECHO, "cycle_limit": CYCLE_LIMIT, "arg0": addr, **values}
        self._append(strand, Opcode.CALL, fields, [], target)

    def _gather(self, strand: Strand) -> None:
        tellers = self._random.choices(self._on_rank[strand.rank], k=self._random.randint(1, 4))
        self._traffic.gather(tellers, strand)

    def _message(self, sender: Strand) -> None:
        peers = [each for each in self._in_stream[sender.stream] if each.rank != sender.rank]
        receiver, length = self._random.choice(peers), self._length(sender)
        spans = self._operand(sender, length), self._result(receiver, length, 1, [])
        self._traffic.message(self._random.choice(_MESSAGES), (sender, receiver), length, spans)
        _remember(sender, spans[0][0])
        _remember(receiver, spans[1][0])

    def _append(
        self, strand: Strand, opcode: Opcode, fields: dict[str, int], read: list[Block], to: Block
    ) -> None:
        after = to.writer | to.readers
        for block in read:
            after |= block.writer
        self._traffic.bring(strand, after)
        bit = strand.append(opcode, fields, after).bit
        for block in read:
            block.readers |= bit
        to.writer, to.readers = bit, 0
        for block in (*read[:1], to):
            _remember(strand, block)

    def _length(self, strand: Strand) -> int:
        """Mostly short, since WQEs are what is tested; often all of the latest result."""
        random = self._random
        luck = random.random()
        if strand.recent and luck < self._reuse / 2:
            return strand.recent[-1].size
        if luck > 0.99:
            return random.randrange(5000)
        if luck > 0.9:
            return max(0, _LINE * random.randrange(4) + random.randint(-1, 1))
        return random.randrange(random.choice([16, 100, 300]))

    def _operand(self, strand: Strand, length: int, unit: int = 1) -> Span:
        return self._used(strand, length, unit, self._reuse) or self._unused(strand, length, unit)

    def _result(self, strand: Strand, length: int, unit: int, sources: list[Block]) -> Span:
        """Most go to unused memory, where they last until the comparison."""
        span = self._used(strand, length, unit, self._reuse / 3)
        return span if span and span[0] not in sources else self._unused(strand, length, unit)

    def _used(self, strand: Strand, length: int, unit: int, odds: float) -> Span | None:
        random = self._random
        if random.random() >= odds:
            return None
        if random.random() < self._sharing:
            strand = random.choice(self._on_rank[strand.rank])
        for block in reversed(strand.recent[: random.randint(1, 2 * _RECENT)]):
            first, last = -(-block.addr // unit), (block.addr + block.size - length) // unit
            if first <= last:
                return block, unit * random.randint(first, last)
        return None

    def _unused(self, strand: Strand, length: int, unit: int) -> Span:
        arena = self._random.choice(self._arenas[strand.rank])
        block = arena.block(length, _LINE if self._random.random() < 0.1 else unit)
        return block, block.addr


def _remember(strand: Strand, block: Block) -> None:
    strand.recent = [*strand.recent[1 - _RECENT :], block]
