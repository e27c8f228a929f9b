"""Telling a text's format from its syntax, never from what the WQEs would then mean."""

import re
from collections.abc import Callable
from pathlib import PurePath

from msgengine.hw.abi.wqe import Opcode
from msgengine.sw.errors import UsageError
from msgengine.sw.names import quoted
from msgengine.sw.text import LineError, lines, without_comments
from msgengine.sw.wqe.files import c_array, dumps, hex_words, json_wqes, listing

Reader = Callable[[str], bytes]

_MEMH_SUFFIXES = (".mem", ".memh", ".vmem", ".vmh")
_VERBS = "|".join([*Opcode.__members__, "RAW", "version"])
_LISTING = re.compile(rf"(?:[0-9]+\s*:\s*)?(?:(?:{_VERBS})\b(?!\s*[=\[])|\w+\s+\w+=\w)", re.I)
_JSON = re.compile(r'\s*+(?:\{\s*+(?:["}]|\Z)|\[[\s0-9,.\[\]-]*+(?:[{"]|\Z))')
_ARRAY = re.compile(r"\A\s*+(?:[\[{]|\w++\s*+,)|=\s*+[\w!&(]*+\s*+[\[{]")
_WORD_DUMP = re.compile(r"[0-9a-f]{7}(?: [0-9a-f]{4}){2,}|[0-7]{7}(?: [0-7]{6}){2,}", re.I)
_BARE_HEX = re.compile(r"[@0-9a-fxz_\s]+", re.IGNORECASE)


def reader_for(text: str, name: str) -> Reader:
    """The reader of `text`, which is in a file called `name`."""
    number, line = next(lines(without_comments(text, whole_lines_only=True)), (0, ""))
    if not line:
        return listing.read_listing
    if dumps.XXD_ROW.fullmatch(line):
        return dumps.read_any_xxd
    if (row := dumps.HEXDUMP_ROW.fullmatch(line)) and row[2]:
        return dumps.read_hexdump
    if _WORD_DUMP.fullmatch(line):
        raise LineError(number, "plain hexdump and od swap each pair of bytes; use hexdump -C")
    code = without_comments(text)
    number, line = next(lines(code), (0, ""))
    if not line or _LISTING.match(line):
        return listing.read_listing
    if _JSON.match(code):
        return json_wqes.read_json
    if _ARRAY.search(code):
        return c_array.read_c_array
    if _BARE_HEX.fullmatch(line):
        is_memh = PurePath(name).suffix.lower() in _MEMH_SUFFIXES
        return hex_words.read_memh if is_memh else hex_words.read_any_hex
    raise UsageError(
        f"line {number}: {quoted(line)} starts no known format: a listing, JSON, xxd, hexdump -C, "
        "$readmemh, hex bytes or a C array. For raw bytes, give --from binary"
    )
