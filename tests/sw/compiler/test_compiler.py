"""What the compiler makes of the ring, and of schedules that it has never seen."""

import random
from collections import Counter
from functools import partial

import numpy as np
import pytest

from msgengine import Cluster, UsageError, verify
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import Opcode, Operator
from msgengine.sw.arguments import compile_collective
from msgengine.sw.compiler import Binding
from msgengine.sw.job.compile import job_of
from msgengine.sw.schedule import Space
from msgengine.sw.schedule.evaluate import Expected
from msgengine.sw.topology import Topology
from msgengine.sw.wqe import legality

ADDRESSES = {Space.INPUT: 0, Space.OUTPUT: 64 << 30, Space.SCRATCH: 128 << 30}


def decoded(program, rank):
    """The fields of each WQE of each subgraph. All must be legal."""
    qps = {link: number for number, link in enumerate(program.links(rank))}
    subgraphs = []
    for subgraph in program.subgraphs(rank, Binding(ADDRESSES, dict.fromkeys(Space, 1), qps)):
        data = bytes(subgraph)
        words = [int.from_bytes(data[at : at + 64], "little") for at in range(0, len(data), 64)]
        assert {legality.check(word, index) for index, word in enumerate(words)} == {Status.OK}
        subgraphs.append([legality.decode(word) for word in words])
    return subgraphs


@pytest.mark.parametrize("in_place", [False, True])
def test_the_ring_posts_its_recvs_first_and_waits_for_no_send(cluster, in_place):
    program = cluster.compile("all_reduce", 100, "float32", algorithm="ring", in_place=in_place)
    (wqes,) = decoded(program, 0)
    assert [(Opcode(wqe["opcode"]).name, wqe["wqe_sync"]) for wqe in wqes] == [
        *[("RECV", 0)] * 6,
        *[("SEND", 0), ("REDUCE", 7), ("SEND", 1), ("REDUCE", 8), ("SEND", 1), ("REDUCE", 9)],
        *[("SEND", 1), ("SEND", 10), ("SEND", 10)],
    ]


@pytest.mark.parametrize("scale_out_nics", [2, 4])
def test_a_large_job_loads_each_network_s_nics_equally_and_uses_every_engine(scale_out_nics):
    topology = Topology(32, scale_out_nics=scale_out_nics)
    program = compile_collective(topology, "all_reduce", 1 << 24, "bf16", algorithm="hierarchical")
    assert program.lanes >= topology.engines
    for nics, peers in ((topology.scale_up, range(16)), (topology.scale_out, range(16, 32))):
        loads = Counter(link.nic for link in program.links(5) if link.peer in peers)
        assert sorted(loads) == list(nics)
        assert len(set(loads.values())) == 1


def test_a_program_leaves_qps_for_the_other_streams():
    topology = Topology(48, scale_out_nics=1)
    program = compile_collective(topology, "all_to_all", 1 << 22, "bf16")
    assert max(Counter(link.nic for link in program.links(0)).values()) <= 256


@pytest.mark.parametrize("slice_bytes", [2**31 - 4, 2**31, 2**32 - 4, 2**32, 2**32 + 4, 9 * 2**32])
def test_a_slice_beyond_the_length_field_is_split(slice_bytes):
    program = compile_collective(
        Topology(2, engines=1), "send_recv", slice_bytes // 4, "float32", contexts=1
    )
    (wqes,) = decoded(program, 0)
    end = ADDRESSES[Space.OUTPUT]
    for wqe in (wqe for wqe in wqes if wqe["opcode"] == Opcode.RECV):
        assert wqe["local_addr"] == end
        end += wqe["length"]
    assert end == ADDRESSES[Space.OUTPUT] + slice_bytes


def run(algorithm, arrays, in_place=False, seed=0):
    with Cluster(len(arrays), "reference", engines=1, seed=seed) as cluster:
        return cluster.all_reduce(arrays, algorithm=algorithm, in_place=in_place).outputs


def test_a_chunk_may_visit_another_part_s_place_if_it_fits(random_arrays):
    def through_the_last_part(s):
        for part in s.cut(2):
            total = s.reduce(s.input(0, part), s.input(1, part), to=s.output(0, 1))
            for rank in (0, 1):
                s.copy(total, to=s.output(rank, part))

    arrays = random_arrays(2, 20_000)
    np.testing.assert_array_equal(run(through_the_last_part, arrays), [sum(arrays)] * 2)
    with pytest.raises(UsageError, match="count is a multiple of 2"):
        run(through_the_last_part, random_arrays(2, 5))


def random_steps(seed, parts, s):
    """Sums in random trees on random ranks, reusing whatever is free, so that hazards abound."""
    choice = random.Random(seed)
    for part in s.cut(parts):
        outputs = [s.output(rank, part) for rank in range(s.ranks)]
        places = outputs + [s.scratch(rank) for rank in range(s.ranks)]
        live = [s.input(rank, part) for rank in range(s.ranks)]
        while len(live) > 1 or choice.random() < 0.8:
            choice.shuffle(live)
            taken = choice.choice([1, 1, 2, 4])
            sources, live = live[:taken], live[taken:]
            free = [place for place in places if place not in live]
            for spare in choice.sample(free, 2):
                if spare not in sources:
                    s.copy(choice.choice(sources), to=spare)
            live.append(s.reduce(*sources, to=choice.choice(free)))
        for output in choice.sample(outputs, s.ranks):
            live.append(s.copy(choice.choice(live), to=output))


@pytest.mark.parametrize("seed", range(40))
def test_a_random_schedule_is_proved_and_computes_what_its_steps_say(seed, random_arrays):
    choice = random.Random(seed)
    ranks, count = choice.randint(2, 5), choice.choice([29, 29, 90_001])
    algorithm = partial(random_steps, seed, choice.choice([1, 2, 12]))
    arrays, in_place = random_arrays(ranks, count, seed=seed), choice.random() < 0.5
    program = compile_collective(
        Topology(ranks, engines=1),
        "all_reduce",
        count,
        "f32",
        algorithm=algorithm,
        in_place=in_place,
    )
    assert not verify(job_of(program)).problems
    expected = Expected(program.layout, arrays, Operator.SUM)
    for rank, output in enumerate(run(algorithm, arrays, in_place, seed)):
        np.testing.assert_array_equal(output, np.concatenate([*expected.chunks(rank)]))


def test_early_recvs_cannot_fill_the_window(random_arrays):
    """Rank 0 has 100 RECVs, and each is answered only after one of its own SENDs."""

    def there_and_back(s):
        for part in s.cut(100):
            mine, theirs = s.input(0, part), s.input(1, part)
            s.copy(s.reduce(mine, theirs, to=theirs), to=mine)

    arrays = random_arrays(2, 250)
    np.testing.assert_array_equal(run(there_and_back, arrays, in_place=True), [sum(arrays)] * 2)


def test_two_turns_of_a_rack_s_direct_all_reduce_fit_the_window():
    """Otherwise the second could not be on the wire while the first is reduced."""
    program = compile_collective(Topology(16), "all_reduce", 1 << 23, "bf16", algorithm="direct")
    assert program.segments == 2
    opcodes = [wqe["opcode"] for wqe in decoded(program, 3)[0]]
    assert Opcode.NOP not in opcodes
    assert len(opcodes) == 4 * 31
