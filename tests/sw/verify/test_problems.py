"""Each kind of problem, beside the nearest job that does not have it."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from msgengine import RunError, Subgraph, exec_job, verify

RING = runpy.run_path(str(Path(__file__).parents[3] / "examples/ring_by_hand.py"))
KEY, A, B, C, FLAG = 1, 0x100, 0x200, 0x300, 0x800
REGION = {"key": KEY, "addr": 0, "size": 0x1000}


def job(*ranks, **keys):
    """Each rank is a subgraph or a list of them. QP 0 joins ranks 0 and 1."""
    qps = [{"ranks": [0, 1], "numbers": [0, 0]}] if len(ranks) > 1 else []
    return {"ranks": [{"subgraphs": r, "regions": [REGION]} for r in ranks], "qps": qps, **keys}


def graphs(count=2):
    return [Subgraph() for _ in range(count)]


def found(job):
    """A question mark after a kind stands for doubt."""
    return sorted({p.kind + "?" * (not p.certain) for p in verify(job).problems})


def ring(careless=None):
    data, scratch = SimpleNamespace(addr=0, key=1), SimpleNamespace(addr=0x1000, key=2)
    buffer = {"addr": 0, "size": 4096}
    return {
        "collective": {"name": "all_reduce"},
        "qps": [{"ranks": [rank, (rank + 1) % 4], "numbers": [0, 1]} for rank in range(4)],
        "ranks": [
            {
                "subgraphs": RING["ring_subgraph"](rank, data, scratch, 0, 1, rank == careless),
                "regions": [{"key": 1, **buffer}, {"key": 2, "addr": 0x1000, "size": 1024}],
                "input": buffer,
                "output": buffer,
            }
            for rank in range(4)
        ],
    }


def test_the_papers_ring_is_accepted():
    verdict = verify(ring())
    verdict.check()
    assert (verdict.subject, verdict.collective) == (
        "job of 60 WQEs in 4 subgraphs on 4 ranks",
        "all_reduce",
    )


def test_the_ring_without_one_wqe_sync_races():
    verdict = verify(ring(careless=2))
    assert {(2, 0, 0), (2, 0, 2)} in [set(p.wqes) for p in verdict.problems if p.kind == "race"]
    with pytest.raises(RunError, match=r"rank 2 subgraph 0 WQE 2 \(REDUCE\)"):
        verdict.check()


def test_illegal_wqes_and_qps():
    first, second, peer = graphs(3)
    first.raw(bytes(64))
    first.nop(wqe_sync=2)
    first.send(7, A, 8, KEY)
    first.send(0, A, 8, KEY)
    second.send(0, A, 8, KEY)
    problems = verify(job([first, second], peer)).problems
    assert {problem.kind for problem in problems} == {"illegal"}
    causes = ["BLANK_WQE", "BAD_WQE_SYNC", "QP_UNMAPPED", "share QP 0"]
    for index, (problem, cause) in enumerate(zip(problems, causes, strict=True)):
        assert cause in problem.message
        assert problem.wqes[0] == (0, 0, index)


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        ((0xFF8, 8, KEY, 0xFF8, KEY), None),
        ((0x5000, 0, 9, 0x5000, 9), None),
        ((0xFF9, 8, KEY, A, KEY), "lkey 0x1, but its region"),
        ((A, 8, KEY, 0xFF9, KEY), "rkey 0x1, but its region"),
        ((A, 8, 2, A, KEY), "rank 0 has no region"),
        ((A, 8, KEY, A, 3), "rank 1 has no region"),
        ((A, 8, KEY, A, 2), "does not allow remote writes"),
    ],
)
def test_keys(write, cause):
    graph = Subgraph()
    graph.write(0, *write)
    both = job(graph, [])
    both["ranks"][1]["regions"].append(REGION | {"key": 2, "remote_write": False})
    problems = verify(both).problems
    assert [(p.kind, cause in p.message) for p in problems] == [("bounds", True)] * bool(cause)
    assert exec_job(both, "reference").ok == (cause is None)


@pytest.mark.parametrize(("stride", "kinds"), [(0x6F0, []), (0x700, ["bounds"])])
def test_the_last_source_of_a_reduce_stays_in_bounds(stride, kinds):
    graph = Subgraph()
    graph.reduce(0, A, B, 8, "int32", sources=4, stride=stride)
    assert found(job(graph)) == kinds


@pytest.mark.parametrize(
    ("sends", "recvs", "kinds"),
    [
        ([8, 0], [8, 0], []),
        ([4], [8], []),
        ([9], [8], ["mismatch"]),
        ([8, 8], [8], ["deadlock", "mismatch"]),
        ([], [8], ["deadlock", "mismatch"]),
    ],
)
def test_messages_pair_up(sends, recvs, kinds):
    sender, receiver = graphs()
    for length in sends:
        sender.send(0, A, length, KEY)
    for length in recvs:
        receiver.recv(0, A, length, KEY)
    assert found(job(sender, receiver)) == kinds


@pytest.mark.parametrize(("gap", "kinds"), [(62, []), (63, ["deadlock"])])
def test_the_window_is_finite(gap, kinds):
    both = graphs()
    for graph in both:
        graph.recv(0, A, 8, KEY)
        for _ in range(gap):
            graph.nop()
        graph.send(0, B, 8, KEY)
    assert found(job(*both)) == kinds
    assert exec_job(job(*both), "reference").ok == (not kinds)


def test_a_deadlock_is_told_as_its_cycle():
    both = graphs()
    for graph in both:
        graph.send(0, B, 8, KEY, fence=True)
        graph.recv(0, A, 8, KEY)
    (problem,) = verify(job(*both)).problems
    assert problem.message == "; ".join(
        f"rank {rank} subgraph 0 WQE 1 (RECV) is held, through fence, by WQE 0 (SEND), which "
        f"needs rank {1 - rank} subgraph 0 WQE 1 (RECV)"
        for rank in range(2)
    )


def test_a_parked_send_holds_back_its_qp():
    sender, receiver = graphs()
    sender.send(0, A, 8, KEY)
    sender.write(0, B, 8, KEY, FLAG, KEY)
    receiver.wait(FLAG, "==", 5)
    receiver.recv(0, A, 8, KEY)
    (problem,) = verify(job(sender, receiver)).problems
    assert (problem.kind, (0, 0, 1) in problem.wqes) == ("deadlock", True)


@pytest.mark.parametrize(("count", "kinds"), [(8, []), (9, ["deadlock"])])
def test_subgraphs_fit_the_contexts(count, kinds):
    assert found(job(graphs(count), engines=1)) == kinds


@pytest.mark.parametrize(
    ("first", "second", "kinds"),
    [
        ({}, {}, ["race"]),
        ({}, {"rx_sync": True}, ["race"]),
        ({"sync": True}, {"fence": True}, ["race"]),
        ({"fence": True}, {}, []),
        ({}, {"wqe_sync": 1}, []),
        ({}, {"sync": True}, []),
    ],
)
@pytest.mark.parametrize("hazard", [(C, B + 15), (A + 15, C), (B + 15, C)])
def test_flow_control_orders_hazards(first, second, kinds, hazard):
    graph = Subgraph()
    graph.copy(B, A, 16, **first)
    graph.copy(*hazard, 16, **second)
    assert found(job(graph)) == kinds


def test_neighbours_and_readers_do_not_race():
    first, second = graphs()
    first.copy(B, A, 16)
    second.copy(B + 16, A, 16)
    assert found(job([first, second])) == []
    second.copy(C, B + 15, 1, sync=True)
    assert found(job([first, second])) == ["race"]


@pytest.mark.parametrize(("verb", "kinds"), [("send", []), ("write_imm", ["race"])])
def test_write_imm_places_its_data_without_a_recv(verb, kinds):
    sender, receiver = graphs()
    getattr(sender, verb)(0, A, 8, KEY, *([A, KEY] if verb == "write_imm" else []))
    receiver.copy(B, A, 8, fence=True)
    receiver.recv(0, A, 8, KEY)
    assert found(job(sender, receiver)) == kinds


@pytest.mark.parametrize(("flag_bytes", "read", "kinds"), [(8, A, []), (16, FLAG + 8, ["race"])])
def test_a_flag_vouches_for_earlier_messages_only(flag_bytes, read, kinds):
    sender, receiver = graphs()
    sender.set(B, 5, fence=True)
    sender.write(0, A, 64, KEY, A, KEY)
    sender.write(0, B, flag_bytes, KEY, FLAG, KEY)
    receiver.wait(FLAG, "==", 5)
    receiver.copy(C, read, 8)
    assert found(job(sender, receiver)) == kinds


@pytest.mark.parametrize(
    ("waits", "initial", "kinds"),
    [
        ([2], 0, []),
        ([1, 1], 0, []),
        ([3], 1, []),
        ([1], 0, ["race"]),
        ([2], 1, ["race"]),
        ([3], 0, ["deadlock"]),
    ],
)
@pytest.mark.parametrize("held_up", [False, True])
def test_counting_semaphores(waits, initial, kinds, held_up):
    """The consumer reads the first producer's data. Held up, the second adds late in the run."""
    consumer, first, second = graphs(3)
    if held_up:
        second.wait(FLAG + 8, "==", 0)
    for producer, addr in ((first, A), (second, A + 8)):
        producer.copy(addr, B, 8, fence=True)
        producer.set(FLAG, 1, add=True)
    for value in waits:
        consumer.wait(FLAG, ">=", value, subtract=True)
    consumer.copy(C, A, 8)
    three = job([consumer, first, second])
    three["ranks"][0]["memory"] = {"addr": FLAG, "data": np.array([initial], np.uint64)}
    assert found(three) == kinds


