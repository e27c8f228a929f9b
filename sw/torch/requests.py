"""From the tensors of a collective to what this rank asks of the hub.

Each function takes the rank's `Seat` first, and raises UsageError if it cannot be done. Whatever
only moves data travels as bytes, so it takes any type. Inputs are read before these return.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from math import prod
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor

from msgengine.sw.checks import whole_number
from msgengine.sw.errors import UsageError
from msgengine.sw.torch.hub.messages import Part
from msgengine.sw.torch.session import Unpack
from msgengine.sw.torch.tensors import Reduction, check_plain, common_type, pack, type_name, unpack

Tensors: TypeAlias = Sequence[Tensor]
Blocks: TypeAlias = Tensor | Tensors
"""A tensor for each rank, or one tensor that is cut into equal blocks."""


class Seat(NamedTuple):
    rank: int
    size: int


@dataclass
class Request:
    terms: dict[str, Any]
    parts: list[Part] = field(default_factory=list)
    payloads: list[bytes] = field(default_factory=list)
    targets: list[Tensors] = field(default_factory=list)
    then: Unpack = len
    """Is called when the targets are filled."""

    def add(self, part: Part, sources: Tensors, targets: Tensors) -> "Request":
        for target in targets:
            check_plain(target)
        self.parts.append(part)
        self.payloads.append(pack(sources, to_reduce="operator" in self.terms))
        self.targets.append(targets)
        return self

    def add_reduction(
        self, collective: str, op: Reduction, sources: Tensors, targets: Tensors, **part: int
    ) -> "Request":
        """`part` has its `root`, or the `blocks` of the input."""
        common_type([*sources, *targets])
        dtype, operator, factor = op.on_engine(sources[0].dtype)
        count = sum(each.numel() * (1 + each.is_complex()) for each in sources)
        count //= part.get("blocks", 1)
        share = Part(collective, count, dtype, operator, part.get("root", 0), factor)
        return self.add(share, sources, targets)

    def unpack(self, payloads: list[bytearray]) -> None:
        for payload, targets in zip(payloads, self.targets, strict=False):
            unpack(payload, targets, reduced="operator" in self.terms)
        self.then(payloads)


def barrier(seat: Seat) -> Request:
    return Request({}).add(Part("barrier"), [], [])


def broadcast(seat: Seat, tensor: Tensor, root: int) -> Request:
    request = Request({"root": _checked_root(seat, root), **_contents([tensor])})
    sources, targets = ([tensor], []) if seat.rank == root else ([], [tensor])
    return request.add(Part("broadcast", tensor.nbytes, root=root), sources, targets)


def message(seat: Seat, tensor: Tensor, sending: bool) -> Request:
    """It is a broadcast in the group of the sender and the receiver."""
    return broadcast(Seat(0 if sending else 1, 2), tensor, 0)


def all_reduce(seat: Seat, tensors: Tensors, op: Reduction) -> Request:
    """Tensors of one type share one collective."""
    if len(tensors) == 1 and tensors[0].is_sparse:
        return _sparse_all_reduce(tensors[0], op)
    request = Request({"operator": op.name, **_contents(tensors)})
    for dtype in dict.fromkeys(tensor.dtype for tensor in tensors):
        alike = [tensor for tensor in tensors if tensor.dtype == dtype]
        request.add_reduction("all_reduce", op, alike, alike)
    return request


def reduce(seat: Seat, tensor: Tensor, op: Reduction, root: int) -> Request:
    request = Request(
        {"operator": op.name, "root": _checked_root(seat, root), **_contents([tensor])}
    )
    return request.add_reduction("reduce", op, [tensor], [tensor] * (seat.rank == root), root=root)


def reduce_scatter(
    seat: Seat, outputs: Tensors, inputs: Sequence[Blocks], op: Reduction
) -> Request:
    """An output for each input. Blocks of unequal sizes are reduced one after another."""
    rows = [_blocks(seat, each) for each in inputs]
    for output, row in zip(outputs, rows, strict=True):
        if output.numel() != (count := row[seat.rank].numel()):
            raise UsageError(f"the output has {output.numel()} elements, but its block has {count}")
    request = Request({"operator": op.name, **_contents([block for row in rows for block in row])})
    for dtype in dict.fromkeys(output.dtype for output in outputs):
        alike = [index for index, output in enumerate(outputs) if output.dtype == dtype]
        targets = [outputs[index] for index in alike]
        columns = [[rows[index][rank] for index in alike] for rank in range(seat.size)]
        if len({sum(block.numel() for block in column) for column in columns}) == 1:
            sources = [block for column in columns for block in column]
            request.add_reduction("reduce_scatter", op, sources, targets, blocks=seat.size)
            continue
        for root, column in enumerate(columns):
            request.add_reduction("reduce", op, column, targets * (seat.rank == root), root=root)
    return request


def all_gather(seat: Seat, outputs: Sequence[Blocks], inputs: Tensors) -> Request:
    """An output for each input, all in one collective."""
    rows = [_blocks(seat, each) for each in outputs]
    types = [common_type([tensor, *row]) for tensor, row in zip(inputs, rows, strict=True)]
    request = Request({"type": _listed(types)})
    if len(rows) > 1:
        request.terms |= _contents([block for row in rows for block in row])
    receives = [sum(row[rank].nbytes for row in rows) for rank in range(seat.size)]
    sends = [sum(tensor.nbytes for tensor in inputs)] * seat.size
    part = Part("all_gather", sends=sends, receives=receives)
    if len(outputs) == 1 and isinstance(outputs[0], Tensor):
        return request.add(part, inputs, outputs)
    request.then = partial(_join, outputs, rows)
    return request.add(part, inputs, [row[rank] for rank in range(seat.size) for row in rows])


def all_to_all(seat: Seat, outputs: Tensors, inputs: Tensors) -> Request:
    sends, receives = ([each.nbytes for each in _blocks(seat, row)] for row in (inputs, outputs))
    return _exchange(Part("all_to_all", sends=sends, receives=receives), inputs, outputs)


def all_to_all_single(
    seat: Seat, output: Tensor, source: Tensor, output_rows: Sequence[int], rows: Sequence[int]
) -> Request:
    sends, receives = _split(seat, source, rows), _split(seat, output, output_rows)
    return _exchange(Part("all_to_all", sends=sends, receives=receives), [source], [output])


def gather(seat: Seat, outputs: Tensors, tensor: Tensor, root: int) -> Request:
    one, all_, outputs = _rooted_sizes(seat, tensor, outputs, root)
    return _exchange(Part("gather", root=root, sends=one, receives=all_), [tensor], outputs)


def scatter(seat: Seat, tensor: Tensor, inputs: Tensors, root: int) -> Request:
    one, all_, inputs = _rooted_sizes(seat, tensor, inputs, root)
    return _exchange(Part("scatter", root=root, sends=all_, receives=one), inputs, [tensor])


def _exchange(part: Part, sources: Tensors, targets: Tensors) -> Request:
    request = Request({"root": part.root, "type": common_type([*sources, *targets])})
    return request.add(part, sources, targets)


def _sparse_all_reduce(tensor: Tensor, op: Reduction) -> Request:
    """The engine sums the dense tensor, and finds the places that any rank has."""
    if op.name not in ("SUM", "AVG"):
        raise UsageError(f"a sparse tensor takes SUM and AVG, but not {op.name}")
    own = tensor.detach().coalesce()
    values = own.to_dense()
    places = values.new_zeros(own.shape[: own.sparse_dim()], dtype=torch.bool)
    places[tuple(own.indices())] = True

    def make_sparse(_: object) -> None:
        indices = places.nonzero().T
        total = torch.sparse_coo_tensor(indices, values[places], own.shape, check_invariants=False)
        with torch.no_grad():
            tensor.copy_(total.coalesce())

    request = Request({"operator": op.name, **_contents([values, places])}, then=make_sparse)
    request.add_reduction("all_reduce", op, [values], [values])
    return request.add_reduction("all_reduce", Reduction("BOR"), [places], [places])


def _contents(tensors: Tensors) -> dict[str, Any]:
    types, counts = [type_name(each.dtype) for each in tensors], [each.numel() for each in tensors]
    return {"type": _listed(types), "number of elements": _listed(counts)}


def _listed(values: Sequence[object]) -> str:
    return ", ".join(map(str, values))


def _checked_root(seat: Seat, root: int) -> int:
    return whole_number("the root", root, most=seat.size - 1)


def _blocks(seat: Seat, blocks: Blocks) -> Tensors:
    """Those of one tensor are views only if it is contiguous."""
    if not isinstance(blocks, Tensor):
        if len(blocks) != seat.size:
            raise UsageError(f"expected {seat.size} tensors, one a rank, but got {len(blocks)}")
        return blocks
    check_plain(blocks)
    count, spare = divmod(blocks.numel(), seat.size)
    if spare:
        raise UsageError(f"{blocks.numel()} elements cannot be cut into {seat.size} equal blocks")
    return list(blocks.detach().contiguous().view(seat.size, count))


def _join(outputs: Sequence[Blocks], rows: Sequence[Tensors], _: object) -> None:
    for output, row in zip(outputs, rows, strict=True):
        if isinstance(output, Tensor) and not output.is_contiguous():
            unpack(bytearray(pack(row)), [output])


def _split(seat: Seat, tensor: Tensor, rows: Sequence[int]) -> list[int]:
    """The bytes of each rank's rows. With none given, all have as many."""
    length = len(tensor) if tensor.dim() else 1
    rows = [int(each) for each in rows] or [length // seat.size] * seat.size
    if len(rows) != seat.size or sum(rows) != length or min(rows) < 0:
        raise UsageError(f"{length} rows cannot be split as {rows} among {seat.size} ranks")
    return [count * prod(tensor.shape[1:]) * tensor.itemsize for count in rows]


def _rooted_sizes(
    seat: Seat, own: Tensor, roots: Tensors, root: int
) -> tuple[list[int], list[int], Tensors]:
    """The bytes between each rank and `own`, the same for `roots`, and `roots` if they count."""
    one = [own.nbytes * (rank == _checked_root(seat, root)) for rank in range(seat.size)]
    if seat.rank != root:
        return one, [0] * seat.size, []
    return one, [each.nbytes for each in _blocks(seat, roots)], roots
