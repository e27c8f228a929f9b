"""WQEs in files, in the formats that people have them in. docs/wqe-tools.md shows each."""

import os
from collections.abc import Callable

from msgengine.hw.abi.format import LINE_BYTES
from msgengine.sw.errors import UsageError
from msgengine.sw.infile import name_of, read_file
from msgengine.sw.names import choose
from msgengine.sw.text import as_text, lines
from msgengine.sw.wqe.files import c_array, dumps, hex_words, json_wqes
from msgengine.sw.wqe.files.detect import Reader, reader_for
from msgengine.sw.wqe.files.limits import MOST_BYTES, TOO_MANY
from msgengine.sw.wqe.files.listing import read_listing, write_listing
from msgengine.sw.wqe.hints import length_hint

__all__ = [
    "check_length",
    "parse_wqes",
    "read_wqes",
    "render_wqes",
    "write_listing",
    "write_text",
]

MOST_FILE_BYTES = 128 << 20

_READERS: dict[str, Reader | None] = {
    "binary": None,
    "listing": read_listing,
    "json": json_wqes.read_json,
    "xxd": dumps.read_xxd,
    "xxd-e": dumps.read_xxd_words,
    "hexdump": dumps.read_hexdump,
    "readmemh": hex_words.read_memh,
    "hex": hex_words.read_plain_hex,
    "c": c_array.read_c_array,
}
_WRITERS: dict[str, Callable[[bytes], str]] = {
    "listing": write_listing,
    "json": json_wqes.write_json,
    "xxd": dumps.write_xxd,
    "hexdump": dumps.write_hexdump,
    "readmemh": hex_words.write_memh,
    "hex": hex_words.write_plain_hex,
    "c": c_array.write_c_array,
}
_ALIASES = {"bin": "binary", "raw": "binary", "memh": "readmemh", "$readmemh": "readmemh"}


def read_wqes(path: str | os.PathLike[str], format: str | None = None) -> bytes:
    """The bytes of the one or more WQEs in a file. Without `format`, its syntax tells which."""
    return parse_wqes(read_file(path, MOST_FILE_BYTES), format, name_of(path))


def parse_wqes(content: bytes, format: str | None, name: str) -> bytes:
    """As `read_wqes`, for the content of the file called `name`."""
    reader = choose("format", format, _READERS, _ALIASES) if format else None
    text = None if format and not reader else as_text(content)
    try:
        if text is None:
            if reader:
                raise UsageError(f"the file is binary, not {format} text")
            return check_length(content)
        data = (reader or reader_for(text, name))(text)
        if len(data) % LINE_BYTES:
            name += f": line {max(lines(text))[0]}"
        return check_length(data)
    except UsageError as error:
        raise UsageError(f"{name}: {error}") from None


def check_length(data: bytes) -> bytes:
    """`data`, if it is one or more whole WQEs and not too many."""
    if not data:
        raise UsageError("it is empty: there are no WQEs")
    if len(data) > MOST_BYTES:
        raise UsageError(TOO_MANY)
    whole, rest = divmod(len(data), LINE_BYTES)
    if rest:
        raise UsageError(
            f"{len(data)} bytes are not a multiple of {LINE_BYTES}: WQE {whole}, at byte "
            f"{whole * LINE_BYTES}, has only {rest}. {length_hint(data)}"
        )
    return data


def render_wqes(data: bytes, format: str) -> bytes:
    """The content of a file that holds these WQEs."""
    writer = choose("format", format, {"binary": None, **_WRITERS}, _ALIASES)
    return writer(data).encode() if writer else data


def write_text(data: bytes, format: str) -> str:
    return choose("text format", format, _WRITERS)(data)
