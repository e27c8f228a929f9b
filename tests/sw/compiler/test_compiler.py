"""What the compiler makes of the ring, and of schedules that it has never seen."""

import random
from collections import Counter

import numpy as np
import pytest

from msgengine import Cluster, UsageError
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import DataType, Opcode, Operator
from msgengine.sw.arguments import compile_collective
from msgengine.sw.compiler import Binding, compile_schedule
from msgengine.sw.schedule import ALL_REDUCE, Schedule, Space
from msgengine.sw.schedule.evaluate import evaluate
from msgengine.sw.topology import Topology
from msgengine.tb.reference import decoder

ADDRESSES = {Space.INPUT: 0, Space.OUTPUT: 64 << 30, Space.SCRATCH: 128 << 30}


def decoded(program, rank):
    """The fields of each WQE of each subgraph. All must be legal."""
    qps = {link: number for number, link in enumerate(program.links(rank))}
    subgraphs = []
    for subgraph in program.subgraphs(rank, Binding(ADDRESSES, dict.fromkeys(Space, 1), qps)):
        data = bytes(subgraph)
        words = [int.from_bytes(data[at : at + 64], "little") for at in range(0, len(data), 64)]
        assert {decoder.check(word, index) for index, word in enumerate(words)} == {Status.OK}
        subgraphs.append([decoder.decode(word) for word in words])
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


def test_a_chunk_may_visit_another_part_s_place_if_it_fits(random_arrays):
    schedule = Schedule(ALL_REDUCE, ranks=2, parts=2)
    for part in (0, 1):
        aside = schedule.output(0, 1)
        total = schedule.reduce(schedule.input(0, part), schedule.input(1, part), to=aside)
        for rank in (0, 1):
            schedule.copy(total, to=schedule.output(rank, part))
    arrays = random_arrays(2, 20_000)
    np.testing.assert_array_equal(run_schedule(schedule, arrays, seed=0), [sum(arrays)] * 2)
    with pytest.raises(UsageError, match="count is a multiple of 2"):
        run_schedule(schedule, random_arrays(2, 5), seed=0)


def random_schedule(choice, ranks, parts, in_place):
    """Sums in random trees on random ranks, reusing whatever is free, so that hazards abound."""
    schedule = Schedule(ALL_REDUCE, ranks, parts, in_place)
    for part in range(parts):
        outputs = [schedule.output(rank, part) for rank in range(ranks)]
        places = outputs + [schedule.scratch(rank) for rank in range(ranks)]
        live = [schedule.input(rank, part) for rank in range(ranks)]
        while len(live) > 1 or choice.random() < 0.8:
            choice.shuffle(live)
            taken = choice.choice([1, 1, 2, 4])
            sources, live = live[:taken], live[taken:]
            free = [place for place in places if place not in live]
            for spare in choice.sample(free, 2):
                if spare not in sources:
                    schedule.copy(choice.choice(sources), to=spare)
            live.append(schedule.reduce(*sources, to=choice.choice(free)))
        for output in choice.sample(outputs, ranks):
            live.append(schedule.copy(choice.choice(live), to=output))
    return schedule


def run_schedule(schedule, arrays, seed):
    with Cluster(schedule.ranks, "reference", engines=1, seed=seed) as cluster:
        count, driver = arrays[0].size, cluster.driver
        program = compile_schedule(
            schedule, "test", count, DataType.FLOAT32, Operator.SUM, cluster.topology, contexts=2
        )
        inputs, outputs = (
            [driver.allocate(rank, 4 * count) for rank in range(schedule.ranks)] for _ in range(2)
        )
        for buffer, array in zip(inputs, arrays, strict=True):
            buffer.write(array)
        stream = driver.stream()
        stream.submit(stream.bind(program, inputs, None if schedule.in_place else outputs))
        stream.wait()
        return [buffer.read(np.float32) for buffer in (inputs if schedule.in_place else outputs)]


@pytest.mark.parametrize("seed", range(60))
def test_a_random_schedule_computes_what_its_steps_say(seed, random_arrays):
    choice = random.Random(seed)
    ranks, parts = choice.randint(2, 5), choice.choice([1, 2, 12])
    schedule = random_schedule(choice, ranks, parts, in_place=choice.random() < 0.5)
    arrays = random_arrays(ranks, choice.choice([29, 29, 9001]), seed=seed)
    np.testing.assert_array_equal(run_schedule(schedule, arrays, seed), evaluate(schedule, arrays))


def test_early_recvs_cannot_fill_the_window(random_arrays):
    """Rank 0 has 100 RECVs, and each is answered only after one of its own SENDs."""
    schedule = Schedule(ALL_REDUCE, ranks=2, parts=100, in_place=True)
    for part in range(100):
        mine, theirs = schedule.input(0, part), schedule.input(1, part)
        schedule.copy(schedule.reduce(mine, theirs, to=theirs), to=mine)
    arrays = random_arrays(2, 250)
    np.testing.assert_array_equal(run_schedule(schedule, arrays, seed=0), [sum(arrays)] * 2)
