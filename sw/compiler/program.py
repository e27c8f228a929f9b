"""A schedule at one size, spread over engines and NICs.

Every chunk is cut into *lanes*. A lane runs the whole schedule on its slice, as one subgraph a rank
with QPs of its own, so lanes never wait for each other. Its slice is cut again into *segments*,
which take turns, so that one is on the wire while another is being reduced.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from msgengine.hw.abi.format import LINE_BYTES, VERSION
from msgengine.hw.abi.wqe import ELEMENT_BYTES, WQES, DataType, Opcode, Operator
from msgengine.hw.config import FULL
from msgengine.sw.checks import whole_number
from msgengine.sw.compiler.flow import Instruction, assign_flow
from msgengine.sw.compiler.links import Link, lane_links
from msgengine.sw.compiler.operations import BEAT_BYTES, Lowering
from msgengine.sw.compiler.slicing import Estimate
from msgengine.sw.elements import NUMPY_TYPES, accumulator_type
from msgengine.sw.names import choose
from msgengine.sw.schedule import Chunk, Space
from msgengine.sw.schedule.language import cut
from msgengine.sw.topology import Topology
from msgengine.sw.wqe import Subgraph

OPERATOR_NAMES = {
    code: "avg" if code is Operator.SCALED_SUM else code.name.lower() for code in Operator
}
"""In a collective, the only scaled sum is the average."""

_ADDRESS_FIELDS = {"local_addr", "dst", "src", "src_a", "src_b"}


@dataclass(frozen=True)
class Binding:
    """What the driver gives one rank's part of a program. In place, there is no OUTPUT."""

    addresses: Mapping[Space, int]
    keys: Mapping[Space, int]
    qps: Mapping[Link, int]


class Candidate(NamedTuple):
    """An algorithm that was weighed."""

    algorithm: str
    estimate: Estimate
    roundings: int
    eligible: bool


