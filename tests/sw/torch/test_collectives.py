"""The c10d backend on the RTL. Each rank works out what it should get from every rank's input."""

import functools
from datetime import timedelta

import pytest

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
dist = torch.distributed
backend = pytest.importorskip("msgengine.torch")

Op = dist.ReduceOp
EVERYONE = range(4)

FLOATS = ["float64", "float32", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"]
INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64", "bool"]
ORDERED = {"SUM": torch.add, "PRODUCT": torch.mul, "MIN": torch.minimum, "MAX": torch.maximum}
BITWISE = {"BAND": torch.bitwise_and, "BOR": torch.bitwise_or, "BXOR": torch.bitwise_xor}


def values(rank, *shape, dtype=torch.float32, most=100):
    """Whole numbers, so that no order of a sum rounds."""
    random = torch.Generator().manual_seed(rank)
    return torch.randint(-most, most + 1, shape, generator=random).to(dtype)


def total(*shape, ranks=EVERYONE, **options):
    return sum(values(rank, *shape, **options) for rank in ranks)


def same(found, wanted):
    torch.testing.assert_close(found, wanted, rtol=0, atol=0)


@pytest.mark.parametrize("name", FLOATS + INTEGERS)
def test_every_type_with_every_operator(rank, name):
    dtype = getattr(torch, name)
    wide, most = (torch.float64, 2) if name in FLOATS else (torch.int64, 20_000)
    wide, most = (torch.bool, 1) if name == "bool" else (wide, most)
    most = 2**40 if name == "int64" else most
    inputs = [values(each, 33, dtype=dtype, most=most) for each in EVERYONE]
    inputs = (
        [values(each, 33, most=most).abs().to(dtype) for each in EVERYONE]
        if name == "uint64"
        else inputs
    )
    operators = ORDERED | ({"AVG": torch.add} if name in FLOATS else BITWISE)
    for op, combine in operators.items():
        wanted = functools.reduce(combine, [each.to(wide) for each in inputs])
        tensor = inputs[rank].clone()
        dist.all_reduce(tensor, getattr(Op, op))
        same(tensor.to(wide), (wanted / 4 if op == "AVG" else wanted).to(dtype).to(wide))


def test_complex_numbers_also_where_c10d_passes_them_on(rank):
    inputs = [torch.complex(values(each, 8), values(each + 4, 8)) for each in EVERYONE]
    output = torch.empty(2, dtype=torch.complex64)
    dist.group.WORLD.reduce_scatter_single(output, inputs[rank].conj()).wait()
    same(output, sum(inputs).conj().resolve_conj()[2 * rank :][:2])


def test_each_rank_has_its_own_factor_and_the_engine_multiplies(rank):
    before = backend.counters()["engine.nmc_bytes"]
    for factor in (0.5 * rank, torch.tensor([2.0 * rank])):
        tensor = values(rank, 32)
        dist.all_reduce(tensor, dist._make_nccl_premul_sum(factor))
        unit = 0.5 if isinstance(factor, float) else 2
        same(tensor, sum(values(each, 32) * unit * each for each in EVERYONE))
    premultiplied = backend.counters()["engine.nmc_bytes"] - before
    dist.all_reduce(tensor)
    plain = backend.counters()["engine.nmc_bytes"] - before - premultiplied
    assert premultiplied == 2 * (plain + 32 * 4)


@pytest.mark.parametrize("name", ["bool", "int16", "complex128", "float8_e5m2fnuz"])
def test_any_type_can_be_moved(rank, name):
    dtype = getattr(torch, name)
    outputs = [torch.empty(5, dtype=dtype) for _ in EVERYONE]
    dist.all_gather(outputs, values(rank, 5, dtype=dtype))
    for source, output in enumerate(outputs):
        same(output.view(torch.uint8), values(source, 5, dtype=dtype).view(torch.uint8))


def test_tensors_that_are_not_contiguous(rank):
    whole = values(rank, 6, 8)
    dist.all_reduce(whole.T[::2])
    same(whole[:, ::2], total(6, 8)[:, ::2])
    same(whole[:, 1::2], values(rank, 6, 8)[:, 1::2])

    output = torch.empty(3, 8).T
    dist.all_gather_single(output, values(rank, 3, 2).T)
    same(output, torch.cat([values(each, 3, 2).T for each in EVERYONE]))
    part = torch.empty(3, 2).T
    dist.reduce_scatter_single(part, values(rank, 3, 8).T)
    same(part, total(3, 8).T[2 * rank :][:2])
    dist.all_to_all_single(output, values(rank, 3, 8).T)
    same(output, torch.cat([values(each, 3, 8).T[2 * rank :][:2] for each in EVERYONE]))


def test_scalars_empty_tensors_parameters_and_inference_tensors(rank):
    with torch.inference_mode():
        frozen = values(rank, 3)
    for tensor in (values(rank), values(rank, 0, 3), torch.nn.Parameter(values(rank, 3)), frozen):
        dist.all_reduce(tensor)
        same(tensor.detach(), total(*tensor.shape))


def test_blocks_of_unequal_sizes(rank):
    outputs = [torch.empty(each, 2) for each in EVERYONE]
    dist.all_gather(outputs, values(rank, rank, 2))
    same(outputs, [values(each, each, 2) for each in EVERYONE])

    output = torch.empty(rank)
    dist.reduce_scatter(output, list(values(rank, 6).split([0, 1, 2, 3])))
    same(output, total(6).split([0, 1, 2, 3])[rank])

    rows = [[(source + 2 * target) % 3 for target in EVERYONE] for source in EVERYONE]
    inputs = [values(source, sum(rows[source]), 5) for source in EVERYONE]
    wanted = [inputs[source].split(rows[source])[rank] for source in EVERYONE]
    output = torch.empty_like(torch.cat(wanted))
    dist.all_to_all_single(output, inputs[rank], list(map(len, wanted)), rows[rank])
    same(output, torch.cat(wanted))


def test_rooted_collectives(rank):
    tensor, rooted = values(rank, 5), [torch.empty(5) for _ in EVERYONE] if rank == 2 else None
    dist.gather(tensor, rooted, dst=2)
    if rooted:
        same(rooted, [values(each, 5) for each in EVERYONE])
    dist.scatter(tensor, rooted and rooted[::-1], src=2)
    same(tensor, values(3 - rank, 5))
    dist.reduce(tensor, dst=1)
    same(tensor, total(5) if rank == 1 else values(3 - rank, 5))
    dist.broadcast(tensor, src=1)
    same(tensor, total(5))


def test_a_groups_own_methods_take_bare_tensors_roots_and_operators(rank):
    group, tensor, row = dist.group.WORLD, values(rank, 2, 3), list(torch.empty(4, 2, 3))
    everyones = [values(each, 2, 3) for each in EVERYONE]
    group.allgather(row, tensor).wait()
    same(row, everyones)
    group.reduce_scatter(tensor, row, op=Op.MAX).wait()
    group.reduce(tensor, 1, Op.MIN).wait()
    group.broadcast(tensor, root=1).wait()
    group.allreduce(tensor, Op.SUM, timedelta(seconds=60)).wait()
    same(tensor, 4 * torch.stack(everyones).amin(0))
    group.scatter(tensor, everyones[::-1] if rank == 2 else [], 2).wait()
    group.gather(row if rank == 3 else [], tensor, 3).wait()
    same(row, everyones[:: -1 if rank == 3 else 1])


def test_coalesced_calls_are_one_call(rank):
    backend.history(clear=True)
    types = (torch.float32, torch.int64, torch.float32)
    inputs = [values(rank, 4 * size, dtype=dtype) for size, dtype in enumerate(types, 1)]
    sums = [total(len(each), dtype=each.dtype) for each in inputs]
    parts, wholes = (
        [each[: len(each) // 4].clone() for each in inputs],
        list(map(torch.zeros_like, inputs)),
    )
    with dist._coalescing_manager():
        for part, tensor in zip(parts, inputs, strict=True):
            dist.reduce_scatter_single(part, tensor)
    with dist._coalescing_manager():
        for whole, part in zip(wholes, parts, strict=True):
            dist.all_gather_single(whole, part)
    with dist._coalescing_manager(device=torch.device("cpu")):
        for tensor in inputs:
            dist.all_reduce(tensor)
    same(wholes, sums)
    same(inputs, sums)
    names = [timing.collective for timing in backend.history()]
    assert names == ["reduce_scatter", "all_gather", "all_reduce"]


def test_sparse_gradients(rank):
    tensor = torch.sparse_coo_tensor(
        [[rank, 5, 5]], torch.ones(3, 2), (7, 2), check_invariants=True
    )
    dist.all_reduce(tensor)
    assert tensor.coalesce().indices().tolist() == [[0, 1, 2, 3, 5]]
    assert tensor.to_dense()[:, 0].tolist() == [1, 1, 1, 1, 0, 8, 0]


def test_objects(rank):
    gathered = [None] * 4
    dist.all_gather_object(gathered, "x" * rank)
    assert gathered == ["", "x", "xx", "xxx"]


def test_async_work_returns_before_the_other_ranks_call(rank):
    side, tensor = dist.new_group(), values(rank, 9)
    if rank:
        dist.barrier(side)
    work = dist.all_reduce(tensor, async_op=True)
    # A callback may wait for another collective, as PowerSGD's do.
    future = work.get_future().then(lambda done: dist.all_reduce(done.value()[0]))
    if not rank:
        with pytest.raises(backend.CollectiveError, match=r"not done in a timeout of 0\.01 s"):
            work.wait(timedelta(seconds=0.01))
        assert not work.is_completed()
        dist.barrier(side)
    future.wait()
    assert work.is_completed()
    same(tensor, 4 * total(9))


def test_more_groups_than_streams_in_any_order(rank):
    memberships = [[a, b] for a in EVERYONE for b in EVERYONE if a < b] + [[1, 2, 3], [2]]
    groups = [(ranks, dist.new_group(ranks)) for ranks in memberships]
    own = [(ranks, group, values(rank, 7)) for ranks, group in groups if rank in ranks]
    order = own[:: -1 if rank % 2 else 1]
    for work in [dist.all_reduce(tensor, group=group, async_op=True) for _, group, tensor in order]:
        work.wait()
    for ranks, group, tensor in own:
        same(tensor, total(7, ranks=ranks))
        dist.destroy_process_group(group)


def test_messages_by_tag_in_order_and_from_any_rank(rank):
    if rank == 0:
        tags = [(1, 7), (2, 8), (3, 7)]
        for work in [dist.isend(torch.tensor(number), 1, tag=tag) for number, tag in tags]:
            work.wait()
    if rank == 1:
        for number, tag in [(2, 8), (1, 7), (3, 7)]:
            dist.recv(tensor := torch.tensor(0), 0, tag=tag)
            assert tensor == number
    group = dist.new_group([1, 2, 3])
    if rank == 3:
        tensor = torch.empty(3, 2).T
        sources = {dist.recv(tensor, group=group): tensor.clone() for _ in range(2)}
        same(sources, {source: values(source, 2, 3) for source in (1, 2)})
    elif rank:
        dist.send(values(rank, 2, 3), 3, group)


@pytest.mark.parametrize("step", [0, 1])
def test_a_message_is_sent_by_the_nics_unless_to_oneself(rank, step):
    before, tensor = backend.counters(), torch.empty(100)
    send = dist.P2POp(dist.isend, values(rank, 100), (rank + step) % 4)
    for work in dist.batch_isend_irecv([send, dist.P2POp(dist.irecv, tensor, (rank - step) % 4)]):
        work.wait()
    same(tensor, values((rank - step) % 4, 100))
    moved = {name: count - before[name] for name, count in backend.counters().items()}
    assert moved["doorbell.sent_bytes"] == moved["doorbell.received_bytes"] == 400 * step
    assert moved["engine.nmc_bytes"] == 400 * (1 - step)
    dist.barrier()


def test_a_collective_takes_the_time_that_it_takes_without_pytorch(rank):
    backend.history(clear=True)
    for _ in range(2):
        dist.all_reduce(torch.ones(1001))
    first, second = backend.history()
    assert (first.collective, first.ranks, first.bytes) == ("all_reduce", (0, 1, 2, 3), 4004)
    assert (first.sim, first.replayed, second.replayed) == ("native", False, True)
    assert second.time_us == pytest.approx(second.cycles / 1900)
    if rank == 0:
        from msgengine import Cluster

        with Cluster(4) as cluster:
            alone = cluster.all_reduce([torch.ones(1001).numpy()] * 4, in_place=True)
        assert (first.algorithm, first.cycles) == (
            alone.algorithm,
            pytest.approx(alone.cycles, 0.01),
        )


def test_a_group_may_have_an_algorithm_of_its_own(rank):
    group = dist.new_group(pg_options=backend.Options(algorithm="ring"))
    dist.all_reduce(tensor := values(rank, 8), group=group)
    dist.all_to_all_single(torch.empty(8), tensor, group=group)
    assert [timing.algorithm for timing in backend.history()[-2:]] == ["ring", "direct"]
    same(tensor, total(8))


def test_beside_gloo_each_group_has_a_cluster_of_its_own(job):
    def run(rank, join):
        join(backend="gloo")
        group, tensor = dist.new_group([1, 2], backend="msgengine"), torch.tensor([rank])
        if rank:
            dist.all_reduce(tensor, group=group)
        dist.all_reduce(tensor)
        return tensor.item(), [timing.ranks for timing in backend.history()]

    assert job(run, ranks=3) == [(6, []), (6, [(0, 1)]), (6, [(0, 1)])]
