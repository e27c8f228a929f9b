"""An AllToAllv whose counts only the device knows: two packets, one of which patches the other.

In the first, the ranks tell each other their counts, and then whether their buffers hold them. So
either all go on, or all fail with nothing in flight and no payload moved. Meanwhile each lane's
core patches that lane's WQEs of the second. `hw.abi.counts` describes the table and the lanes.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from msgengine.hw.abi.core import Routine
from msgengine.hw.abi.counts import COUNT_BYTES, COUNT_TABLE
from msgengine.hw.abi.format import LINE_BYTES
from msgengine.hw.abi.wqe import ELEMENT_BYTES, SEMAPHORE_BYTES, WQES, DataType, Opcode
from msgengine.hw.config import FULL
from msgengine.sw.checks import whole_number
from msgengine.sw.compiler.links import Link, lane_links
from msgengine.sw.device import Region
from msgengine.sw.errors import UsageError
from msgengine.sw.names import choose
from msgengine.sw.topology import Topology
from msgengine.sw.wqe import Subgraph

_MOST_BYTES = WQES[Opcode.SEND]["length"].max
_LANE_BYTES = 32 << 10
"""A lane for each this many bytes of capacity: a third of a microsecond on one NIC."""
_SENT, _RECEIVED, _VERDICTS, _AFTER_ARRAYS = range(4)


@dataclass(frozen=True)
class CountsBinding:
    """What the driver gives one rank: its buffers, its table, and its QP numbers."""

    input: Region
    output: Region
    send_counts: Region
    recv_counts: Region
    table: Region
    qps: Mapping[Link, int]


class DeviceAllToAllv:
    """Compiled for capacities, in items of `width` elements. Ranks are positions in `group`."""

    def __init__(
        self,
        topology: Topology,
        group: tuple[int, ...],
        capacities: tuple[int, int],
        dtype: DataType,
        width: int,
        contexts: int,
    ) -> None:
        self.topology = topology
        self.group = group
        self.dtype = dtype
        self.item_bytes = whole_number("width", width, 1, _MOST_BYTES) * ELEMENT_BYTES[dtype]
        self.send_capacity = whole_number("send_capacity", capacities[0])
        self.recv_capacity = whole_number("recv_capacity", capacities[1])
        self.most_bytes = max(self.send_capacity, self.recv_capacity, 1) * self.item_bytes
        if self.most_bytes > _MOST_BYTES:
            raise UsageError(
                f"a buffer of {self.most_bytes:,} bytes is too large for counts on the device, "
                f"which allow {_MOST_BYTES:,}; lower the capacity"
            )
        contexts = whole_number("contexts", contexts, 1, FULL.contexts)
        nics = max(len(topology.nics_between(group[0], peer)) for peer in group)
        self.lanes = min(-(-self.most_bytes // _LANE_BYTES), nics, topology.engines * contexts)

    def __repr__(self) -> str:
        return f"<all_to_all_v with counts on the device, on {len(self.group)} ranks>"

    def size(self, rank: int, buffer: str) -> int:
        """Bytes of the rank's "input", "output", "send_counts" or "recv_counts": alike for all."""
        whole_number("rank", rank, most=len(self.group) - 1)
        sizes = {
            "input": self.send_capacity * self.item_bytes,
            "output": self.recv_capacity * self.item_bytes,
            **dict.fromkeys(("send_counts", "recv_counts"), len(self.group) * COUNT_BYTES),
        }
        return choose("buffer", buffer, sizes)

    @property
    def semaphore_offset(self) -> int:
        """In the table: the word that tells the other lanes that the counts are checked."""
        return self._offset(_AFTER_ARRAYS)

    @property
    def table_bytes(self) -> int:
        return self.semaphore_offset + SEMAPHORE_BYTES

    def links(self, rank: int) -> list[Link]:
        return [link for peer, _ in self._partners(rank) for link in self._links(rank, peer)]

    def table(self, rank: int, binding: CountsBinding) -> bytes:
        header = COUNT_TABLE.encode(
            rank=rank,
            lanes=self.lanes,
            item_bytes=self.item_bytes,
            input_items=self.send_capacity,
            output_items=self.recv_capacity,
            input_addr=binding.input.addr,
            output_addr=binding.output.addr,
        )
        return header.ljust(self.table_bytes, b"\0")

    def planning(self, rank: int, binding: CountsBinding, lanes: Sequence[int]) -> list[Subgraph]:
        """The first packet. `lanes` has the address of each subgraph of the second."""
        table, key, ranks = binding.table.addr, binding.table.key, len(self.group)
        first, *others = graphs = [Subgraph() for _ in lanes]

        def word(array: int, index: int) -> int:
            return table + self._offset(array) + index * COUNT_BYTES

        def exchange(into: int, source: Callable[[int], int]) -> None:
            for before, after in self._partners(rank):
                incoming, outgoing = (self._qp(rank, peer, 0, binding) for peer in (before, after))
                first.recv(incoming, word(into, before), COUNT_BYTES, key)
                first.send(outgoing, source(after), COUNT_BYTES, key)

        # Everything works from one copy, so no later store can make two ranks disagree.
        first.copy(word(_SENT, 0), binding.send_counts.addr, ranks * COUNT_BYTES, fence=True)
        own = first.copy(word(_RECEIVED, rank), word(_SENT, rank), COUNT_BYTES)
        exchange(_RECEIVED, lambda peer: word(_SENT, peer))
        first.call(Routine.CHECK_COUNTS, table, ranks, wqe_sync=own, rx_sync=True, fence=True)
        if others:
            first.set(table + self.semaphore_offset, 1)
        exchange(_VERDICTS, lambda _: word(_VERDICTS, rank))
        for graph in others:
            graph.wait(table + self.semaphore_offset, ">=", 1, no_watchdog=True)
        for lane, (graph, wqes) in enumerate(zip(graphs, lanes, strict=True)):
            graph.call(Routine.PATCH_LANE, table, ranks, lane, wqes)
        first.call(Routine.JUDGE_COUNTS, table, ranks, sync=True)
        return graphs

    def moving(self, rank: int, binding: CountsBinding) -> list[Subgraph]:
        """The second packet, before it is patched."""
        source, target, table = binding.input, binding.output, binding.table.addr
        graphs = [Subgraph() for _ in range(self.lanes)]
        for lane, graph in enumerate(graphs):
            graph.copy(target.addr, source.addr, 0)
            for before, after in self._partners(rank):
                graph.recv(self._qp(rank, before, lane, binding), target.addr, 0, target.key)
                graph.send(self._qp(rank, after, lane, binding), source.addr, 0, source.key)
        counts = binding.recv_counts
        graphs[0].copy(counts.addr, table + self._offset(_RECEIVED), counts.length)
        graphs[0].set(table + self.semaphore_offset, 0)
        return graphs

    def _offset(self, array: int) -> int:
        return LINE_BYTES + array * len(self.group) * COUNT_BYTES

    def _partners(self, rank: int) -> Iterator[tuple[int, int]]:
        """Whom it receives from and sends to. All go in step, so no window is too small."""
        ranks = len(self.group)
        return (((rank - step) % ranks, (rank + step) % ranks) for step in range(1, ranks))

    def _links(self, rank: int, peer: int) -> list[Link]:
        return lane_links(self.topology, self.group, rank, peer, self.lanes)

    def _qp(self, rank: int, peer: int, lane: int, binding: CountsBinding) -> int:
        return binding.qps[self._links(rank, peer)[lane]]
