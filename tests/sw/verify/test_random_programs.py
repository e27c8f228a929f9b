"""Random programs that nobody designed: whatever is accepted ends, and ends the same way."""

import random

import pytest

from msgengine import Subgraph, exec_job, verify

SLOTS, FLAGS = range(0, 96, 8), range(96, 112, 8)


def random_job(seed):
    """Two subgraphs on each of two ranks, over so little memory that they collide."""
    draw = random.Random(seed)
    graphs = [[Subgraph(), Subgraph()] for _ in range(2)]

    def flow(graph):
        back = draw.randint(0, min(2, len(graph)))
        return {"wqe_sync": back, **{f: draw.random() < 0.3 for f in ("fence", "sync", "rx_sync")}}

    for _ in range(draw.randint(3, 9)):
        rank, lane = draw.randrange(2), draw.randrange(2)
        graph, peer = graphs[rank][lane], graphs[1 - rank][lane]
        a, b, flag = draw.choice(SLOTS), draw.choice(SLOTS), draw.choice(FLAGS)
        kind = draw.choice(["send", "write", "imm", "copy", "add", "set", "set", "flag"])
        if kind == "send":
            graph.send(lane, a, 8, 1, **flow(graph))
        elif kind in ("write", "flag"):
            graph.write(lane, a, 8, 1, flag if kind == "flag" else b, 1, **flow(graph))
        elif kind == "imm":
            graph.write_imm(lane, a, 8, 1, b, 1, **flow(graph))
        elif kind == "copy":
            graph.copy(a, b, 8, **flow(graph))
        elif kind == "add":
            graph.reduce(a, a, b, 2, "int32", **flow(graph))
        else:
            graph.copy(a, b, 8, fence=True)
            graph.set(flag, draw.randint(1, 2), add=draw.random() < 0.7, **flow(graph))
        if kind in ("send", "imm"):
            peer.recv(lane, b, 8, 1, **flow(peer))
        if kind in ("set", "flag"):
            waiter = draw.choice(graphs[1 - rank if kind == "flag" else rank])
            compare, value = draw.choice([">=", ">=", ">", "==", "!=", "<="]), draw.randint(0, 2)
            waiter.wait(flag, compare, value, subtract=draw.random() < 0.3, **flow(waiter))
            waiter.copy(draw.choice(SLOTS), a, 8)
    return {
        "qps": [{"ranks": [0, 1], "numbers": [lane, lane]} for lane in range(2)],
        "ranks": [
            {
                "subgraphs": own,
                "regions": {"key": 1, "addr": 0, "size": FLAGS.stop},
                "memory": draw.randbytes(SLOTS.stop) + bytes(FLAGS.stop - FLAGS.start),
            }
            for own in graphs
        ],
    }


def outcome(job, seed):
    result = exec_job(job, "reference", engines=1, seed=seed)
    return result.ok, *(result.read(rank, 0, FLAGS.stop) for rank in range(2))


@pytest.mark.parametrize("programs", [300, pytest.param(3000, marks=pytest.mark.signoff)])
def test_verdicts_agree_with_the_reference(programs):
    accepted = 0
    for seed in range(programs):
        job = random_job(seed)
        if verify(job).ok:
            accepted += 1
            outcomes = {outcome(job, order) for order in range(10)}
            assert [ok for ok, *_ in outcomes] == [True], f"seed {seed}"
    assert programs // 10 < accepted < programs // 2
