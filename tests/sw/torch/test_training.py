"""Models train through the RTL as they do without it."""

import copy
import importlib
import runpy
from pathlib import Path

import pytest

from msgengine.tb.signoff._ranks import failures

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
dist = torch.distributed
backend = pytest.importorskip("msgengine.torch")

# Imported here, so that each rank need not.
dynamo = importlib.import_module("torch._dynamo.testing")
fsdp = importlib.import_module("torch.distributed.fsdp")
checkpoint = importlib.import_module("torch.distributed.checkpoint")
state = importlib.import_module("torch.distributed.checkpoint.state_dict")
dtensor = importlib.import_module("torch.distributed.tensor")
functional = importlib.import_module("torch.distributed._functional_collectives")

EXAMPLE = runpy.run_path(str(Path(__file__).parents[3] / "examples/recommender.py"))
STEPS = 20


def bytes_a_step():
    """What all 4 ranks of the example must send, from its sizes alone."""
    lookups = 4 * 3 * EXAMPLE["BATCH"] * EXAMPLE["TABLES_A_RANK"]
    exchanged = lookups * (8 + 2 * 4 * EXAMPLE["WIDTH"])  # an id, its vector and its gradient
    gradients = 4 * sum(each.numel() for each in EXAMPLE["Recommender"](4).parameters())
    return exchanged + (gradients + 4) * 4 * 3  # with the loss, from each rank to each other


@pytest.mark.parametrize("compiler", [None, "aot_eager"])
def test_the_example_follows_gloo_and_the_counters_show_its_bytes(job, compiler):
    def run(rank, join):
        join(backend="gloo")
        wanted = list(EXAMPLE["train"](STEPS))
        dist.destroy_process_group()
        join(pg_options=backend.Options(algorithm="one_shot"))
        training = EXAMPLE["train"](STEPS, compiler)
        losses = [next(training) for _ in range(2)]  # in which DDP sets itself up
        before, _ = backend.counters(), backend.history(clear=True)
        with torch.compiler.set_stance("fail_on_recompile"):
            losses += training
        assert [timing.replayed for timing in backend.history()] == [True] * 5 * (STEPS - 2)
        return wanted, losses, {key: n - before[key] for key, n in backend.counters().items()}

    results = job(run)
    assert not failures(results), failures(results)
    wanted, losses, _ = results[0]
    print("largest difference:", max(abs(a - b) for a, b in zip(wanted, losses, strict=True)))
    assert losses == pytest.approx(wanted, abs=2e-6)
    assert losses[-1] < 0.7 * losses[0]
    for counter in ("doorbell.sent_bytes", "doorbell.received_bytes"):
        moved = sum(counters[counter] for *_, counters in results)
        assert moved == (STEPS - 2) * bytes_a_step()


def check_training(rank, parallelise, whole=lambda parameter: parameter):
    """Against one model that sees all ranks' batches."""
    torch.manual_seed(0)
    layers = torch.nn.Linear(6, 9), torch.nn.Tanh(), torch.nn.Linear(9, 3)
    alone = torch.nn.Sequential(*layers)
    shared = parallelise(copy.deepcopy(alone))
    backend.history(clear=True)
    for batch in torch.randn(3, 4, 5, 6):
        for model, inputs in ((alone, batch), (shared, batch[rank])):
            model(inputs).square().mean().backward()
            with torch.no_grad():
                for parameter in model.parameters():
                    parameter -= 0.5 * parameter.grad
            model.zero_grad()
    used = {timing.collective for timing in backend.history()}
    torch.testing.assert_close(list(map(whole, shared.parameters())), list(alone.parameters()))
    return used


def test_ddp(rank):
    assert "all_reduce" in check_training(rank, torch.nn.parallel.DistributedDataParallel)


@pytest.mark.parametrize("by_all", [True, False])
def test_ddp_with_ranks_that_run_out_of_batches(rank, by_all):
    layer = torch.nn.Linear(2, 1)
    model = torch.nn.parallel.DistributedDataParallel(layer, find_unused_parameters=True)
    with model.join(divide_by_initial_world_size=by_all):
        for _ in range(1 + rank // 3):
            model.zero_grad()
            model(torch.ones(2)).sum().backward()
    if rank == 3:  # whose last batch was the only one
        assert layer.bias.grad.item() == (1 / 4 if by_all else 1)


@pytest.mark.parametrize("shape", [(4,), (2, 2)], ids=["sharded", "hybrid"])
def test_fsdp2(rank, shape):
    mesh = dist.init_device_mesh("cpu", shape, mesh_dim_names=("copy", "shard")[-len(shape) :])

    def shard(model):
        for module in (model[0], model[2], model):
            fsdp.fully_shard(module, mesh=mesh)
        return model

    used = check_training(rank, shard, dtensor.DTensor.full_tensor)
    assert used == {"all_gather", "reduce_scatter", *["all_reduce"] * (len(shape) - 1)}


def test_checkpoints_of_a_sharded_model(job, tmp_path):
    def run(rank, join):
        join()
        whole = {"weight": torch.arange(12.0).view(4, 3)}
        first, second = (fsdp.fully_shard(torch.nn.Linear(3, 4, bias=False)) for _ in range(2))
        options = state.StateDictOptions(full_state_dict=True, broadcast_from_rank0=True)
        state.set_model_state_dict(first, {} if rank else dict(whole), options=options)
        checkpoint.async_save(first.state_dict(), checkpoint_id=tmp_path / "saved").result()
        checkpoint.load(second.state_dict(), checkpoint_id=tmp_path / "saved")
        return second.weight.full_tensor().equal(whole["weight"])

    assert job(run, ranks=2) == [True, True]


def test_dtensor(rank):
    torch.manual_seed(0)
    mesh, shard, copied = dist.init_device_mesh("cpu", (2, 2)), dtensor.Shard, dtensor.Replicate()
    a, b = torch.randn(7, 6, requires_grad=True), torch.randn(6, 5)
    left = dtensor.distribute_tensor(a.detach(), mesh, [shard(0), shard(1)]).requires_grad_()
    right = dtensor.distribute_tensor(b, mesh, [copied, shard(0)])
    product = (left @ right).redistribute(mesh, [shard(1), shard(0)])
    torch.testing.assert_close(product.full_tensor(), a @ b)
    product.square().sum().full_tensor().backward()
    (a @ b).square().sum().backward()
    torch.testing.assert_close(left.grad.full_tensor(), a.grad)


def test_collectives_stay_in_the_graph_compile_once_and_replay(rank):
    compiler, world = dynamo.CompileCounterWithBackend("eager"), dist.group.WORLD

    @torch.compile(fullgraph=True, backend=compiler)
    def step(tensor):
        doubled = tensor * 2
        dist.all_reduce(doubled)
        part = functional.reduce_scatter_single(doubled + 1, "sum", 0, world)
        return functional.all_gather_single(-part, 0, world).relu()

    backend.history(clear=True)
    for number in (-1.0, -2.0, -3.0):
        wanted = -4 * (2 * number * (1 + 2 + 3 + 4) + 1)
        assert step(torch.full((52,), number * (1 + rank))).tolist() == [wanted] * 52
    (graph,) = compiler.graphs
    for name in ("mul", "all_reduce", "reduce_scatter_tensor", "all_gather_into_tensor", "relu"):
        assert name in [
            str(node.target).strip("<>").split()[-1].split(".")[-1] for node in graph.graph.nodes
        ]
    assert [timing.replayed for timing in backend.history()] == [False] * 3 + [True] * 6
