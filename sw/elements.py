"""Element types and operators, as numpy and users name them."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike, NDArray

from msgengine.hw.abi.wqe import FLOAT_TYPES, DataType, Operator
from msgengine.sw.errors import UsageError
from msgengine.sw.names import choose, quoted

Array: TypeAlias = NDArray[Any]
TypeLike: TypeAlias = DataType | DTypeLike

NUMPY_TYPES: dict[DataType, np.dtype[Any]] = {
    code: np.dtype(getattr(ml_dtypes, code.name.lower(), code.name.lower())) for code in DataType
}

_TYPES = {dtype.name: code for code, dtype in NUMPY_TYPES.items()}
_TYPE_ALIASES = {
    **dict.fromkeys(("float", "single", "fp32", "f32"), "float32"),
    **dict.fromkeys(("bfloat", "bf16"), "bfloat16"),
    **dict.fromkeys(("half", "fp16", "f16"), "float16"),
    **dict.fromkeys(("int", "i32", "s32"), "int32"),
    **dict.fromkeys(("double", "fp64", "f64"), "float64"),
    **dict.fromkeys(("e4m3", "f8e4m3", "fp8_e4m3", "float8_e4m3"), "float8_e4m3fn"),
    **dict.fromkeys(("e5m2", "f8e5m2", "fp8_e5m2"), "float8_e5m2"),
    **dict.fromkeys(("char", "i8", "s8"), "int8"),
    **dict.fromkeys(("byte", "u8"), "uint8"),
    **dict.fromkeys(("uint", "u32"), "uint32"),
    **dict.fromkeys(("long", "i64", "s64"), "int64"),
    "u64": "uint64",
}
_OPERATOR_NAMES = {code: code.name.lower() for code in Operator}
_OPERATOR_ALIASES = {
    "add": "sum",
    **dict.fromkeys(("product", "mul"), "prod"),
    **{f"b{name}": name for name in ("and", "or", "xor")},
    "premul_sum": "scaled_sum",
    **dict.fromkeys(("average", "mean"), "avg"),
}


def element_type(dtype: TypeLike) -> DataType:
    """The code of a numpy type, or of a name such as "bf16"."""
    if isinstance(dtype, DataType):
        return dtype
    if isinstance(dtype, str):
        return choose("element type", dtype, _TYPES, _TYPE_ALIASES)
    if dtype is None:  # which numpy would take for float64
        raise UsageError("None is not an element type")
    try:
        name = np.dtype(dtype).name
    except (TypeError, ValueError):
        raise UsageError(f"{quoted(dtype)} is not an element type") from None
    if name not in _TYPES:
        raise UsageError(f"the engine has no {name}; convert to one of {', '.join(_TYPES)}")
    return _TYPES[name]


def operator(op: Operator | str, names: Mapping[Operator, str] = _OPERATOR_NAMES) -> Operator:
    """The code of a name such as "sum"."""
    if isinstance(op, Operator):
        return op
    aliases = {alias: name for alias, name in _OPERATOR_ALIASES.items() if name in names.values()}
    return choose("operator", op, {name: code for code, name in names.items()}, aliases)


def accumulator_type(dtype: DataType) -> np.dtype[Any]:
    """What a REDUCE of this type computes in, and so the type of its `scale`."""
    narrow_float = dtype in FLOAT_TYPES and dtype is not DataType.FLOAT64
    return NUMPY_TYPES[DataType.FLOAT32 if narrow_float else dtype]
