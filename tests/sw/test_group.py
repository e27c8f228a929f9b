"""Every collective with every algorithm, against definitions that share nothing with schedules."""

import itertools
import random
from functools import reduce

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import msgengine
from msgengine import Cluster, UsageError
from msgengine.sw.driver.driver import SEQUENCERS
from msgengine.sw.elements import NUMPY_TYPES
from msgengine.sw.job.compile import job_of
from msgengine.sw.topology import Topology

REDUCING = ["all_reduce", "reduce_scatter", "reduce"]
ROOTED = ["broadcast", "reduce", "gather", "scatter"]
SPLITTING = ["reduce_scatter", "all_to_all", "scatter"]
EVERY = [*REDUCING, "all_gather", "all_to_all", "all_to_all_v", "broadcast", "gather", "scatter"]
EVERY += ["send_recv", "barrier"]
MULTI_HOP = [*REDUCING, "all_gather", "broadcast", "barrier"]
OFFERED = {
    "auto": EVERY,
    "direct": EVERY,
    "one_shot": EVERY,
    "ring": MULTI_HOP,
    "hierarchical": MULTI_HOP,
    "halving_doubling": ["all_reduce", "reduce_scatter", "all_gather", "barrier"],
    "tree": ["all_reduce", "broadcast", "reduce", "barrier"],
}
PAIRS = [(name, algorithm) for algorithm, names in OFFERED.items() for name in names]
UFUNCS = {"sum": np.add, "min": np.minimum, "max": np.maximum, "prod": np.multiply}
BITWISE = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
TYPES = [dtype.name for dtype in NUMPY_TYPES.values()]


class Case:
    """Inputs for which every order of reduction is exact, and the outputs by definition."""

    def __init__(self, name, ranks, count, dtype="int32", op="sum", seed=0):
        self.name, self.ranks, self.op = name, ranks, op
        self.dtype = np.dtype(getattr(ml_dtypes, dtype, dtype))
        self.random = np.random.default_rng(seed)
        self.root = int(self.random.integers(ranks))
        self.count = 0 if name == "barrier" else count
        lengths = [self.count * (ranks if name in SPLITTING else 1)] * ranks
        if name == "all_to_all_v":
            self.count = self.random.integers(0, count + 1, (ranks, ranks))
            self.count[self.random.integers(ranks)] = self.count[:, self.root] = 0
            lengths = self.count.sum(axis=1)
        self.arrays = [self.draw(length) for length in lengths]

    def draw(self, length):
        if self.name not in REDUCING or self.dtype.kind in "iu":
            return np.frombuffer(self.random.bytes(length * self.dtype.itemsize), self.dtype)
        values = [-1, 1] if self.op == "prod" or self.dtype.itemsize == 1 else range(-6, 7)
        return self.random.choice(values, length).astype(self.dtype)

    def expected(self):
        arrays, ranks, name = self.arrays, self.ranks, self.name
        if name in REDUCING:
            arrays = [reduce({**UFUNCS, **BITWISE}[self.op], arrays)] * ranks
        if name in ("all_gather", "gather"):
            arrays = [np.concatenate(arrays)] * ranks
        if name in ("reduce", "gather"):
            return [array if rank == self.root else array[:0] for rank, array in enumerate(arrays)]
        if name in ("reduce_scatter", "scatter"):
            return np.split(arrays[self.root], ranks)
        if name.startswith("all_to_all"):
            ends = np.broadcast_to(self.count, (ranks, ranks)).cumsum(axis=1)
            rows = [np.split(array, row[:-1]) for array, row in zip(arrays, ends, strict=True)]
            return [np.concatenate(column) for column in zip(*rows, strict=True)]
        if name == "broadcast":
            return [arrays[self.root]] * ranks
        return arrays[-1:] + arrays[:-1] if name == "send_recv" else arrays

    def options(self, **more):
        return {
            **({"op": self.op} if self.name in REDUCING else {}),
            **({"root": self.root} if self.name in ROOTED else {}),
            **more,
        }

    def compile(self, group, **more):
        return group.compile(self.name, self.count, self.dtype, **self.options(**more))

    def check(self, outputs):
        for output, wanted in zip(outputs, self.expected(), strict=True):
            assert output.tobytes() == wanted.tobytes()

    def run(self, group, algorithm="auto", in_place=False):
        if self.name == "barrier":
            return group.barrier(algorithm)
        counts = [self.count] if self.name == "all_to_all_v" else []
        options = self.options(algorithm=algorithm, in_place=in_place)
        result = getattr(group, self.name)(self.arrays, *counts, **options)
        self.check(result.outputs)
        assert result.host_accesses_during_run == 0
        return result


def operators(dtype):
    return [*UFUNCS, *(BITWISE if "int" in dtype else ())]


