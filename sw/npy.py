"""Reading and writing `.npy` files."""

import io
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy_format

from msgengine.hw.abi.wqe import DataType
from msgengine.sw.elements import NUMPY_TYPES, Array, element_type
from msgengine.sw.errors import UsageError
from msgengine.sw.names import quoted
from msgengine.sw.outfile import drafts_of_results

_CARRIERS = {
    DataType.BFLOAT16: ("void16", "uint16", "int16"),
    DataType.FLOAT8_E4M3FN: ("void8", "uint8", "int8"),
    DataType.FLOAT8_E5M2: ("void8", "uint8", "int8"),
}
"""The format cannot name these types, so people save their bits as one of the others."""
_LONGEST_HEADER = 1 << 16


def read_array(path: Path, dtype: DataType | None = None, option: str = "--dtype") -> Array:
    """A file's array, of a type that the engine has. Values are never converted.

    `dtype` says what raw bits are; any other file must agree with it. `option` is how the user
    gives it.
    """
    try:
        stored = _map(path)
        return _interpret(stored, dtype, option)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def _map(path: Path) -> Array:
    """Mapped, not read, so that a job can be refused for its size before it fills memory."""
    if path.exists() and not path.is_file():
        raise UsageError("not a file; give one .npy file a rank")
    with path.open("rb") as file:
        shape, fortran_order, dtype = _read_header(file)
        if dtype.hasobject:
            raise UsageError("it holds pickled objects, which are not read; save a numeric array")
        wanted, found = math.prod(shape) * dtype.itemsize, path.stat().st_size - file.tell()
        if wanted != found:
            fault = "it is truncated" if found < wanted else "something follows the array"
            needs = f"shape {quoted(shape)} needs {quoted(wanted)} bytes"
            raise UsageError(f"{fault}: {needs}, and there are {found}")
        try:
            order: Any = "F" if fortran_order else "C"
            data = np.memmap(file, np.uint8, "r", file.tell()) if found else b""
            return np.ndarray(shape, dtype, data, order=order)
        except (ValueError, TypeError):
            raise UsageError(f"its header is damaged: no array has shape {quoted(shape)}") from None


def _read_header(file: BinaryIO) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    start = file.read(len(npy_format.MAGIC_PREFIX))
    if start != npy_format.MAGIC_PREFIX:
        kind = "a zip archive, such as .npz or .pt" if start[:2] == b"PK" else "not a .npy file"
        raise UsageError(f"it is {kind if start else 'empty'}; save each rank with numpy.save")
    # numpy saves E5M2 as a one-byte float, which it cannot read again.
    start += file.read(_LONGEST_HEADER)
    header = io.BytesIO(start.replace(b"'descr': '<f1'", b"'descr': '|V1'", 1))
    try:
        old = npy_format.read_magic(header) == (1, 0)
        read = npy_format.read_array_header_1_0 if old else npy_format.read_array_header_2_0
        described = read(header)
    except Exception:  # numpy lets the errors of Python's tokenizer and parser through
        raise UsageError("its header is damaged or truncated") from None
    file.seek(header.tell())
    return described


def _interpret(stored: Array, dtype: DataType | None, option: str) -> Array:
    name = stored.dtype.name
    meanings = [code for code, carriers in _CARRIERS.items() if name in carriers]
    if dtype and dtype in meanings and not stored.dtype.names:
        native = stored.astype(stored.dtype.newbyteorder("="), copy=False)
        return native.view(NUMPY_TYPES[dtype])
    if meanings and not stored.dtype.names and stored.dtype not in NUMPY_TYPES.values():
        options = " or ".join(f"{option} {NUMPY_TYPES[code].name}" for code in meanings)
        raise UsageError(f"the engine has no {name}; if these are a float's bits, add {options}")
    found = element_type(stored.dtype)
    if dtype not in (None, found):
        raise UsageError(f"it holds {stored.dtype.name}, and {option} does not convert values")
    return stored


def write_arrays(folder: Path, arrays: Iterable[Array]) -> None:
    """Write `rank0.npy`, `rank1.npy`, ... None appears until all are whole."""
    with drafts_of_results(folder) as drafts:
        for rank, array in enumerate(arrays):
            unnamed = element_type(array.dtype) in _CARRIERS
            np.save(
                drafts / f"rank{rank}.npy", array.view(f"V{array.itemsize}") if unnamed else array
            )
