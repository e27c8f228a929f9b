"""A schedule at one size, spread over engines and NICs.

Every chunk is cut into *lanes*. A lane runs the whole schedule on its slice, as one subgraph a rank
with QPs of its own, so lanes never wait for each other and one's adds overlap another's messages.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from msgengine.hw.abi.wqe import ELEMENT_BYTES, WQES, DataType, Opcode, Operator
from msgengine.hw.config import FULL
from msgengine.sw.compiler.flow import Instruction, assign_flow
from msgengine.sw.compiler.operations import lower
from msgengine.sw.schedule import Chunk, Schedule, Space
from msgengine.sw.schedule.language import cut
from msgengine.sw.topology import Topology
from msgengine.sw.wqe import Subgraph

_MAX_LENGTH = WQES[Opcode.SEND]["length"].max
_MAX_LANES_PER_NIC = 4


class Link(NamedTuple):
    """A connection that a rank needs. Its peer needs one with the same NIC and channel."""

    peer: int
    nic: int
    channel: int


@dataclass(frozen=True)
class Binding:
    """What the driver gives one rank's part of a program."""

    addresses: Mapping[Space, int]
    keys: Mapping[Space, int]
    qps: Mapping[Link, int]


@dataclass(frozen=True, eq=False)
class Program:
    """A compiled collective. It holds no address, so it can be bound to any buffers."""

    algorithm: str
    count: int
    """Elements in a block."""
    dtype: DataType
    op: Operator
    lanes: int
    topology: Topology = field(repr=False)
    schedule: Schedule = field(repr=False)
    _instructions: list[list[Instruction]] = field(repr=False)
    _scratch_blocks: Mapping[int, int] = field(repr=False)

    def size(self, rank: int, space: Space) -> int:
        """Bytes that the rank needs in one space."""
        blocks = {
            Space.INPUT: self.schedule.input_blocks,
            Space.OUTPUT: self.schedule.output_blocks,
            Space.SCRATCH: self._scratch_blocks[rank],
        }
        return blocks[space] * self._stride(space) * ELEMENT_BYTES[self.dtype]

    def links(self, rank: int) -> list[Link]:
        peers = sorted({each.peer for each in self._instructions[rank] if each.peer is not None})
        return [self._link(rank, peer, lane) for peer in peers for lane in range(self.lanes)]

    def subgraphs(self, rank: int, binding: Binding) -> list[Subgraph]:
        """The rank's WQEs, one subgraph a lane."""
        return [self._encode_lane(rank, lane, binding) for lane in range(self.lanes)]

    @property
    def _longest_chunk(self) -> int:
        return -(-self.count // self.schedule.parts)

    def _stride(self, space: Space) -> int:
        return self._longest_chunk if space is Space.SCRATCH else self.count

    def _link(self, rank: int, peer: int, lane: int) -> Link:
        # Both ends get the same NIC, and a rank's peers are spread out even with one lane.
        nics = self.topology.nics_between(rank, peer)
        channel, offset = divmod(lane, len(nics))
        return Link(peer, nics[(rank + peer + offset) % len(nics)], channel)

    def _encode_lane(self, rank: int, lane: int, binding: Binding) -> Subgraph:
        """A slice too long for a length field is done in several passes."""
        longest_slice = -(-self._longest_chunk // self.lanes)
        passes = max(1, -(-longest_slice // (_MAX_LENGTH // ELEMENT_BYTES[self.dtype])))
        block, subgraph = range(self.count), Subgraph()
        for turn in range(passes):
            for instruction in self._instructions[rank]:
                part = cut(block, self.schedule.parts, instruction.operation.target.part)
                piece = cut(cut(part, self.lanes, lane), passes, turn)
                peer = instruction.peer
                qp = 0 if peer is None else binding.qps[self._link(rank, peer, lane)]
                self._encode(subgraph, instruction, binding, qp, part, piece)
        return subgraph

    def _encode(
        self,
        subgraph: Subgraph,
        instruction: Instruction,
        binding: Binding,
        qp: int,
        part: range,
        piece: range,
    ) -> None:
        size = ELEMENT_BYTES[self.dtype]

        def address(chunk: Chunk) -> int:
            first = piece.start - part.start if chunk.space is Space.SCRATCH else piece.start
            element = chunk.block * self._stride(chunk.space) + first
            return binding.addresses[chunk.space] + element * size

        target, sources = instruction.operation.target, instruction.operation.sources
        length, wqe_sync = len(piece) * size, instruction.wqe_sync
        match instruction.opcode:
            case Opcode.SEND:
                key = binding.keys[sources[0].space]
                subgraph.send(qp, address(sources[0]), length, key, wqe_sync=wqe_sync)
            case Opcode.RECV:
                key = binding.keys[target.space]
                subgraph.recv(qp, address(target), length, key, wqe_sync=wqe_sync)
            case Opcode.COPY:
                subgraph.copy(address(target), address(sources[0]), length, wqe_sync=wqe_sync)
            case Opcode.REDUCE:
                dst, a, b = map(address, (target, *sources))
                subgraph.reduce(dst, a, b, len(piece), self.dtype, self.op, wqe_sync=wqe_sync)
            case _:
                subgraph.nop(wqe_sync=wqe_sync)


def compile_schedule(
    schedule: Schedule,
    name: str,
    count: int,
    dtype: DataType,
    op: Operator,
    topology: Topology,
    contexts: int,
) -> Program:
    """Compile for blocks of `count` elements, on a stream with this many contexts an engine."""
    schedule.check()
    operations, scratch_blocks = lower(schedule)
    instructions = assign_flow(operations, schedule.ranks, FULL.window)
    lanes = _choose_lanes(count // schedule.parts * ELEMENT_BYTES[dtype], topology, contexts)
    return Program(name, count, dtype, op, lanes, topology, schedule, instructions, scratch_blocks)


def _choose_lanes(chunk_bytes: int, topology: Topology, contexts: int) -> int:
    """As many as can each fill a packet and have a context, and the same number on every NIC."""
    nics = len(topology.nics_between(0, 0))
    lanes = min(
        max(1, chunk_bytes // topology.packet_payload_bytes),
        topology.engines * contexts,
        nics * _MAX_LANES_PER_NIC,
    )
    return lanes if lanes < nics else lanes - lanes % nics
