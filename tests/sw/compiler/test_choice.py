"""What `auto` picks, and how near its estimates are to the RTL."""

import numpy as np
import pytest

from msgengine import Cluster
from msgengine.sw.arguments import compile_collective
from msgengine.sw.topology import Topology


@pytest.mark.parametrize(
    ("ranks", "size", "algorithm"),
    [
        (4, 1 << 10, "one_shot"),
        (16, 4 << 10, "one_shot"),
        (16, 1 << 20, "direct"),
        (32, 1 << 10, "one_shot"),
        (32, 4 << 20, "hierarchical"),
    ],
)
def test_auto_follows_size_and_racks(ranks, size, algorithm):
    program = compile_collective(Topology(ranks), "all_reduce", size // 2, "bf16")
    assert program.algorithm == algorithm
    heading, best, *rivals = program.explain().splitlines()
    assert best.startswith(f"* {algorithm}")
    assert "estimate us" in heading and len(rivals) == 5


def test_a_slower_network_favours_fewer_hops():
    fast, slow = (Topology(16, path_ns=path_ns) for path_ns in (500, 50_000))
    chosen = [compile_collective(each, "all_reduce", 1 << 18, "float32") for each in (fast, slow)]
    assert [program.algorithm for program in chosen] == ["direct", "one_shot"]


@pytest.mark.parametrize("algorithm", ["one_shot", "direct", "ring", "halving_doubling", "tree"])
def test_estimates_are_within_a_tenth_of_the_rtl(algorithm):
    with Cluster(4, "native") as cluster:
        for count in (256, 1 << 16):
            result = cluster.all_reduce([np.ones(count, np.float32)] * 4, algorithm=algorithm)
            (only,) = cluster.compile("all_reduce", count, "float", algorithm=algorithm).candidates
            assert only.estimate.time_ns / 1000 == pytest.approx(result.time_us, rel=0.1)


@pytest.mark.parametrize(("in_place", "most_us"), [(False, 4), (True, 4.5)])
def test_a_small_all_reduce_in_a_rack(in_place, most_us):
    with Cluster(16, "native") as cluster:
        result = cluster.all_reduce([np.ones(1024, np.float32)] * 16, in_place=in_place)
    assert (np.array(result.outputs) == 16).all()
    assert result.time_us <= most_us


def test_a_hop_to_a_new_peer_delays_the_hop_before():
    """On `native`, halving_doubling takes 19.0 us here and direct 17.1."""
    program = compile_collective(Topology(4), "reduce_scatter", 2 << 20, "bf16")
    estimates = {each.algorithm: each.estimate.time_ns for each in program.candidates}
    assert program.algorithm == "direct"
    assert estimates["halving_doubling"] == pytest.approx(19_000, rel=0.05)


def test_more_messages_than_the_window_cost_round_trips():
    """On `native`, direct takes 22 us here and hierarchical 17."""
    program = compile_collective(Topology(48), "all_reduce", 32 << 10, "bf16")
    estimates = {each.algorithm: each.estimate.time_ns for each in program.candidates}
    assert program.algorithm == "hierarchical"
    assert estimates["direct"] == pytest.approx(22_000, rel=0.1)
