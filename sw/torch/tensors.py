"""Tensors as bytes, and PyTorch's types and operators as the engine's."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from msgengine.sw.errors import UsageError

_FLOATS = ("float64", "float32", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2")
_INTEGERS = ("int8", "uint8", "int32", "uint32", "int64", "uint64")
_ORDERED = {"SUM": "sum", "PRODUCT": "prod", "MIN": "min", "MAX": "max"}
_LINEAR = {"SUM": "sum", "AVG": "avg", "PREMUL_SUM": "sum"}
_WHOLE = _ORDERED | {"BAND": "and", "BOR": "or", "BXOR": "xor"}

# The engine's type for each of PyTorch's, and its operator for each that the type takes.
_REDUCTIONS = {
    **{name: (name, _ORDERED | _LINEAR) for name in _FLOATS},
    **{name: (name, _WHOLE) for name in _INTEGERS},
    **{f"complex{2 * bits}": (f"float{bits}", _LINEAR) for bits in (16, 32, 64)},
    "bool": ("uint8", _WHOLE | {"SUM": "max"}),
    # Widening loses nothing, and the low half of a wrapped result is the wrapped result.
    **dict.fromkeys(("int16", "uint16"), ("int32", _WHOLE)),
}


class Reduction(NamedTuple):
    """A ReduceOp of c10d or of torchcomms."""

    name: str
    factor: Any = None

    def on_engine(self, dtype: torch.dtype) -> tuple[str, str, float | None]:
        """The engine's type and operator, and what to multiply by first."""
        element, operators = _REDUCTIONS.get(type_name(dtype), ("", {}))
        if not operators:
            raise UsageError(
                f"the engine cannot reduce {dtype}; convert to one of {', '.join(_REDUCTIONS)}"
            )
        if self.name not in operators:
            raise UsageError(f"{dtype} takes {', '.join(operators)}, but not {self.name}")
        if self.name != "PREMUL_SUM":
            return element, operators[self.name], None
        if self.factor is None:
            raise UsageError("this PREMUL_SUM does not show its factor; multiply, then use SUM")
        return element, operators[self.name], float(self.factor)


def type_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def common_type(tensors: Iterable[Tensor]) -> str:
    names = sorted({type_name(tensor.dtype) for tensor in tensors})
    if len(names) != 1:
        raise UsageError(f"the tensors must have one type, not {' and '.join(names) or 'none'}")
    return names[0]


def check_plain(tensor: Tensor) -> None:
    if tensor.device.type != "cpu":
        raise UsageError(f"tensors must be on the CPU, not on {tensor.device}")
    if tensor.layout != torch.strided or tensor.is_quantized or tensor.is_nested:
        kind = (
            "quantized" if tensor.is_quantized else "nested" if tensor.is_nested else tensor.layout
        )
        raise UsageError(f"tensors must be dense, not {kind}")


def pack(tensors: Iterable[Tensor], *, to_reduce: bool = False) -> bytes:
    """Their elements one after another, each tensor's in row-major order whatever its strides."""
    pieces = []
    for tensor in tensors:
        check_plain(tensor)
        if tensor.numel():
            values = tensor.detach().to(_carrier(tensor, to_reduce)).resolve_conj().resolve_neg()
            flat = values.contiguous().as_strided((values.numel(),), (1,))
            pieces.append(flat.view(torch.uint8).numpy().data)
    return b"".join(pieces)


def unpack(data: bytearray, tensors: Sequence[Tensor], *, reduced: bool = False) -> None:
    """The reverse. Autograd does not see it, as it does not see other backends' writes."""
    offset = 0
    with torch.inference_mode():
        for tensor in tensors:
            dtype = _carrier(tensor, reduced)
            if size := tensor.numel() * dtype.itemsize:
                piece = data if size == len(data) else data[offset : offset + size]
                values = torch.frombuffer(piece, dtype=torch.uint8).view(dtype)
                tensor.data.copy_(values.view(tensor.shape))
                offset += size


def _carrier(tensor: Tensor, reduced: bool) -> torch.dtype:
    widened = reduced and tensor.dtype in (torch.int16, torch.uint16)
    return torch.int32 if widened else tensor.dtype
