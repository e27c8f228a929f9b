"""Element types and operators, as numpy and users name them."""

from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike, NDArray

from msgengine.hw.abi.wqe import DataType, Operator
from msgengine.sw.errors import UsageError
from msgengine.sw.names import choose

Array: TypeAlias = NDArray[Any]
TypeLike: TypeAlias = DataType | DTypeLike

NUMPY_TYPES: dict[DataType, np.dtype[Any]] = {
    DataType.FLOAT32: np.dtype(np.float32),
    DataType.BFLOAT16: np.dtype(ml_dtypes.bfloat16),
    DataType.FLOAT16: np.dtype(np.float16),
    DataType.INT32: np.dtype(np.int32),
}

_TYPES = {dtype.name: code for code, dtype in NUMPY_TYPES.items()}
_TYPE_ALIASES = {
    **dict.fromkeys(("float", "single", "fp32", "f32"), "float32"),
    **dict.fromkeys(("bfloat", "bf16"), "bfloat16"),
    **dict.fromkeys(("half", "fp16", "f16"), "float16"),
    **dict.fromkeys(("int", "i32", "s32"), "int32"),
}
_OPERATORS = {code.name.lower(): code for code in Operator}


def element_type(dtype: TypeLike) -> DataType:
    """The code of a numpy type, or of a name such as "bf16"."""
    if isinstance(dtype, DataType):
        return dtype
    if isinstance(dtype, str):
        return choose("element type", dtype, _TYPES, _TYPE_ALIASES)
    try:
        name = np.dtype(dtype).name
    except (TypeError, ValueError):
        raise UsageError(f"{dtype!r} is not an element type") from None
    if name not in _TYPES:
        raise UsageError(f"the engine has no {name}; convert to one of {', '.join(_TYPES)}")
    return _TYPES[name]


def operator(op: Operator | str) -> Operator:
    """The code of a name such as "sum"."""
    return op if isinstance(op, Operator) else choose("operator", op, _OPERATORS, {"add": "sum"})