def any_job(data, sim, most_ranks, counts, sequencer="hardware"):
    name, algorithm = data.draw(st.sampled_from(PAIRS))
    nics = data.draw(st.integers(1, 12 if sim == "reference" else 3))
    topology = Topology(
        ranks=data.draw(st.integers(1, most_ranks)),
        engines=data.draw(st.sampled_from([1, 2, 3])),
        nics=nics,
        scale_out_nics=data.draw(st.integers(1, nics)),
        rack_size=data.draw(st.sampled_from([1, 2, 3, 16])),
    )
    everyone = list(range(topology.ranks))
    members = data.draw(st.just(everyone) | st.permutations(everyone).map(lambda r: r[1:] or r))
    dtype, seed = data.draw(st.sampled_from(TYPES)), data.draw(st.integers(0, 2**32))
    op, in_place = data.draw(st.sampled_from(operators(dtype))), data.draw(st.booleans())
    case = Case(name, len(members), data.draw(counts), dtype, op, seed)
    with Cluster(sim=sim, topology=topology, seed=seed, sequencer=sequencer) as cluster:
        group = cluster.group(members)
        case.run(group, algorithm, in_place)
        program = case.compile(group, algorithm=algorithm, in_place=in_place)
    assert not msgengine.verify(job_of(program)).problems


def examples(number):
    return settings(max_examples=number, deadline=None, derandomize=True, database=None)


@examples(100)
@given(st.data())
def test_any_job_on_the_reference_and_the_verifier(data):
    any_job(data, "reference", 7, st.integers(0, 300) | st.integers(5_000, 30_000))


@pytest.mark.parametrize("sequencer", SEQUENCERS)
@examples(20)
@given(st.data())
def test_a_sample_of_jobs_on_the_rtl(sequencer, data):
    any_job(data, "native", 5, st.integers(0, 3000), sequencer)


@pytest.mark.parametrize("sequencer", SEQUENCERS)
def test_every_collective_and_algorithm_on_the_rtl(sequencer):
    topology = Topology(3, engines=1, nics=2, scale_out_nics=1, rack_size=2)
    with Cluster(topology=topology, sequencer=sequencer) as cluster:
        for seed, (name, algorithm) in enumerate(PAIRS):
            Case(name, 3, 50, seed=seed).run(cluster, algorithm, in_place=seed % 2 == 0)
        awake = cluster.driver.counters(0)["engine.core_cycles"]
    assert (awake > 0) == (sequencer == "firmware")


@pytest.mark.signoff
@examples(300)
@given(st.data())
def test_many_jobs_sequenced_by_firmware(data):
    any_job(data, "native", 6, st.integers(0, 300) | st.integers(5_000, 90_000), "firmware")


@pytest.mark.signoff
@examples(3000)
@given(st.data())
def test_many_more_jobs(data):
    any_job(data, "reference", 8, st.integers(0, 300) | st.integers(5_000, 90_000))


@pytest.mark.parametrize("ranks", [1, 3, 4])
def test_counts_around_the_number_of_ranks(ranks, sim):
    with Cluster(ranks, sim, engines=1) as cluster:
        for (name, algorithm), in_place in itertools.product(PAIRS[len(EVERY) :], (False, True)):
            for count in (0, 1, ranks - 1, ranks + 1)[in_place::2]:
                Case(name, ranks, count, seed=count).run(cluster, algorithm, in_place)


@pytest.mark.parametrize("ranks", [5, 6, 7, 24])
@pytest.mark.parametrize("algorithm", list(OFFERED)[1:])
def test_awkward_numbers_of_ranks(ranks, algorithm, sim):
    with Cluster(ranks, sim, engines=1, seed=ranks) as cluster:
        for name in OFFERED[algorithm][: 1 if ranks > 7 else None]:
            Case(name, ranks, 25, seed=ranks).run(cluster, algorithm, in_place=ranks % 2 == 0)


def test_an_algorithm_names_the_collectives_that_it_does(cluster):
    for name, algorithm in set(itertools.product(EVERY, OFFERED)) - set(PAIRS):
        with pytest.raises(UsageError, match=f"{algorithm} does not do {name}; it does all_reduce"):
            Case(name, 4, 3).run(cluster, algorithm)


@pytest.mark.parametrize("first", EVERY)
def test_every_pair_back_to_back_with_skew(first, sim):
    choice = random.Random(first)
    with Cluster(3, sim, engines=1, seed=EVERY.index(first)) as cluster:
        stream = cluster.driver.stream()
        for second in EVERY:
            cases = [Case(name, 3, 70, seed=choice.randrange(99)) for name in (first, second)]
            outputs = [enqueue(cluster, stream, case) for case in cases]
            for rank in choice.sample(range(3), 3):
                stream.start([rank])
                cluster.driver.simulation.advance(choice.randrange(50_000))
            stream.wait()
            for case, buffers in zip(cases, outputs, strict=True):
                case.check([buffer.read() for buffer in buffers])


def enqueue(group, stream, case):
    program = case.compile(group)
    inputs, outputs = (
        [
            group.driver.allocate(rank, program.size(n, space))
            for n, rank in enumerate(group.members)
        ]
        for space in ("input", "output")
    )
    for buffer, array in zip(inputs, case.arrays, strict=True):
        buffer.write(array if buffer.size else b"")
    stream.enqueue(stream.bind(program, inputs, outputs))
    return outputs