class Program:
    """A compiled collective. It holds no address, so it can be bound to any buffers.

    Its ranks are positions in `group`, which lists the cluster's ranks that take part.
    """

    def __init__(
        self,
        chosen: Candidate,
        lowering: Lowering,
        dtype: DataType,
        op: Operator,
        topology: Topology,
        group: tuple[int, ...],
        candidates: Sequence[Candidate],
    ) -> None:
        self.algorithm = chosen.algorithm
        self.lanes = chosen.estimate.lanes
        self.segments = chosen.estimate.segments
        self.candidates = sorted(candidates, key=lambda each: each.estimate.time_ns)
        self.schedule = lowering.schedule
        self.layout = lowering.layout
        self.count = lowering.layout.count
        self.dtype = dtype
        self.op = op
        """SCALED_SUM is the average."""
        self.topology = topology
        self.group = group
        self.scratch_in_sram = lowering.scratch_in_sram
        self._lowering = lowering
        self._instructions = assign_flow(lowering.pipelined(self.segments), len(group), FULL.window)

    def __repr__(self) -> str:
        return f"<{self.schedule.collective.name} by {self.algorithm} on {len(self.group)} ranks>"

    def size(self, rank: int, space: Space | str) -> int:
        """Bytes of the rank's buffer for one space. In place, one buffer is input and output."""
        rank, space = self._checked(rank, space)
        if space is Space.SCRATCH:
            return self._lowering.scratch_bytes(rank)
        return self.layout.buffer_length(rank, space) * ELEMENT_BYTES[self.dtype]

    def span(self, rank: int, space: Space | str) -> range:
        """The bytes of that buffer that hold the rank's input, or its output."""
        rank, space = self._checked(rank, space)
        if space is Space.SCRATCH:
            return range(self.size(rank, space))
        array, size = self.layout.array(rank, space), ELEMENT_BYTES[self.dtype]
        return range(array.start * size, array.stop * size)

    @property
    def op_name(self) -> str:
        return OPERATOR_NAMES[self.op]

    def terms(self) -> dict[str, object]:
        """All that the ranks of a collective must agree on."""
        return {
            "collective": self.schedule.collective.name,
            "group": self.group,
            "count": self.count,
            "type": NUMPY_TYPES[self.dtype].name,
            "operator": self.op_name,
            "root": self.schedule.root,
            "placement": "in place" if self.schedule.in_place else "out of place",
            "algorithm": self.algorithm,
            "slicing": f"{self.lanes} lanes of {self.segments} segments",
        }

    def explain(self) -> str:
        """A table of the algorithms that were weighed, quickest first."""
        heads = ("estimate us", "wire us", "hops", "roundings", "lanes", "segments")
        lines = [f"  {'algorithm':<18}" + "  ".join(heads)]
        for name, cost, roundings, eligible in self.candidates:
            times = (f"{cost.time_ns / 1000:.2f}", f"{cost.wire_ns / 1000:.2f}")
            cells = (*times, cost.hops, roundings, cost.lanes, cost.segments)
            row = "  ".join(f"{cell:>{len(head)}}" for cell, head in zip(cells, heads, strict=True))
            note = "" if eligible else "  rounds too often for an average"
            lines.append(f"{'*' if name == self.algorithm else ' '} {name:<18}{row}{note}")
        return "\n".join(lines)

    def links(self, rank: int) -> list[Link]:
        return [link for links in self._links_by_peer(rank).values() for link in links]

    def subgraphs(self, rank: int, binding: Binding) -> list[Subgraph]:
        """The rank's WQEs, one subgraph a lane."""
        qps = {
            peer: [binding.qps[link] for link in links]
            for peer, links in self._links_by_peer(rank).items()
        }
        no_qps, slices = [0] * self.lanes, cache(self._slices)
        lanes = [bytearray() for _ in range(self.lanes)]
        for instruction in self._instructions[rank]:
            word, per_offset, per_element, per_qp = self._template(instruction, binding)
            operation, peer = instruction.operation, instruction.peer
            pieces = slices(operation.length, operation.segment)
            lane_qps = no_qps if peer is None else qps[peer]
            for wqes, (offset, count), qp in zip(lanes, pieces, lane_qps, strict=True):
                wqe = word + offset * per_offset + count * per_element + qp * per_qp
                wqes += wqe.to_bytes(LINE_BYTES, "little")
        subgraphs = [Subgraph() for _ in lanes]
        for subgraph, wqes in zip(subgraphs, lanes, strict=True):
            if wqes:
                subgraph.raw(bytes(wqes))
        return subgraphs

    def _checked(self, rank: int, space: Space | str) -> tuple[int, Space]:
        if not isinstance(space, Space):
            space = choose("buffer", space, {each.value: each for each in Space})
        return whole_number("rank", rank, most=len(self.group) - 1), space

    def _links_by_peer(self, rank: int) -> dict[int, list[Link]]:
        peers = sorted({each.peer for each in self._instructions[rank] if each.peer is not None})
        return {
            peer: lane_links(self.topology, self.group, rank, peer, self.lanes) for peer in peers
        }

    def _slices(self, length: int, segment: int) -> list[tuple[int, int]]:
        """Each lane's first byte and elements. Chunks that may share a place are cut alike."""
        whole = length if self.schedule.collective.ragged else self._lowering.longest
        beats, slices = range(-(-whole // BEAT_BYTES)), []
        for lane in range(self.lanes):
            piece = cut(cut(beats, self.lanes, lane), self.segments, segment)
            start, stop = (min(length, beat * BEAT_BYTES) for beat in (piece.start, piece.stop))
            slices.append((start, (stop - start) // ELEMENT_BYTES[self.dtype]))
        return slices

    def _template(self, instruction: Instruction, binding: Binding) -> tuple[int, int, int, int]:
        """The WQE of an empty slice, and what a byte of offset, an element and a QP add to it.

        Lanes differ only in those, and packing each lane's fields would take ten times as long.
        """
        opcode = instruction.opcode
        layout, fields = WQES[opcode], self._fields(instruction, binding)
        word = layout.pack(opcode=opcode, version=VERSION, wqe_sync=instruction.wqe_sync, **fields)

        def unit(name: str) -> int:
            return 1 << layout[name].lsb if name in layout else 0

        per_offset = sum(map(unit, fields.keys() & _ADDRESS_FIELDS))
        per_element = unit("count") + unit("length") * ELEMENT_BYTES[self.dtype]
        return word, per_offset, per_element, unit("qp")

    def _fields(self, instruction: Instruction, binding: Binding) -> dict[str, int]:
        def buffer(chunk: Chunk) -> Space:
            shared = chunk.space is Space.OUTPUT and self.schedule.in_place
            return Space.INPUT if shared else chunk.space

        def address(chunk: Chunk) -> int:
            return binding.addresses[buffer(chunk)] + self._lowering.offset(chunk)

        target, sources = instruction.operation.target, instruction.operation.sources
        match instruction.opcode:
            case Opcode.SEND | Opcode.RECV:
                chunk = sources[0] if instruction.opcode is Opcode.SEND else target
                return {"local_addr": address(chunk), "lkey": binding.keys[buffer(chunk)]}
            case Opcode.COPY:
                return {"dst": address(target), "src": address(sources[0])}
            case Opcode.REDUCE:
                dst, a, b, *third = map(address, (target, *sources[:3]))
                stride = third[0] - b if third else 0
                arrays = {"dst": dst, "src_a": a, "src_b": b, "stride": stride}
                arithmetic = self._arithmetic(instruction.operation.divides)
                return {**arrays, "sources": len(sources), "dtype": self.dtype, **arithmetic}
        return {}

    def _arithmetic(self, divides: bool) -> dict[str, int]:
        if not divides:
            return {"op": Operator.SUM if self.op is Operator.SCALED_SUM else self.op}
        scale = np.array(1 / len(self.group), accumulator_type(self.dtype))
        return {"op": Operator.SCALED_SUM, "scale": int(scale.view(f"u{scale.itemsize}"))}
