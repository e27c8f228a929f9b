"""The torchcomms backend, on the RTL. torchcomms has no release on PyPI, so a stand-in calls it.

The stand-in passes what `TorchCommBackendPy.cpp` of torchcomms 0.3 passes, in the same order.
"""

import importlib
import os
import socket
import sys
import tomllib
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest

from msgengine.tb.signoff._ranks import failures

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
backend = pytest.importorskip("msgengine.torch")

PROJECT = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]
SUM, MAX, PREMUL_SUM = (
    SimpleNamespace(type=SimpleNamespace(name=name)) for name in ("SUM", "MAX", "PREMUL_SUM")
)


def options(store=None, **hints):
    return SimpleNamespace(store=store, hints=hints, timeout=timedelta(seconds=300))


def new_comm(rank, name, options, device="cpu"):
    os.environ.update(RANK=str(rank), WORLD_SIZE="4")
    stand_in = SimpleNamespace(TorchCommBackend=object, registered={})
    stand_in.register_backend = stand_in.registered.__setitem__
    torchcomms = sys.modules.setdefault("torchcomms", stand_in)
    importlib.import_module(PROJECT["entry-points"]["torchcomms.backends"]["msgengine"])
    comm = torchcomms.registered["msgengine"]()
    comm.init(torch.device(device), name, options)
    return comm


def test_every_call(job, tmp_path):
    def run(rank, _):
        store = torch.distributed.FileStore(str(tmp_path / "store"), -1)
        comm = new_comm(rank, "main", options(store, engines="2", algorithm="ring"))
        assert (comm.get_rank(), comm.get_size()) == (rank, 4)
        assert (comm.get_backend_name(), comm.get_comm_name()) == ("msgengine", "main")
        for async_op in (False, True):
            check_calls(comm, rank, async_op)
        assert {
            each.algorithm for each in backend.history() if each.collective == "all_reduce"
        } == {"ring"}

        child = comm.split([3, 1] if rank % 2 else [], "odd", options())
        assert (child is None) == (rank % 2 == 0)
        if child:
            child.broadcast(tensor := torch.tensor(rank), 0, False)
            assert (child.get_rank(), tensor.item()) == ((3 - rank) // 2, 3)
            child.finalize()
        with pytest.raises(backend.CollectiveError, match="does not show its factor"):
            comm.all_reduce(torch.ones(1), PREMUL_SUM, False)
        comm.finalize()
        with pytest.raises(backend.CollectiveError, match="has been destroyed"):
            comm.barrier(False)

    assert not (cause := failures(job(run))), cause


def test_without_a_store_ranks_meet_in_that_of_torchrun(job, tmp_path):
    def run(rank, _):
        board = torch.distributed.FileStore(str(tmp_path / "board"), -1)
        if rank == 0:  # It stands in for torchrun's agent.
            door = socket.create_server(("127.0.0.1", 0))
            agent = torch.distributed.TCPStore(
                *door.getsockname(),
                is_master=True,
                wait_for_workers=False,
                master_listen_fd=door.detach(),
                use_libuv=False,
            )
            board.set("port", str(agent.port))
        os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=board.get("port").decode())
        os.environ["TORCHELASTIC_USE_AGENT_STORE"] = "True"
        comm = new_comm(rank, "main", options())
        comm.all_reduce(tensor := torch.tensor([rank]), SUM, False)
        comm.finalize()
        return tensor.item()

    assert job(run) == [6] * 4


def check_calls(comm, rank, async_op):
    def call(method, *arguments):
        """Gives the first argument, which is the output."""
        work = getattr(comm, method)(*arguments, async_op)
        assert (work is not None) == async_op
        if work:
            work.wait()
        output = arguments[0] if arguments else torch.empty(0)
        return (torch.cat(output) if isinstance(output, list) else output).tolist()

    def own(count=1):
        return 10 * rank + torch.arange(count)

    def blank(count=1):
        return torch.full((count,), -1)

    ramp, tens, column = [1, 2, 3, 4], [0, 10, 20, 30], [rank + 10 * each for each in range(4)]
    assert call("all_reduce", own(), MAX) == [30]
    assert call("reduce", own(), 2, SUM) == [60 if rank == 2 else 10 * rank]
    assert call("broadcast", own(), 1) == [10]
    assert call("all_gather", [blank() for _ in ramp], own()) == tens
    assert call("all_gather_single", blank(4), own()) == tens
    ragged = [0, 10, 11, 20, 21, 22, 30, 31, 32, 33]
    assert call("all_gather_v", list(map(blank, ramp)), own(rank + 1)) == ragged
    assert call("reduce_scatter", blank(), list(own(4).split(1)), SUM) == [60 + 4 * rank]
    assert call("reduce_scatter_single", blank(), own(4), SUM) == [60 + 4 * rank]
    block = torch.arange(10).split(ramp)[rank]
    found = call("reduce_scatter_v", blank(rank + 1), list(own(10).split(ramp)), SUM)
    assert found == (60 + 4 * block).tolist()
    assert call("all_to_all_single", blank(4), own(4)) == column
    assert call("all_to_all", [blank() for _ in ramp], list(own(4).split(1))) == column
    found = call("all_to_all_v_single", blank(4 * (rank + 1)), own(10), [rank + 1] * 4, ramp)
    assert found == [ten + each for ten in tens for each in block.tolist()]
    assert call("scatter", blank(), list(own(4).split(1)), 3) == [30 + rank]
    assert call("gather", [blank() for _ in ramp], own(), 0) == ([-1] * 4 if rank else tens)
    assert call("recv" if rank % 2 else "send", own(), rank ^ 1) == [20 * (rank // 2)]
    call("barrier")


def test_it_shares_the_cluster_of_c10d_and_refuses_a_gpu(rank):
    comm = new_comm(rank, "second", options())
    before = backend.counters()["doorbell.sent_bytes"]
    comm.all_gather_single(torch.empty(4), torch.ones(1), False)
    comm.finalize()
    assert backend.counters()["doorbell.sent_bytes"] - before == 3 * 4
    with pytest.raises(Exception, match="takes tensors on the CPU, not on cuda"):
        new_comm(rank, "third", options(), "cuda")
