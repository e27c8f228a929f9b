"""The subgraphs that a rank was given, read back from its memory."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from msgengine.hw.abi.format import LINE_BYTES
from msgengine.hw.abi.packet import DESCRIPTOR
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import HEADER, Opcode
from msgengine.sw.job.accesses import Accesses, accesses, decode
from msgengine.sw.wqe.fields import code_name

if TYPE_CHECKING:  # the driver imports this package, to explain a hang
    from msgengine.sw.driver.chip import Chip
    from msgengine.sw.driver.records import Record
    from msgengine.sw.driver.work import Image

CONSUMES_A_RECV = (Opcode.SEND, Opcode.WRITE_IMM)


class Qp(NamedTuple):
    """One end of a connection, by the number that WQEs carry."""

    rank: int
    number: int


@dataclass(eq=False)
class Subgraph:
    """`record` is that of its packet."""

    record: "Record"
    number: int
    engine: int
    context: int
    addr: int
    wqes: "list[Wqe]" = field(default_factory=list, repr=False)

    @property
    def rank(self) -> int:
        return self.record.rank

    def __str__(self) -> str:
        """Subgraph n runs on engine n as long as there are enough, so it is named only beyond."""
        subgraph = f" subgraph {self.number}" if self.number != self.engine else ""
        submission = f" of submission {self.record.submission}" if self.record.submission else ""
        return f"rank {self.rank} engine {self.engine}{subgraph}{submission}"


@dataclass(eq=False)
class Wqe:
    """The cycles are known only from events. They are the times at which waves show them."""

    subgraph: Subgraph
    index: int
    fields: dict[str, int]
    issued: int | None = None
    completed: int | None = None
    status: Status | None = None

    @property
    def rank(self) -> int:
        return self.subgraph.rank

    @property
    def opcode(self) -> int:
        return self.fields["opcode"]

    @property
    def name(self) -> str:
        return code_name(HEADER["opcode"], self.opcode) or f"opcode {self.opcode:#x}"

    @property
    def qp(self) -> Qp | None:
        return Qp(self.rank, self.fields["qp"]) if "qp" in self.fields else None

    @cached_property
    def accesses(self) -> Accesses:
        return accesses(self.fields)

    @property
    def title(self) -> str:
        """As in "WQE 7, RECV on QP 5"."""
        return f"WQE {self.index}, {self.name}{f' on QP {self.qp.number}' if self.qp else ''}"

    def __str__(self) -> str:
        return f"{self.subgraph} {self.title}"

    def writes(self, rank: int, span: range, peers: dict[Qp, Qp]) -> bool:
        """Whether it may write any of these bytes of that rank."""
        own, peer = self.accesses, peers.get(self.qp) if self.qp else None
        if peer and peer.rank == rank and overlap(own.remote, span):
            return True
        return self.rank == rank and overlap(own.target, span)


def overlap(a: range, b: range) -> bool:
    return max(a.start, b.start) < min(a.stop, b.stop)


def read_subgraphs(record: "Record", image: "Image") -> list[Subgraph]:
    """Those of one retired packet."""
    data = image.chip.device.read_memory(image.addr, image.size)
    subgraphs = []
    for number in range(image.subgraphs):
        fields = DESCRIPTOR.decode(data[number * LINE_BYTES : (number + 1) * LINE_BYTES])
        subgraph = Subgraph(record, number, fields["engine"], fields["context"], fields["wqe_addr"])
        start = subgraph.addr - image.addr
        wqes = decode(data[start : start + fields["wqes"] * LINE_BYTES])
        subgraph.wqes = [Wqe(subgraph, index, wqe) for index, wqe in enumerate(wqes)]
        subgraphs.append(subgraph)
    return subgraphs


def read_peers(chips: Sequence["Chip"]) -> dict[Qp, Qp]:
    """The far end of each connected QP."""
    qps = {end: Qp(end.rank, number) for chip in chips for number, end in chip.endpoints.items()}
    pairs = (pair for chip in chips for pair in chip.peers.items())
    return {qps[end]: qps[peer] for end, peer in pairs if end in qps and peer in qps}