def test_a_value_that_may_be_missed_is_not_passed():
    setter, waiter = graphs()
    setter.set(FLAG, 1)
    setter.wait(FLAG + 8, "==", 0)
    setter.set(FLAG, 2)
    waiter.wait(FLAG, "==", 1)
    for order in ([setter, waiter], [waiter, setter]):
        assert found(job(order)) in (["deadlock"], ["deadlock?"])


def test_waits_that_compete_are_doubted():
    producer, *consumers = graphs(3)
    producer.set(FLAG, 2, add=True)
    for consumer in consumers:
        consumer.wait(FLAG, ">=", 1, subtract=True)
    assert found(job([producer, *consumers])) == ["deadlock?"]


def test_a_counter_that_wraps_is_doubted():
    """Before the add, the WAIT is met as well, so it proves nothing about the COPY."""
    producer, consumer = graphs()
    producer.copy(A, B, 8, fence=True)
    producer.set(FLAG, 2, add=True)
    consumer.wait(FLAG, ">=", 1)
    consumer.copy(C, A, 8)
    both = job([producer, consumer])
    both["ranks"][0]["memory"] = {"addr": FLAG, "data": "ff" * 8}
    assert found(both) == ["deadlock?"]


def test_a_wait_on_data_is_doubted():
    graph = Subgraph()
    graph.reduce(FLAG, A, B, 2, "int32", fence=True)
    graph.wait(FLAG, "==", 0)
    (problem,) = verify(job(graph)).problems
    assert (problem.certain, "depends on data" in problem.message) == (False, True)


