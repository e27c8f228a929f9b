"""The readable listing: one WQE a line, as its opcode and `field=value` pairs."""

import re
from collections.abc import Mapping
from functools import lru_cache
from itertools import islice

from msgengine.hw.abi.format import VERSION
from msgengine.hw.abi.wqe import HEADER
from msgengine.sw.errors import UsageError
from msgengine.sw.names import quoted
from msgengine.sw.text import LineError, lines, without_comments
from msgengine.sw.wqe.fields import FIELDS, assemble, describe, show, split
from msgengine.sw.wqe.files.limits import MOST_WQES, TOO_MANY

_LABEL = re.compile(r"[0-9]+\s*:\s*")
_VERSION = re.compile(r"version\s+(\S+)", re.IGNORECASE)
_PAIR = re.compile(r"[\s,]*+(\w++)(?:\s*+=\s*+([^\s,]++(?:,[0-9][^\s,]*+)*+))?(?=[\s,]|$)")


def write_listing(data: bytes) -> str:
    """The listing of some WQEs, legal or not. It reads back as the same bytes."""
    wqes = split(data)
    width = len(str(len(wqes) - 1))
    rows = [f"{index:{width}}: {listing_line(describe(wqe))}" for index, wqe in enumerate(wqes)]
    return "\n".join(["# msgengine WQE listing", f"version {VERSION}", *rows, ""])


def listing_line(values: Mapping[str, int | str], *, every_field: bool = False) -> str:
    """One WQE. Flags and flow control that are 0 are left out, unless `every_field` is set."""
    if "raw" in values:
        return f"RAW       {values['raw']}"
    pairs = [_pair(name, values[name], every_field) for name in _in_order(tuple(values))]
    return f"{_shown('opcode', values['opcode']):9}{''.join(pairs)}".rstrip()


@lru_cache
def _in_order(names: tuple[str, ...]) -> list[str]:
    return sorted((name for name in names if name != "opcode"), key=HEADER.__contains__)


@lru_cache(maxsize=1 << 12)
def _pair(name: str, value: int | str, every_field: bool) -> str:
    wanted = every_field or not _goes_without_saying(name, value)
    return f" {name}={_shown(name, value)}" if wanted else ""


def _shown(name: str, value: int | str) -> str:
    return value if isinstance(value, str) else show(FIELDS[name], value)


def _goes_without_saying(name: str, value: int | str) -> bool:
    if name == "version":
        return value == VERSION
    return value == 0 and (name in HEADER or FIELDS[name].width == 1)


def read_listing(text: str) -> bytes:
    rows = list(islice(lines(without_comments(text)), MOST_WQES + 2))  # one more is `version`
    if len(rows) == MOST_WQES + 2:
        raise LineError(rows[-1][0], TOO_MANY)
    data = bytearray()
    for number, line in rows:
        try:
            data += _read_line(line)
        except UsageError as error:
            raise LineError(number, str(error)) from None
    return bytes(data)


def _read_line(line: str) -> bytes:
    if version := _VERSION.fullmatch(line):
        if version[1] != str(VERSION):
            raise UsageError(
                f"the listing is for format version {quoted(version[1])}, and this is {VERSION}"
            )
        return b""
    if label := _LABEL.match(line):
        line = line[label.end() :]
    opcode, rest = [*line.split(None, 1), "", ""][:2]
    if opcode.upper() == "RAW":
        return assemble([("raw", rest)])
    return assemble([("opcode", opcode.rstrip(",")), *_pairs(rest.rstrip(","))])


def _pairs(text: str) -> list[tuple[str, object]]:
    pairs: list[tuple[str, object]] = []
    position = 0
    while position < len(text):
        pair = _PAIR.match(text, position)
        name = pair[1].lower() if pair else ""
        is_flag = name in FIELDS and FIELDS[name].width == 1
        if not pair or not (pair[2] or is_flag):
            raise UsageError(f"expected field=value at {quoted(text[position:].strip())}")
        pairs.append((name, pair[2] or 1))
        position = pair.end()
    return pairs
