"""The `msgengine wqe` commands, as functions. docs/wqe-tools.md describes them."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import SupportsBytes, TypeAlias

from msgengine.sw.errors import UsageError
from msgengine.sw.wqe import check as _checking
from msgengine.sw.wqe import fields, files
from msgengine.sw.wqe.diff import diff
from msgengine.sw.wqe.export import export
from msgengine.sw.wqe.files.json_wqes import encode_entries
from msgengine.sw.wqe.report import CheckReport
from msgengine.sw.wqe.vectors import vectors

__all__ = [
    "CheckReport",
    "check",
    "decode",
    "diff",
    "encode",
    "export",
    "read",
    "render",
    "vectors",
]

Entries: TypeAlias = Sequence[Mapping[str, object]]
Wqes: TypeAlias = bytes | bytearray | memoryview | SupportsBytes | str | os.PathLike[str] | Entries
"""Raw bytes, a `Subgraph`, the name of a file, or the fields of each WQE."""


def read(path: str | os.PathLike[str], format: str | None = None) -> bytes:
    """The WQEs in a file. Without `format`, the file's syntax tells which it is."""
    return files.read_wqes(path, format)


def encode(wqes: str | Entries, format: str | None = None) -> bytes:
    """The bytes of a listing or any other text, or of a dictionary of fields for each WQE."""
    if isinstance(wqes, str):
        return files.parse_wqes(wqes.encode(errors="replace"), format, "the text")
    return _bytes(wqes)


def decode(wqes: Wqes) -> list[dict[str, int | str]]:
    """The fields of each WQE, as `encode` takes them. No simulator runs and no rule is checked."""
    return [fields.describe(wqe) for wqe in fields.split(_bytes(wqes))]


def render(wqes: Wqes, format: str = "listing") -> str:
    """The WQEs in a text format."""
    return files.write_text(_bytes(wqes), format)


def check(
    wqes: Wqes, expect: Wqes | None = None, *, subgraph: bool = False, sim: str = "verilator"
) -> CheckReport:
    """Send each WQE through the engine's decoder, and compare it with its intent in `expect`."""
    from msgengine.tb.decoding.decoders import decoder_named

    decoder = decoder_named(sim)
    expected = None if expect is None else _bytes(expect)
    return _checking.check(_bytes(wqes), decoder, expected, subgraph)


def _bytes(wqes: Wqes) -> bytes:
    if isinstance(wqes, str) and re.search(r"\n| \w+=", wqes) and not os.path.lexists(wqes):
        raise UsageError("a string is taken as a file's name; pass encode(text) for a listing")
    if isinstance(wqes, str | os.PathLike):
        return files.read_wqes(wqes)
    if isinstance(wqes, list | tuple):
        return files.check_length(encode_entries(wqes))
    if isinstance(wqes, SupportsBytes):
        return files.check_length(bytes(wqes))
    try:
        return files.check_length(memoryview(wqes).tobytes())  # type: ignore[arg-type]
    except TypeError:
        raise UsageError(
            f"WQEs are bytes, a Subgraph, a file's name or a list of dictionaries, not "
            f"{type(wqes).__name__}"
        ) from None
