"""Which memory and QP numbers a job uses, whether it declares them or not."""

from dataclasses import dataclass, field

from msgengine.hw.abi.memory import HBM, MEMORIES
from msgengine.hw.abi.wqe import Opcode
from msgengine.hw.config import FULL
from msgengine.sw.job.accesses import accesses, decode
from msgengine.sw.job.model import End, Job, holds, merge


@dataclass
class Footprint:
    """One rank's."""

    touched: list[range]
    written: list[range] = field(default_factory=list)
    """Without what a bad address or key would keep from being written."""
    unconnected_qps: set[int] = field(default_factory=set)

    def largest_gap(self) -> range:
        """Of HBM."""
        used = merge([span for span in self.touched + self.written if holds(HBM, span)])
        starts = [HBM.start, *(span.stop for span in used)]
        stops = [*(span.start for span in used), HBM.stop]
        return max(map(range, starts, stops), key=len)


def footprints(job: Job) -> list[Footprint]:
    found = [Footprint(rank.declared) for rank in job.ranks]
    peers, longest_send, recvs = job.peers(), 0, []
    for number, (rank, own) in enumerate(zip(job.ranks, found, strict=True)):
        for wqe in decode(b"".join(rank.subgraphs)):
            sources, target, remote = accesses(wqe)
            own.touched += sources
            if "qp" not in wqe:
                own.written += [target for memory in MEMORIES if holds(memory, target)]
            elif (peer := peers.get(End(number, wqe["qp"]))) is None:
                if wqe["qp"] < FULL.qps:
                    own.unconnected_qps.add(wqe["qp"])
            elif not rank.allows(wqe["lkey"], sources[0] if sources else target):
                continue
            elif wqe["opcode"] == Opcode.SEND:
                longest_send = max(longest_send, wqe["length"])
            elif wqe["opcode"] == Opcode.RECV:
                recvs.append((own, target))
            elif job.ranks[peer.rank].allows(wqe["rkey"], remote):
                found[peer.rank].written.append(remote)
    for own, buffer in recvs:  # A RECV may offer far more than any message fills.
        own.written.append(buffer[:longest_send])
    return found
