"""Whether a file is right by MSCCL's own rules."""

from pathlib import Path

from msgengine.sw.infile import read_file
from msgengine.sw.msccl.dataflow import Dataflow
from msgengine.sw.msccl.model import Algorithm
from msgengine.sw.msccl.order import Order
from msgengine.sw.msccl.parser import MOST_BYTES, parse
from msgengine.sw.names import counted
from msgengine.sw.verify.problems import Findings, Verdict


def verify_file(path: Path) -> Verdict:
    return judge(parse(read_file(path, MOST_BYTES), str(path)))[0]


def judge(algorithm: Algorithm) -> tuple[Verdict, dict[bool, Dataflow]]:
    """The verdict, and the dataflow of each declared mode up to the first with a problem."""
    findings, flows = Findings(), {}
    order = Order(algorithm, findings)
    for in_place in algorithm.modes:
        if not findings.problems:
            flows[in_place] = Dataflow(algorithm, order, in_place, findings)
    notes = []
    if findings.problems:
        notes += [f"{sharing}, which is not allowed" for sharing in order.shared_fifos[:1]]
    else:
        for sharing in order.shared_fifos:
            findings.add("illegal", f"{sharing}, but each end of a channel belongs to one tb")
    if algorithm.ambiguous:
        notes.append(
            f"the src and dst of {algorithm.ambiguous} differ; src is taken as the local operand, "
            "as in the runtimes, but MSCCL's compiler means the remote one by it"
        )
    steps, ranks = counted(len(algorithm.steps), "step"), counted(algorithm.ranks, "rank")
    subject = f"{algorithm.source}, {steps} on {ranks}"
    return findings.verdict(subject, algorithm.collective, notes), flows
