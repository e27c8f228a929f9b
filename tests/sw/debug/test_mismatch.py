"""A wrong byte is followed back to the WQE, and the race, that made it."""

import re

import numpy as np
import pytest

from msgengine import Cluster, Subgraph, exec_job
from msgengine.sw.debug.debugger import Debugger


def explanation(job, sim, seed=0):
    mismatches = exec_job(job, sim, seed=seed).mismatches
    return mismatches[0].message.splitlines() if mismatches else None


def one_rank(*subgraphs, addr, data):
    rank = {"subgraphs": subgraphs, "memory": [b"abcdefgh" * 3]}
    return {"ranks": [rank | {"expected": [{"addr": addr, "data": data}]}]}


def test_a_dropped_dependency_on_the_rtl(planted):
    wrong, writer, cause, advice = explanation(planted / "dropped_dependency", "verilator")
    # Element 256 is 257 * (1 + 2 + 3 + 4), and lacks the share of rank 1.
    assert re.match(r"rank 0, .*expected 2570.0 .*got 2056.0 .*element 256$", wrong)
    assert "last written by rank 0 engine 0 WQE 8, REDUCE, in cycles" in writer
    issued, written = re.fullmatch(
        r"Cause: a dependency is missing: rank 2 engine 0 WQE 2, REDUCE, issued in cycle (\d+) to "
        r"read 0x2000, before WQE 0, RECV on QP 1, had written it in cycle (\d+). "
        r"WQE 2 must wait for WQE 0, as with wqe_sync=2.",
        cause,
    ).groups()
    assert int(issued) < int(written)
    assert advice.startswith(f"Look at cycle {issued}: --waves wrong.fst --waves-ranks 2")


def test_the_reference_blames_the_same_wqe_in_every_order_that_goes_wrong(planted):
    stories = [explanation(planted / "dropped_dependency", "reference", seed) for seed in range(12)]
    causes = {line for story in filter(None, stories) for line in story if "Cause" in line}
    assert len(causes) == 1
    assert "rank 2 engine 0 WQE 2, REDUCE" in causes.pop()


def test_a_source_overwritten_too_early():
    graph = Subgraph()
    graph.copy(0x100, 0, 8)
    graph.set(0, 0)
    job = one_rank(graph, addr=0x100, data=b"abcdefgh")
    story = next(filter(None, (explanation(job, "reference", seed) for seed in range(20))))
    assert story[2] == (
        "Cause: a dependency is missing: WQE 1, SET, overwrote 0x0, while rank 0 engine 0 WQE 0, "
        "COPY, still had to read it. WQE 1 must wait for WQE 0, as with wqe_sync=1."
    )


def test_two_writes_in_the_wrong_order():
    graph = Subgraph()
    graph.copy(0x100, 0, 8)
    graph.set(0x100, 0)
    job = one_rank(graph, addr=0x100, data=bytes(8))
    story = next(filter(None, (explanation(job, "reference", seed) for seed in range(20))))
    assert story[2].endswith("WQE 1, SET, wrote it at the same time.")


@pytest.mark.parametrize("seed", range(3))
def test_a_wrong_field_is_not_called_a_race(seed):
    graph = Subgraph()
    graph.copy(0x100, 1, 8)
    graph.copy(0x200, 0x100, 8, wqe_sync=1)
    graph.set(0x100, 0, wqe_sync=1)
    assert explanation(one_rank(graph, addr=0x200, data=b"abcdefgh"), "reference", seed)[2:5] == [
        "Nothing raced in this run. Check the inputs, and the WQEs that led to it:",
        "  rank 0 engine 0 WQE 1, COPY",
        "  rank 0 engine 0 WQE 0, COPY",
    ]


def test_a_byte_that_nothing_wrote():
    graph = Subgraph()
    graph.copy(0x100, 0, 4)
    story = explanation(one_rank(graph, addr=0x100, data=b"abcdefgh"), "reference")
    assert story[1:] == ["No WQE wrote address 0x104 of rank 0."]


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("algorithm", ["ring", "direct", "one_shot", "halving_doubling", "tree"])
def test_a_sound_collective_is_accused_of_no_race(algorithm, in_place):
    debugger = Debugger(events=True)
    with Cluster(4, "reference", engines=2, seed=5) as cluster, debugger.watch(cluster.driver):
        result = cluster.all_reduce([np.ones(64, np.int32)] * 4, "sum", algorithm, in_place)
    for rank, addr in enumerate(result.output_addrs):
        for element in range(0, 64, 8):
            assert "Nothing raced" in debugger.explain(rank, addr + 4 * element)
