"""A schedule refuses steps that cannot be part of its collective."""

import numpy as np
import pytest

from msgengine import UsageError
from msgengine.hw.abi.wqe import Operator
from msgengine.sw.algorithms import ring
from msgengine.sw.schedule import ALL_REDUCE, Schedule
from msgengine.sw.schedule.evaluate import Expected
from msgengine.sw.schedule.layout import Layout


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda s: s.copy(s.output(0, 0), to=s.output(1, 0)), "nothing has been written"),
        (lambda s: s.copy(s.input(0, 0), to=s.input(1, 0)), "read-only"),
        (lambda s: s.reduce(s.input(0, 0), s.input(1, 1), to=s.scratch(0)), "mixes block 0 part 0"),
        (lambda s: [s.copy(s.input(0), to=s.scratch(1)), s.cut(3)], "before the first step"),
        (lambda s: s.cut(10**9), "parts must be from 1 to"),
        (lambda s: s.reduce(s.input(1, 0), s.input(1, 0), to=s.output(0, 0)), "rank 1 twice"),
        (lambda s: s.input(2, 0), "rank must be from 0 to 1"),
        (
            lambda s: s.check(),
            "rank 0 output block 0 part 0 lacks the result .*: no step writes it",
        ),
        (
            lambda s: [s.copy(s.input(0, 1), to=s.output(0, 0)), s.check()],
            "holds input block 0 part 1, not block 0 part 0",
        ),
        (lambda s: s.reduce([s.input(0)], to=s.output(0)), "each source must be a .*, not list"),
        (lambda s: s.copy(s.input(0), to=1), "`to` must be a chunk .*, not int"),
        (lambda s: s.reduce(to=s.output(0)), "no source"),
    ],
)
def test_mistakes(mistake, message):
    with pytest.raises(UsageError, match=message):
        mistake(Schedule(ALL_REDUCE, ranks=2, parts=2, in_place=False))


def test_a_sum_that_misses_a_rank_is_refused():
    schedule = Schedule(ALL_REDUCE, ranks=3, parts=1, in_place=False)
    for rank in range(3):
        schedule.reduce(schedule.input(0, 0), schedule.input(1, 0), to=schedule.output(rank, 0))
    with pytest.raises(UsageError, match="the input of rank 2 is not in it"):
        schedule.check()


@pytest.mark.parametrize("in_place", [False, True])
def test_evaluation_follows_the_order_of_the_steps(in_place, random_arrays, ring_sum):
    arrays = random_arrays(5, 203, "bfloat16")
    assert ring_sum(arrays).tobytes() != sum(arrays[1:], arrays[0]).tobytes()
    schedule = Schedule(ALL_REDUCE, 5, in_place=in_place)
    ring.all_reduce(schedule)
    expected = Expected(Layout(schedule, 203), arrays, Operator.SUM)
    for rank in range(5):
        assert np.concatenate([*expected.chunks(rank)]).tobytes() == ring_sum(arrays).tobytes()
