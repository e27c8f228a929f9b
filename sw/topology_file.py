"""Reads a `Topology` from a TOML file. docs/topology.md describes the format."""

import codecs
import tomllib
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any

from msgengine.hw.config import FULL
from msgengine.sw.checks import whole_number
from msgengine.sw.errors import UsageError
from msgengine.sw.infile import read_file
from msgengine.sw.names import quoted, suggestion
from msgengine.sw.text import plain_text
from msgengine.sw.topology import Topology, checked_field

VERSION = 1

_MOST_BYTES = 1 << 16
_KEYS = ["version", "scale_up_nics", *(field.name for field in fields(Topology))]


def read_topology(
    path: str | PathLike[str], ranks: int | None = None, *, default_ranks: int | None = None
) -> Topology:
    """Keys left out keep the defaults of `Topology`.

    The number of ranks is `ranks` if given, else the file's, else `default_ranks`.
    """
    if ranks is not None:
        checked_field("ranks", ranks)
    raw = read_file(Path(path), _MOST_BYTES)
    try:
        values = _values(_parse(raw))
        values["ranks"] = ranks or values.get("ranks", default_ranks)
        if values["ranks"] is None:
            raise UsageError("it does not say how many ranks there are, and nor does the caller")
        return Topology(**values)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def _parse(raw: bytes) -> dict[str, Any]:
    is_utf16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    # Only comments can hold other than ASCII, so a wrong guess at the encoding does no harm.
    text = plain_text(raw, "utf-16" if is_utf16 else "utf-8")
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise UsageError(f"not TOML of the form `key = value`: {cause}") from None


def _values(table: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `Topology`."""
    values: dict[str, Any] = {}
    for written, value in table.items():
        key = written.lower().replace("-", "_")
        if key in values and key in _KEYS:
            raise UsageError(f"{key} is given twice")
        values[key] = value
    version = values.pop("version", VERSION)
    if isinstance(version, bool) or not isinstance(version, int | float):
        raise UsageError(f"version must be a number, not {quoted(version)}")
    if version != VERSION:
        raise UsageError(f"version is {quoted(version)}, but this release reads version {VERSION}")
    for key, value in values.items():
        _require_known(key, value)
        if key != "scale_up_nics":
            checked_field(key, value)
    if "scale_up_nics" in values:
        _split_nics(values, values.pop("scale_up_nics"))
    return values


def _require_known(key: str, value: object) -> None:
    if key in _KEYS:
        return
    if isinstance(value, dict) and key.isprintable():
        raise UsageError(f"unknown table [{key:.40}]; all keys stand at the top, outside any table")
    raise UsageError(f"unknown key {quoted(key)}; {suggestion(key, _KEYS)}")


def _split_nics(values: dict[str, Any], scale_up: object) -> None:
    """Any two of `nics`, `scale_up_nics` and `scale_out_nics` give the third."""
    if isinstance(scale_up, bool):
        raise UsageError(f"scale_up_nics must be a whole number, not {quoted(scale_up)}")
    up = whole_number("scale_up_nics", scale_up, 0, values.get("nics", FULL.nics))
    out = values.setdefault("scale_out_nics", values.get("nics", FULL.nics) - up)
    total = values.setdefault("nics", min(max(up + out, 1), FULL.nics))
    if up + out != total:
        raise UsageError(
            f"scale_up_nics and scale_out_nics add up to {up + out}, but a rank has {total} NICs"
        )
