"""Cases of docs/hard-cases.md as a PyTorch job meets them, against literal values."""

import pytest

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
dist = torch.distributed


def test_counts_around_the_number_of_ranks(rank):
    for count in (0, 1, 3, 5):
        dist.all_reduce(tensor := torch.arange(count) << rank)
        assert tensor.tolist() == [15 * n for n in range(count)]


def test_a_group_of_one_returns_its_input(rank):
    group, _ = dist.new_subgroups(1)
    given = torch.tensor([1.5, -2.0, rank])
    for call in (dist.all_gather_into_tensor, dist.reduce_scatter_tensor, dist.all_to_all_single):
        call(output := torch.zeros(3), given, group=group)
        assert output.tolist() == [1.5, -2.0, rank]
    dist.all_reduce(given, dist.ReduceOp.AVG, group)
    dist.broadcast(given, rank, group)
    assert given.tolist() == [1.5, -2.0, rank]


def test_splits_with_empty_rows_and_columns(rank):
    rows = [[2, 0, 1, 0], [0, 0, 0, 0], [0, 0, 3, 1], [1, 0, 0, 0]]
    given = torch.tensor([[1, 2, 3], [], [4, 5, 6, 7], [8]][rank], dtype=torch.int32)
    column = [row[rank] for row in rows]
    output = torch.zeros(sum(column), dtype=torch.int32)
    dist.all_to_all_single(output, given, column, rows[rank])
    assert output.tolist() == [[1, 2, 8], [], [3, 4, 5, 6], [7]][rank]


def test_a_nan_on_any_rank_wins_and_zeros_are_ordered(rank):
    for op, is_negative in ((dist.ReduceOp.MIN, True), (dist.ReduceOp.MAX, False)):
        tensor = torch.tensor([1.0] * 4 + [0.0] * 4)
        tensor[rank], tensor[4 + rank] = float("nan"), -0.0
        dist.all_reduce(tensor, op)
        assert tensor[:4].isnan().all()
        assert tensor[4:].signbit().tolist() == [is_negative] * 4


def test_the_average_of_the_largest_value_is_that_value(rank):
    largest = torch.finfo(torch.bfloat16).max
    dist.all_reduce(tensor := torch.full((9,), largest, dtype=torch.bfloat16), dist.ReduceOp.AVG)
    assert tensor.tolist() == [largest] * 9
