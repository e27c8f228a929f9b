"""The compiler's programs are proved, and damaged ones that misbehave are rejected."""

from dataclasses import replace

import pytest

from msgengine import exec_job, verify
from msgengine.hw.abi.wqe import HEADER
from msgengine.sw.algorithms import BUILT_IN
from msgengine.sw.arguments import compile_collective
from msgengine.sw.job.compile import job_of, with_data
from msgengine.sw.random_data import random_inputs
from msgengine.sw.schedule import COLLECTIVES
from msgengine.sw.topology import Topology
from msgengine.sw.wqe.fields import bytes_of, split, word_of

PAIRS = [
    (collective, algorithm)
    for algorithm, functions in BUILT_IN.items()
    for collective in COLLECTIVES
    if callable(functions.get("all_reduce" if collective == "barrier" else collective))
]
SHAPES = [(1, 5), (2, 0), (3, 1), (5, 7), (4, 9001)]
MORE_SHAPES = [(2, 3), (6, 5), (7, 100_003), (8, 1 << 18), (17, 40), (24, 25)]


def compiled(collective, algorithm, ranks, count, spare_ranks=0, **options):
    if collective == "all_to_all_v":
        count = [[(a * 2 + b) % 3 * count for b in range(ranks)] for a in range(ranks)]
    topology = Topology(ranks + spare_ranks, engines=4, nics=3, scale_out_nics=1, rack_size=3)
    count = 0 if collective == "barrier" else count
    return compile_collective(
        topology, collective, count, "float32", algorithm=algorithm, root=ranks // 2, **options
    )


@pytest.mark.parametrize(("collective", "algorithm"), PAIRS)
@pytest.mark.parametrize("shapes", [SHAPES, pytest.param(MORE_SHAPES, marks=pytest.mark.signoff)])
def test_every_algorithm_is_proved(collective, algorithm, shapes):
    variants = [{}, {"in_place": True, "op": "avg"}]
    cases = [(*shape, options) for shape in shapes for options in variants]
    cases.append((3, 10, {"spare_ranks": 2, "group": [4, 0, 2], "op": "max"}))
    for ranks, count, options in cases:
        verdict = verify(job_of(compiled(collective, algorithm, ranks, count, **options)))
        assert verdict.ok, f"{ranks} ranks, count {count}, {options}: {verdict}"
        assert verdict.collective == collective


def without_dependency(words, index):
    field = HEADER["wqe_sync"]
    if field.get(words[index]):
        return [*words[:index], field.put(words[index], 0), *words[index + 1 :]]
    return None


def without_wqe(words, index):
    """Later WQEs still name those that they named, or nothing if it was this one."""
    field, kept = HEADER["wqe_sync"], words[:index]
    for later, word in enumerate(words[index + 1 :], 1):
        back = field.get(word)
        kept.append(field.put(word, 0 if back == later else back - (back > later)))
    return kept


def damaged(job):
    for number, rank in enumerate(job.ranks):
        first, *others = rank.subgraphs
        words = [word_of(wqe) for wqe in split(first)]
        for index in range(len(words)):
            for damage in (without_dependency, without_wqe):
                if (changed := damage(words, index)) is not None:
                    ranks = list(job.ranks)
                    subgraphs = [b"".join(map(bytes_of, changed)), *others]
                    ranks[number] = replace(rank, subgraphs=subgraphs)
                    yield f"{damage.__name__} {index} on rank {number}", replace(job, ranks=ranks)


def check_damage(collective, algorithm, ranks, in_place, orders):
    program = compiled(collective, algorithm, ranks, 12, in_place=in_place)
    inputs = random_inputs(program, seed=0)
    whole = with_data(job_of(program), program, inputs)
    exec_job(whole, "reference").check()
    rejected = 0
    for name, job in damaged(whole):
        if verify(job).ok:
            for seed in range(orders):
                assert exec_job(job, "reference", engines=1, seed=seed).ok, f"{name}, seed {seed}"
        else:
            rejected += 1
    assert rejected >= ranks


@pytest.mark.parametrize("algorithm", BUILT_IN)
def test_damage_that_is_accepted_is_harmless(algorithm):
    check_damage("all_reduce", algorithm, 4, in_place=True, orders=20)


@pytest.mark.signoff
@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize(
    ("collective", "algorithm"), [pair for pair in PAIRS if "barrier" not in pair]
)
def test_the_same_for_every_collective(collective, algorithm, in_place):
    """A barrier leaves no data that could show its damage."""
    check_damage(collective, algorithm, 5, in_place, orders=30)