def test_groups_that_overlap_share_a_stream(cluster):
    stream = cluster.driver.stream()
    groups = [cluster.group([3, 1]), cluster.group([0, 2]), cluster.group([3, 2, 1]).group([2, 1])]
    assert groups[2].members == (1, 2)
    cases = [Case("all_gather", 2, 9, seed=seed) for seed in range(3)]
    outputs = [enqueue(group, stream, case) for group, case in zip(groups, cases, strict=True)]
    assert len(stream.wait().records) == 6
    for case, buffers in zip(cases, outputs, strict=True):
        case.check([buffer.read() for buffer in buffers])


@pytest.mark.parametrize("algorithm", OFFERED)
def test_nobody_leaves_a_barrier_before_the_last_rank_arrives(algorithm):
    with Cluster(sim="reference", topology=Topology(5, rack_size=2)) as cluster:
        stream, simulation = cluster.driver.stream(), cluster.driver.simulation
        empty = [cluster.driver.allocate(rank, 0) for rank in range(5)]
        barrier = cluster.compile("barrier", 0, "float32", algorithm=algorithm, in_place=True)
        work = stream.bind(barrier, empty)
        for last in range(5):
            stream.enqueue(work)
            stream.start(set(range(5)) - {last})
            simulation.advance(10**6)
            arrival = simulation.now
            assert min(record.end_cycle for record in stream.wait().records) > arrival


def test_blocks_join_and_part_along_the_first_axis(cluster):
    grid = np.arange(24, dtype=np.int32).reshape(8, 3)
    assert cluster.all_gather([grid] * 4).outputs[1].shape == (32, 3)
    assert cluster.all_gather([np.int8(1)] * 4).outputs[1].shape == (4,)
    assert cluster.group([2]).all_gather([np.int8(1)]).outputs[0].shape == (1,)
    assert cluster.group([2]).gather([np.int8(1)]).outputs[0].shape == (1,)
    assert cluster.all_to_all([grid] * 4).outputs[1].shape == (8, 3)
    assert cluster.all_to_all([grid.T] * 4).outputs[1].shape == (3, 8)
    assert cluster.reduce_scatter([grid.T] * 4).outputs[1].shape == (6,)
    assert [out.shape for out in cluster.reduce([grid] * 4, root=1).outputs[:2]] == [(0,), (8, 3)]
    scattered = cluster.scatter([None, None, grid, None], root=2).outputs
    np.testing.assert_array_equal(scattered, grid.reshape(4, 2, 3))


FIVE = [np.ones(5, np.float32)] * 4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: c.reduce_scatter(FIVE), "4 equal blocks, one a rank, but it has 5"),
        (lambda c: c.broadcast(FIVE, root=4), "root must be from 0 to 3"),
        (lambda c: c.broadcast([FIVE[0], None, None, None], 1), "rank 1, the root, needs an array"),
        (lambda c: c.all_gather([*FIVE[:3], None]), "rank 3 needs an array, not None"),
        (lambda c: c.broadcast(FIVE, True), "root must be a rank's number, not True"),
        (lambda c: c.compile("gather", 1, "int8", root=True), "root must be a rank's number"),
        (lambda c: c.group([True, False]), "must be a rank's number, not True"),
        (lambda c: c.all_gather([*FIVE[:3], FIVE[0][:4]]), r"rank 0 .*\(5,\).* rank 3 .*\(4,\)"),
        (lambda c: c.all_to_all_v(FIVE, [[1, 1, 1, 2]] * 3), "4 rows of 4"),
        (lambda c: c.all_to_all_v(FIVE, 5), "4 rows of 4"),
        (lambda c: c.all_to_all_v(FIVE, [[6, -1, 0, 0]] * 4), r"counts\[0\]\[1\] must be"),
        (lambda c: c.all_to_all_v(FIVE, np.diag([5, 5, 4, 5])), r"rank 2 has 5 .* up to 4"),
        (lambda c: c.all_reduce([np.int32(-7)] * 4, "avg"), "no integer divider"),
        (lambda c: c.compile("gather", 1, "int8").size(4, "input"), "rank must be from 0 to 3"),
        (lambda c: c.compile("gather", 1, "int8").span(0, "result"), "unknown buffer"),
        (lambda c: c.compile("barrier", 1, "int8"), "count must be from 0 to 0"),
        (lambda c: c.group([1, 1]), "rank 1 is in the group twice"),
        (lambda c: c.group([4]), "must be from 0 to 3"),
        (lambda c: c.group([]), "at least one"),
        (lambda c: c.group(2), "a list of ranks"),
    ],
)
def test_a_mistake_is_named_and_the_cluster_goes_on(cluster, call, message):
    with pytest.raises(UsageError, match=message):
        call(cluster)
    Case("all_to_all_v", 4, 5).run(cluster)
