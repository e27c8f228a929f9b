"""The WQEs and memory images that a job's manifest names, or holds itself."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path

import numpy as np

from msgengine.hw.abi.format import LINE_BYTES
from msgengine.hw.abi.memory import MEMORIES
from msgengine.hw.abi.packet import DESCRIPTOR
from msgengine.sw import npy
from msgengine.sw.elements import Array, element_type
from msgengine.sw.infile import read_file
from msgengine.sw.job.document import Node
from msgengine.sw.job.model import Image, holds
from msgengine.sw.names import quoted
from msgengine.sw.wqe import Subgraph
from msgengine.sw.wqe.files import read_wqes

_TEXT_SUFFIXES = (".hex", ".mem", ".txt", ".json", ".csv", ".xxd", ".c", ".h")


class Files:
    """Opens nothing outside `folder`. A job made in Python has none, and may name any file."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder

    def wqes(self, node: Node) -> bytes:
        if node.value is None:
            return b""
        if isinstance(node.value, Subgraph | bytes | bytearray):
            data = bytes(node.value)
        else:
            path = self._path(node)
            with node.blamed():
                data = read_wqes(path)
        count, spare = divmod(len(data), LINE_BYTES)
        if spare:
            node.refuse(f"{len(data)} bytes are not WQEs of {LINE_BYTES} bytes")
        if count > DESCRIPTOR["wqes"].max:
            node.refuse(f"a subgraph holds {DESCRIPTOR['wqes'].max:,} WQEs at most")
        return data

    def image(self, node: Node) -> Image:
        """An object, or just its file or data, which then lies at address 0."""
        if isinstance(node.value, Mapping):
            keys = node.members(optional=("addr", "file", "data", "dtype"))
        else:
            keys = {"file" if isinstance(node.value, str | PathLike) else "data": node}
        if ("file" in keys) == ("data" in keys):
            node.refuse("give one of the keys 'file' and 'data'")
        addr = keys["addr"].number() if "addr" in keys else 0
        dtype = keys["dtype"].parsed(element_type) if "dtype" in keys else None

        if "data" in keys:
            content = _inline(keys["data"])
        elif (path := self._path(keys["file"])).suffix.lower() == ".npy":
            with node.blamed():
                content = npy.read_array(path, dtype, "'dtype'")
        elif path.suffix.lower() in _TEXT_SUFFIXES:
            node.refuse(f"{path.name} looks like text, but an image is raw bytes or a .npy file")
        else:
            size = len(memory_span(node, addr, path.stat().st_size))
            return Image(addr, size, lambda: read_file(path, size), dtype)

        if dtype is None and content.dtype != np.uint8:
            with node.blamed():
                dtype = element_type(content.dtype)
        size = len(memory_span(node, addr, content.nbytes))
        little_endian = content.dtype.newbyteorder("<")
        return Image(addr, size, lambda: content.astype(little_endian).tobytes(), dtype)

    def _path(self, node: Node) -> Path:
        if not isinstance(node.value, str | PathLike):
            node.refuse(f"expected a file's name, not {quoted(node.value)}")
        name = str(node.value)
        try:
            path = Path(name)
            if self._folder is not None:
                path = self._folder / name.replace("\\", "/")
                if not path.resolve().is_relative_to(self._folder.resolve()):
                    node.refuse(
                        f"{name!r:.200} leads out of the job's folder; copy the file into it"
                    )
            if not path.is_file():
                node.refuse(
                    f"{name!r:.200} {'is not a file' if path.exists() else 'does not exist'}"
                )
        except (OSError, ValueError, RuntimeError) as error:
            node.refuse(f"{name!r:.200} cannot be opened: {getattr(error, 'strerror', error)}")
        return path


def memory_span(node: Node, addr: int, size: int) -> range:
    span = range(addr, addr + size)
    if not any(holds(memory, span) for memory in MEMORIES):
        node.refuse(f"{size:,} bytes at {addr:#x} are not wholly in HBM or wholly in SRAM")
    return span


def _inline(node: Node) -> Array:
    data = node.value
    if isinstance(data, np.ndarray):
        return data
    if isinstance(data, str):
        try:
            data = bytes.fromhex(data)
        except ValueError:
            node.refuse('expected bytes as pairs of hexadecimal digits, such as "00 00 80 3f"')
    if not isinstance(data, bytes | bytearray):
        node.refuse(f"expected hexadecimal text, bytes or an array, not {type(data).__name__}")
    return np.frombuffer(data, np.uint8)
