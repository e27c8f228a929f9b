"""The checks that need no order: each WQE's rules, QP and keys, and how messages pair up."""

from bisect import bisect_right
from collections import Counter
from itertools import accumulate

from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import Opcode
from msgengine.hw.config import FULL
from msgengine.sw.job.model import End, Rank, merge, region_span
from msgengine.sw.names import counted
from msgengine.sw.verify.problems import Findings, show_span
from msgengine.sw.verify.program import Program, Wqe
from msgengine.sw.wqe.legality import check


def check_legality(program: Program, findings: Findings) -> None:
    owners: dict[End, Wqe] = {}
    for wqe in program.wqes:
        if (status := check(wqe.word, wqe.index)) is not Status.OK:
            findings.add("illegal", f"{wqe}: {status.name}. {status.description}", wqe)
        elif "qp" not in wqe.fields:
            continue
        elif (end := wqe.end) not in program.peers:
            message = f"{wqe}: {Status.QP_UNMAPPED.name}. The job does not connect QP {end.qp}."
            findings.add("illegal", message, wqe)
        elif (owner := owners.setdefault(end, wqe)).thread is not wqe.thread:
            message = f"{owner} and {wqe} share QP {end.qp}, but a QP belongs to one subgraph"
            findings.add("illegal", message, owner, wqe)
            owners[end] = wqe


def check_calls(program: Program, findings: Findings) -> None:
    for wqe in program.wqes:
        if wqe.opcode is Opcode.CALL:
            message = f"{wqe} runs routine {wqe.fields['routine']:#x}, which may touch any memory"
            findings.add("race", f"{message}; run the job to check it", wqe, certain=False)


def check_contexts(program: Program, findings: Findings) -> None:
    engines = program.job.engines or FULL.engines
    for rank, subgraphs in Counter(thread.rank for thread in program.threads).items():
        if subgraphs > (contexts := engines * FULL.contexts):
            findings.add(
                "deadlock",
                f"rank {rank} has {subgraphs} subgraphs, which must all run at once, but only "
                f"{contexts} contexts on {counted(engines, 'engine')}",
            )


def check_bounds(program: Program, findings: Findings) -> None:
    ranks = program.job.ranks
    declared = [_declared(rank) for rank in ranks]
    for wqe in program.wqes:
        rank = wqe.thread.rank
        if "qp" in wqe.fields:
            local = wqe.sources[0] if wqe.sources else wqe.target
            _check_key(wqe, "lkey", local, ranks[rank], rank, findings)
            if wqe.remote:
                peer = program.peers[wqe.end].rank
                _check_key(wqe, "rkey", wqe.remote, ranks[peer], peer, findings)
        elif ranks[rank].regions:
            for span in dict.fromkeys((*wqe.sources, wqe.target)):
                if span and not declared[rank].holds(span):
                    verb = "writes" if span == wqe.target else "reads"
                    message = f"{wqe} {verb} {show_span(span)}, which no one region or image holds"
                    findings.add("bounds", message, wqe)


def _check_key(wqe: Wqe, name: str, span: range, rank: Rank, owner: int, found: Findings) -> None:
    if not span:
        return
    key = wqe.fields[name]
    if (region := rank.regions.get(key)) is None:
        fault = f"rank {owner} has no region with that key"
    elif not rank.allows(key, span):
        fault = f"its region, {show_span(region_span(region))}, does not hold {show_span(span)}"
    elif name == "rkey" and not region.remote_write:
        fault = f"its region on rank {owner} does not allow remote writes"
    else:
        return
    found.add("bounds", f"{wqe} has {name} {key:#x}, but {fault}", wqe)


def _declared(rank: Rank) -> "_Reach":
    """The hardware checks no key on the chip, so this is the only guard against an overrun."""
    regions = [region_span(region) for region in rank.regions.values()]
    covered = _Reach(regions)
    return _Reach(regions + merge([span for span in rank.declared if not covered.holds(span)]))


class _Reach:
    def __init__(self, spans: list[range]) -> None:
        spans = sorted(spans, key=lambda span: span.start)
        self._starts = [span.start for span in spans]
        self._furthest = [0, *accumulate((span.stop for span in spans), max)]

    def holds(self, span: range) -> bool:
        """Whether one of the spans holds all of this one."""
        return span.stop <= self._furthest[bisect_right(self._starts, span.start)]


def check_messages(program: Program, findings: Findings) -> None:
    for end, route in program.routes.items():
        sends, recvs, peer = route.consumers, route.recvs, program.peers[end]
        for send, recv in zip(sends, recvs, strict=False):
            sent, room = send.fields["length"], recv.fields["length"]
            if send.opcode is Opcode.SEND and sent > room:
                message = f"{send} sends {sent:,} bytes, but {recv} has room for {room:,}"
                findings.add("mismatch", message, send, recv)
        if len(sends) != len(recvs):
            first = max(sends, recvs, key=len)[min(len(sends), len(recvs))]
            findings.add(
                "mismatch",
                f"{first} has no partner: rank {end.rank} sends {counted(len(sends), 'message')} "
                f"on QP {end.qp}, and rank {peer.rank} posts {counted(len(recvs), 'RECV')} on QP "
                f"{peer.qp}",
                first,
            )
