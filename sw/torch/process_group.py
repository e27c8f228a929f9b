"""The c10d backend. The methods' names and arguments are those that PyTorch calls."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeAlias

import torch
import torch.distributed as dist
from torch import Tensor

from msgengine.sw.errors import UsageError
from msgengine.sw.torch import requests
from msgengine.sw.torch.communicator import Communicator
from msgengine.sw.torch.options import Options
from msgengine.sw.torch.plugin import NAME
from msgengine.sw.torch.requests import Request, Seat
from msgengine.sw.torch.tensors import Reduction
from msgengine.sw.torch.work import Batch, Work, for_its_caller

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


class _How:
    """What follows the tensors: an object of options, or a root, an operator and a timeout."""

    def __init__(self, given: tuple[Any, ...], named: dict[str, Any]) -> None:
        self.root, op = 0, dist.ReduceOp.SUM
        self.timeout: timedelta | None = None
        for value in (*given, *named.values()):
            if isinstance(value, int):
                self.root = value
            elif isinstance(value, timedelta):
                self.timeout = value
            elif isinstance(value, dist.ReduceOp):
                op = value
            else:
                self.root = getattr(value, "rootRank", self.root)
                self.timeout = getattr(value, "timeout", self.timeout)
                op = getattr(value, "reduceOp", op)
        name = getattr(op, "op", op).name
        self.op = Reduction(name, getattr(op, "factor", None) if name == "PREMUL_SUM" else None)


class ProcessGroup(dist.ProcessGroup):
    """c10d passes a tensor or a list either bare, or in a list with an entry for each device."""

    def __init__(self, communicator: Communicator) -> None:
        super().__init__(*communicator.seat)
        self.communicator = communicator
        self._name = self._description = ""
        self._batch: list[Work] | None = None

    def allreduce(self, tensors: Any, *given: Any, **named: Any) -> dist.Work:
        how, row = _How(given, named), _row(tensors)
        return for_its_caller(self._start(how, row, requests.all_reduce, row, how.op))

    def reduce(self, tensors: Any, *given: Any, **named: Any) -> Work:
        how = _How(given, named)
        return self._start(how, tensors, requests.reduce, _tensor(tensors), how.op, how.root)

    def broadcast(self, tensors: Any, *given: Any, **named: Any) -> Work:
        how = _How(given, named)
        return self._start(how, tensors, requests.broadcast, _tensor(tensors), how.root)

    def allgather(self, outputs: Any, inputs: Any, *given: Any, **named: Any) -> Work:
        how, row = _How(given, named), _row(outputs)
        return self._start(how, row, requests.all_gather, [row], [_tensor(inputs)])

    def allgather_coalesced(self, outputs: list[Row], inputs: Row, opts: Any = None) -> Work:
        """Here `outputs` has a row for each rank."""
        rows, results = list(zip(*outputs, strict=True)), [each for row in outputs for each in row]
        return self._start(_How((opts,), {}), results, requests.all_gather, rows, inputs)

    def all_gather_single(self, outputs: Any, inputs: Any, *given: Any, **named: Any) -> Work:
        how = _How(given, named)
        return self._start(how, outputs, requests.all_gather, _row(outputs), _row(inputs))

    def reduce_scatter(self, outputs: Any, inputs: Any, *given: Any, **named: Any) -> Work:
        how, blocks = _How(given, named), [_row(inputs)]
        return self._start(how, outputs, requests.reduce_scatter, _row(outputs), blocks, how.op)

    def reduce_scatter_single(self, outputs: Any, inputs: Any, *given: Any, **named: Any) -> Work:
        how, wholes = _How(given, named), _row(inputs)
        return self._start(how, outputs, requests.reduce_scatter, _row(outputs), wholes, how.op)

    def alltoall(self, outputs: Row, inputs: Row, *given: Any, **named: Any) -> Work:
        return self._start(_How(given, named), outputs, requests.all_to_all, outputs, inputs)

    def all_to_all_single(
        self, output: Tensor, source: Tensor, receives: Any, sends: Any, *given: Any, **named: Any
    ) -> Work:
        how = _How(given, named)
        return self._start(how, output, requests.all_to_all_single, output, source, receives, sends)

    def gather(self, outputs: Any, inputs: Any, *given: Any, **named: Any) -> Work:
        how, row = _How(given, named), _row(outputs)
        return self._start(how, row, requests.gather, row, _tensor(inputs), how.root)

    def scatter(self, outputs: Any, inputs: Any, *given: Any, **named: Any) -> Work:
        how = _How(given, named)
        return self._start(how, outputs, requests.scatter, _tensor(outputs), _row(inputs), how.root)

    def barrier(self, *given: Any, **named: Any) -> Work:
        return self._start(_How(given, named), [], requests.barrier)

    allreduce_coalesced = allreduce
    all_gather_single_coalesced = _allgather_base = all_gather_single
    reduce_scatter_single_coalesced = _reduce_scatter_base = reduce_scatter_single

    def send(self, tensors: Row, target: int, tag: int = 0) -> Work:
        return self._noted(self.communicator.send(_tensor(tensors), target, tag))

    def recv(self, tensors: Row, source: int | None, tag: int = 0) -> Work:
        return self._noted(self.communicator.recv(_tensor(tensors), source, tag))

    def recv_anysource(self, tensors: Row, tag: int = 0) -> Work:
        return self.recv(tensors, None, tag)

    def shutdown(self) -> None:
        self.communicator.close()

    def abort(self) -> None:
        """The rank leaves the cluster at once, and to the others it has died."""
        self.communicator.session.close(abort=True)

    def set_timeout(self, timeout: timedelta) -> None:
        self.communicator.timeout = timeout

    @property
    def _device_types(self) -> list[torch.device]:
        """Checkpoints look here for a device to communicate on."""
        return [torch.device("cpu")]

    def _get_backend(self, device: torch.device) -> Any:
        return self if device in self._device_types else super()._get_backend(device)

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

    def _start_coalescing(self, device: object) -> None:
        self._batch = []

    def _end_coalescing(self, device: object) -> Batch:
        works, self._batch = self._batch, None
        return Batch(works or [])

    def _start(self, how: _How, results: Any, make: Callable[..., Request], *tensors: Any) -> Work:
        start = self.communicator.collective
        return self._noted(start(make, *tensors, results=_row(results), timeout=how.timeout))

    def _noted(self, work: Work) -> Work:
        if self._batch is not None:
            self._batch.append(work)
        return work


def _row(tensors: Any) -> Row:
    if isinstance(tensors, Tensor):
        return [tensors]
    return list(tensors if not tensors or isinstance(tensors[0], Tensor) else _only(tensors))


def _tensor(tensors: Any) -> Tensor:
    return _only(_row(tensors))


def _only(row: list[Any]) -> Any:
    if len(row) != 1:
        raise UsageError(f"a rank has one device, so it passes one tensor or list, not {len(row)}")
    return row[0]
