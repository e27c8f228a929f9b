"""The torchcomms backend. Importing it registers it, which is what torchcomms' entry points do.

It follows the source of torchcomms 0.3, and has run only against a stand-in: see docs/pytorch.md.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any, TypeAlias

import torchcomms
from torch import Tensor
from torch.distributed import PrefixStore, Store, rendezvous

from msgengine.sw.arguments import checked_group
from msgengine.sw.errors import UsageError
from msgengine.sw.torch import requests
from msgengine.sw.torch.communicator import Communicator
from msgengine.sw.torch.options import Options
from msgengine.sw.torch.plugin import NAME
from msgengine.sw.torch.requests import Request, Seat, Tensors
from msgengine.sw.torch.tensors import Reduction
from msgengine.sw.torch.work import Work

Started: TypeAlias = Work | None
"""None if the call has completed."""

_SEAT_VARIABLES = (
    ("TORCHCOMM_RANK", "TORCHCOMM_SIZE"),
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
)


class Backend(torchcomms.TorchCommBackend):
    """The fields of `Options` come as hints."""

    def init(self, device: Any, name: str, options: Any) -> None:
        if device.type != "cpu":
            raise UsageError(f"the {NAME} backend takes tensors on the CPU, not on {device}")
        seat = _seat()

        def store() -> Store:
            if options.store is not None:
                return options.store
            # It is dropped once the ranks have met, because it may be a TCP server.
            meeting_place = next(rendezvous("env://", *seat, timeout=options.timeout))[0]
            return PrefixStore(f"torchcomms/{name}", meeting_place)

        self._name = name
        self._core = Communicator.join(store, name, seat, options.timeout, _hinted(options))

    def split(self, ranks: Sequence[int], name: str, options: Any) -> "Backend | None":
        """A rank that joins no new communicator passes no ranks."""
        if not ranks:
            return None
        core, child = self._core, Backend()
        members = [core.members[rank] for rank in checked_group(ranks, core.seat.size)]
        if core.session.rank not in members:
            raise UsageError(f"rank {core.seat.rank} is not one of the ranks {list(ranks)}")
        child._name = name
        child._core = Communicator(core.session, name, members, options.timeout, _hinted(options))
        return child

    def finalize(self) -> None:
        self._core.close()

    def get_rank(self) -> int:
        return self._core.seat.rank

    def get_size(self) -> int:
        return self._core.seat.size

    def get_backend_name(self) -> str:
        return NAME

    def get_comm_name(self) -> str:
        return self._name

    def send(self, tensor: Tensor, dst: int, async_op: bool) -> Started:
        return _returned(self._core.send(tensor, dst), async_op)

    def recv(self, tensor: Tensor, src: int, async_op: bool) -> Started:
        return _returned(self._core.recv(tensor, src), async_op)

    def broadcast(self, tensor: Tensor, root: int, async_op: bool) -> Started:
        return self._start(async_op, requests.broadcast, tensor, root)

    def all_reduce(self, tensor: Tensor, op: Any, async_op: bool) -> Started:
        return self._start(async_op, requests.all_reduce, [tensor], _reduction(op))

    def reduce(self, tensor: Tensor, root: int, op: Any, async_op: bool) -> Started:
        return self._start(async_op, requests.reduce, tensor, _reduction(op), root)

    def all_gather(self, output: Tensor | Tensors, tensor: Tensor, async_op: bool) -> Started:
        return self._start(async_op, requests.all_gather, [output], [tensor])

    all_gather_v = all_gather_single = all_gather

    def reduce_scatter(
        self, output: Tensor, source: Tensor | Tensors, op: Any, async_op: bool
    ) -> Started:
        return self._start(async_op, requests.reduce_scatter, [output], [source], _reduction(op))

    reduce_scatter_v = reduce_scatter_single = reduce_scatter

    def all_to_all(self, outputs: Tensors, inputs: Tensors, async_op: bool) -> Started:
        return self._start(async_op, requests.all_to_all, outputs, inputs)

    def all_to_all_single(self, output: Tensor, source: Tensor, async_op: bool) -> Started:
        return self.all_to_all_v_single(output, source, [], [], async_op)

    def all_to_all_v_single(
        self,
        output: Tensor,
        source: Tensor,
        output_rows: list[int],
        rows: list[int],
        async_op: bool,
    ) -> Started:
        return self._start(async_op, requests.all_to_all_single, output, source, output_rows, rows)

    def scatter(self, output: Tensor, inputs: Tensors, root: int, async_op: bool) -> Started:
        return self._start(async_op, requests.scatter, output, inputs, root)

    def gather(self, outputs: Tensors, tensor: Tensor, root: int, async_op: bool) -> Started:
        return self._start(async_op, requests.gather, outputs, tensor, root)

    def barrier(self, async_op: bool) -> Started:
        return self._start(async_op, requests.barrier)

    def _start(self, async_op: bool, make: Callable[..., Request], *arguments: Any) -> Started:
        return _returned(self._core.collective(make, *arguments, results=[]), async_op)


def _returned(work: Work, async_op: bool) -> Started:
    if async_op:
        return work
    work.wait()
    return None


def _reduction(op: Any) -> Reduction:
    return Reduction(op.type.name, getattr(op, "factor", None))


def _hinted(options: Any) -> Options:
    return Options(**{field.name: options.hints.get(field.name) for field in fields(Options)})


def _seat() -> Seat:
    for names in _SEAT_VARIABLES:
        rank, size = (os.environ.get(name, "") for name in names)
        if rank.isdecimal() and size.isdecimal() and int(rank) < int(size):
            return Seat(int(rank), int(size))
    raise UsageError("this process has no rank; use torchrun, or set RANK and WORLD_SIZE")


torchcomms.register_backend(NAME, Backend)
