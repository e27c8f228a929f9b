"""Running jobs, and judging them by their own expected values."""

import numpy as np
import pytest

from msgengine import RunError, Status, Subgraph, UsageError, exec_job
from msgengine.hw.abi.memory import HBM, SRAM

TOP = HBM.stop - 8


def transfer(qp=12287, length=8):
    """From address 0 of rank 0 to the top of rank 1's HBM, and on into its SRAM."""
    sender, receiver = Subgraph(), Subgraph()
    sender.send(qp, 0, length, 0xFFFF_FFFF)
    receiver.recv(3, TOP, 8, 0)
    receiver.copy(SRAM.start, TOP, 8, wqe_sync=1)
    return {
        "watchdog_log2": 10,
        "qps": [{"ranks": [0, 1], "numbers": [12287, 3], "nic": 11}],
        "ranks": [
            {
                "subgraphs": [sender],
                "regions": [{"key": 0xFFFF_FFFF, "addr": 0, "size": len(HBM)}],
                "memory": [b"8 bytes!"],
            },
            {
                "subgraphs": [receiver],
                "regions": [{"key": 0, "addr": TOP, "size": 8}],
                "expected": [{"addr": SRAM.start, "data": b"8 bytes!"}],
            },
        ],
    }


@pytest.mark.parametrize("sim", ["reference", "verilator"])
def test_a_job_chooses_its_addresses_keys_and_qps(sim):
    result = exec_job(transfer(), sim)
    result.check()
    assert (result.sim, result.read(1, TOP + 2, 5)) == (sim, b"bytes")
    assert (result.cycles is None) == (sim == "reference")


@pytest.mark.parametrize("sim", ["reference", "icarus"])
def test_a_qp_below_a_connected_one_is_unmapped(sim):
    (completion, memory) = exec_job(transfer(qp=40), sim).mismatches
    assert (completion.rank, completion.expected, completion.actual) == (0, "OK", "QP_UNMAPPED")
    assert (memory.rank, memory.addr) == (1, SRAM.start)


def test_a_legal_but_wrong_wqe_is_a_mismatch():
    result = exec_job(transfer(length=5), "reference")
    with pytest.raises(RunError) as caught:
        result.check()
    assert str(caught.value).splitlines()[0] == (
        "rank 1, address 0x4000000005: expected 0x65, got 0x00; "
        "3 of the 8 bytes from 0x4000000000 differ, and this is byte 5"
    )


@pytest.mark.parametrize(
    ("length", "completion", "differences"),
    [
        (9, {"status": "REMOTE_LENGTH", "wqe_index": 0}, []),
        (9, {"status": Status.REMOTE_LENGTH, "wqe_index": 1}, [("1", "0")]),
        (9, {"status": "local_access"}, [("LOCAL_ACCESS", "REMOTE_LENGTH")]),
        (8, {"status": "REMOTE_LENGTH"}, [("REMOTE_LENGTH", "OK")]),
        (8, {"overflow": True}, [("True", "False")]),
    ],
)
def test_expected_completions(length, completion, differences):
    job = transfer(length=length)
    job["ranks"][0]["completion"] = completion
    del job["ranks"][1]["expected"]
    result = exec_job(job, "reference")
    assert [(each.expected, each.actual) for each in result.mismatches] == differences


def test_the_driver_keeps_out_of_undeclared_memory():
    """Its rings and the WQEs themselves would be at address 0, which must read as zero."""
    graph = Subgraph()
    graph.copy(1 << 16, 0, 1 << 16)
    result = exec_job({"ranks": [{"subgraphs": graph}]}, "reference")
    assert result.read(0, 1 << 16, 1 << 16) == bytes(1 << 16)
    assert (result.ok, "NOT CHECKED" in str(result)) == (True, True)
    with pytest.raises(UsageError, match="neither names nor writes"):
        result.read(0, 1 << 20, 1)


def test_subgraphs_get_the_engines_that_they_need():
    graphs = [Subgraph() for _ in range(9)]
    for graph in graphs:
        graph.set(0, 1, add=True)
        graph.wait(0, "==", 9)
    job = {"ranks": [{"subgraphs": graphs, "expected": np.array([9], np.uint64)}]}
    result = exec_job(job, "verilator")
    assert (result.ok, result.topology.engines) == (True, 2)
    with pytest.raises(UsageError, match="9 subgraphs"):
        exec_job(job | {"engines": 1}, "verilator")