def all_reduce(op="sum", **changed):
    """Two ranks swap their inputs at A, and reduce into C."""
    both = graphs()
    for graph in both:
        graph.recv(0, B, 64, KEY)
        graph.send(0, A, 64, KEY)
        fields = {"dst": C, "src_a": A, "src_b": B, "count": 16, "dtype": "float32"} | changed
        graph.reduce(**fields, op="scaled_sum" if "scale" in changed else "sum", sync=True)
    made = job(*both, collective={"name": "AllReduce", "op": op})
    for rank in made["ranks"]:
        rank |= {"input": {"addr": A, "size": 64}, "output": {"addr": C, "size": 64}}
    return made


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        ({}, None),
        ({"op": "avg", "scale": 0.5}, None),
        ({"op": "avg"}, "should hold 0.5 times"),
        ({"op": "max"}, "applies SUM, not MAX"),
        ({"dtype": "int32"}, "reduces INT32, not FLOAT32"),
        ({"count": 15}, "4 bytes at 0x33c"),
        ({"src_b": A}, "holds 2 times rank 0's input"),
        ({"src_b": B + 4}, "different parts"),
        ({"src_b": FLAG}, "holds no rank's input"),
        ({"dst": A}, "no WQE writes it"),
    ],
)
def test_wrong_results(changed, cause):
    problems = verify(all_reduce(**changed)).problems
    assert {problem.kind for problem in problems} == ({"wrong_result"} if cause else set())
    assert not cause or cause in problems[0].message


def test_out_of_place_the_input_survives():
    made = all_reduce()
    made["ranks"][1]["subgraphs"].copy(A, C, 4, sync=True)
    (problem,) = verify(made).problems
    assert (problem.message.startswith("rank 1's input"), problem.wqes) == (True, [(1, 0, 3)])


@pytest.mark.parametrize(("verb", "kinds"), [("write_imm", []), ("write", ["wrong_result"])])
def test_a_barrier_hears_from_every_rank(verb, kinds):
    sender, receiver = graphs()
    getattr(sender, verb)(0, A, 0, KEY, A, KEY)
    if verb == "write_imm":
        receiver.recv(0, A, 0, KEY)
    assert found(job(sender, receiver, collective={"name": "barrier"})) == kinds


def test_a_pattern_doubled_to_gigabytes_is_not_followed():
    graph, size = Subgraph(), 1 << 32
    for log2 in range(32):
        graph.copy(1 << log2, 0, 1 << log2, fence=True)
    buffers = {"input": {"addr": 0, "size": size}, "output": {"addr": size, "size": size}}
    graph.copy(size, 0, size - 1)
    made = {"ranks": [{"subgraphs": graph, **buffers}], "collective": {"name": "broadcast"}}
    assert found(made) == ["wrong_result", "wrong_result?"]


def test_a_flood_of_problems_is_cut_short():
    verdict = verify(job(bytes(64 * 1000)))
    assert (len(verdict.problems), verdict.omitted) == (20, 980)
    assert str(verdict).endswith("and 980 more")
