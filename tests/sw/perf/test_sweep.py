"""Which rows a sweep has."""

import pytest

from msgengine.sw.perf.sweep import Sizes, plan_rows
from msgengine.sw.request import Request

M = 1 << 20


def planned(collective, dtype="float", op="sum", root="0", most="64"):
    request = Request(collective, 3, None, [], None, dtype, op, False, "auto", 1, "reference", 0)
    return plan_rows(request, Sizes.parse("64", most, None, 2), root)


@pytest.mark.parametrize(
    ("flags", "sizes"),
    [
        ((None, None, None, 1), [M]),
        (("1M", "3M", None, 1), [M, 2 * M, 3 * M]),
        (("0", "20", "8", 1), [0, 8, 16]),
        (("8", "100", None, 3), [8, 24, 72]),
        (("2m", None, None, 2), [2 * M]),
        ((None, "1k", None, 2), [1024]),
        (("0", "0", None, 2), [0]),
    ],
)
def test_sizes(flags, sizes):
    assert Sizes.parse(*flags).each() == sizes


def test_all_means_all_that_apply():
    floats = {"sum", "avg", "min", "max", "prod"}
    assert {row.op for row in planned("reduce", op="all")} == floats
    assert {row.op for row in planned("reduce", "int8", "ALL")} >= {"sum", "and", "or", "xor"}
    assert all("int" in row.dtype for row in planned("reduce", "all", "xor"))
    assert len(planned("all_gather", "all", "all", "all")) == 12
    assert [(row.root, row.size) for row in planned("gather", root="all", most="128")] == [
        (root, size) for root in range(3) for size in ("64", "128")
    ]


def test_a_barrier_has_one_size():
    assert [row.size for row in planned("barrier", most="1M")] == ["0"]
