"""The c10d backend. The methods' names and arguments are those that PyTorch calls."""

from collections.abc import Callable
from typing import Any, TypeAlias

import torch.distributed as dist
from torch import Tensor

from msgengine.sw.errors import UsageError
from msgengine.sw.torch import requests
from msgengine.sw.torch.communicator import Communicator
from msgengine.sw.torch.options import Options
from msgengine.sw.torch.plugin import NAME
from msgengine.sw.torch.requests import Request, Seat
from msgengine.sw.torch.tensors import Reduction
from msgengine.sw.torch.work import Work

Row: TypeAlias = list[Tensor]


def create(group: Any, options: Options | None) -> "ProcessGroup":
    """`group` is what c10d tells a backend that has the extended API."""
    if not isinstance(options, Options | None):
        raise UsageError(f"pg_options must be a msgengine.torch.Options, not {options!r}")
    communicator = Communicator.join(
        lambda: group.store,
        group.group_id,
        Seat(group.group_rank, group.group_size),
        group.timeout,
        options or Options(),
        group.global_ranks_in_group,
    )
    return ProcessGroup(communicator)


class ProcessGroup(dist.ProcessGroup):
    """Where c10d passes a list with one entry for each device of the process, there is one."""

    def __init__(self, communicator: Communicator) -> None:
        super().__init__(*communicator.seat)
        self.communicator = communicator
        self._name = self._description = ""

    def allreduce(self, tensors: Row, opts: Any = None) -> Work:
        return self._start(opts, tensors, requests.all_reduce, tensors, _reduction(opts))

    allreduce_coalesced = allreduce

    def reduce(self, tensors: Row, opts: Any = None) -> Work:
        arguments = _only(tensors), _reduction(opts), _root(opts)
        return self._start(opts, tensors, requests.reduce, *arguments)

    def broadcast(self, tensors: Row, opts: Any = None) -> Work:
        return self._start(opts, tensors, requests.broadcast, _only(tensors), _root(opts))

    def allgather(self, outputs: list[Row], inputs: Row, opts: Any = None) -> Work:
        results = [tensor for row in outputs for tensor in row]
        return self._start(opts, results, requests.all_gather, outputs, inputs)

    def allgather_coalesced(self, outputs: list[Row], inputs: Row, opts: Any = None) -> Work:
        """Here `outputs` has a row for each rank."""
        return self.allgather([list(row) for row in zip(*outputs, strict=True)], inputs, opts)

    def all_gather_single(self, output: Tensor, source: Tensor, opts: Any = None) -> Work:
        return self.all_gather_single_coalesced([output], [source], opts)

    def all_gather_single_coalesced(self, outputs: Row, inputs: Row, opts: Any = None) -> Work:
        return self._start(opts, outputs, requests.all_gather, outputs, inputs)

    def reduce_scatter(self, outputs: Row, inputs: list[Row] | Row, opts: Any = None) -> Work:
        return self._start(
            opts, outputs, requests.reduce_scatter, outputs, inputs, _reduction(opts)
        )

    reduce_scatter_single_coalesced = reduce_scatter

    def reduce_scatter_single(self, output: Tensor, source: Tensor, opts: Any = None) -> Work:
        return self.reduce_scatter([output], [source], opts)

    def alltoall(self, outputs: Row, inputs: Row, opts: Any = None) -> Work:
        return self._start(opts, outputs, requests.all_to_all, outputs, inputs)

    def all_to_all_single(
        self,
        output: Tensor,
        source: Tensor,
        output_rows: list[int],
        rows: list[int],
        opts: Any = None,
    ) -> Work:
        arguments = output, source, output_rows, rows
        return self._start(opts, [output], requests.all_to_all_single, *arguments)

    def gather(self, outputs: list[Row], inputs: Row, opts: Any = None) -> Work:
        row = _only(outputs or [[]])
        return self._start(opts, row, requests.gather, row, _only(inputs), _root(opts))

    def scatter(self, outputs: Row, inputs: list[Row], opts: Any = None) -> Work:
        arguments = _only(outputs), _only(inputs or [[]]), _root(opts)
        return self._start(opts, outputs, requests.scatter, *arguments)

    def barrier(self, opts: Any = None) -> Work:
        return self._start(opts, [], requests.barrier)

    def send(self, tensors: Row, target: int, tag: int = 0) -> Work:
        return self.communicator.send(_only(tensors), target, tag)

    def recv(self, tensors: Row, source: int, tag: int = 0) -> Work:
        return self.communicator.recv(_only(tensors), source, tag)

    def recv_anysource(self, tensors: Row, tag: int = 0) -> Work:
        return self.communicator.recv(_only(tensors), None, tag)

    def shutdown(self) -> None:
        self.communicator.close()

    def abort(self) -> None:
        """The rank leaves the cluster at once, and to the others it has died."""
        self.communicator.session.close(abort=True)

    def getBackendName(self) -> str:
        return NAME

    def getGroupName(self) -> str:
        return self._name

    def setGroupName(self, name: str) -> None:
        self._name = name

    def getGroupDesc(self) -> str:
        return self._description

    def setGroupDesc(self, description: str) -> None:
        self._description = description

    def _start(self, opts: Any, results: Row, make: Callable[..., Request], *given: Any) -> Work:
        timeout = getattr(opts, "timeout", None)
        return self.communicator.collective(make, *given, results=results, timeout=timeout)


def _only(row: list[Any]) -> Any:
    if len(row) != 1:
        raise UsageError(f"a rank has one device, so it passes one tensor or list, not {len(row)}")
    return row[0]


def _root(opts: Any) -> int:
    return int(getattr(opts, "rootRank", opts or 0))


def _reduction(opts: Any) -> Reduction:
    op = getattr(opts, "reduceOp", dist.ReduceOp.SUM if opts is None else opts)
    name = getattr(op, "op", op).name
    return Reduction(name, getattr(op, "factor", None) if name == "PREMUL_SUM" else None)
