"""Bare hex: `$readmemh` words, which are numbers, and plain bytes in memory order."""

import re
from collections.abc import Iterator
from contextlib import suppress

from msgengine.hw.abi.format import LINE_BITS, LINE_BYTES
from msgengine.sw.errors import UsageError
from msgengine.sw.names import quoted
from msgengine.sw.text import LineError, lines, without_comments
from msgengine.sw.wqe.fields import has_known_header, split
from msgengine.sw.wqe.files.limits import MOST_BYTES, TOO_MANY

_WORD_DIGITS = [2 << power for power in range(LINE_BYTES.bit_length())]
_ADDRESS = re.compile(r"@\w*")
_NO_SEPARATORS = str.maketrans("", "", " \t\n_")
_HEX = re.compile(r"@?[0-9a-fA-F]+")


def read_plain_hex(text: str) -> bytes:
    """As `xxd -p` and Python's `bytes.hex` write it."""
    data = bytearray()
    for number, token in _tokens(text):
        if token.startswith("@") or len(token) % 2:
            raise LineError(number, f"{quoted(token)} is not whole bytes of two hex digits each")
        data += bytes.fromhex(token)
    return bytes(data)


def read_memh(text: str) -> bytes:
    """Words of 8 to 512 bits. The first word, and each word's last digits, are lowest in memory."""
    data = bytearray()
    digits = address = 0
    for number, token in _tokens(text):
        if token.startswith("@"):
            if data and int(token[1:], 16) != address:
                raise LineError(number, f"{quoted(token)} is not the next address, @{address:x}")
            address = int(token[1:], 16)
            continue
        digits = digits or len(token)
        if len(token) != digits or digits not in _WORD_DIGITS:
            raise LineError(number, _bad_width(len(token), digits))
        data += bytes.fromhex(token)[::-1]
        address += 1
    return bytes(data)


def read_any_hex(text: str) -> bytes:
    """Whichever of the two it must be.

    The opcodes cannot settle it: choosing the order that makes them legal would hide the very
    mistake that the user wants found.
    """
    first = next(_tokens(text))[1]
    if "@" in without_comments(text) or "readmemh" in text.lower():
        return read_memh(text)
    if len(first) == 2 or len(first) not in _WORD_DIGITS:
        return _read_even_rows(text, len(first))
    data = read_plain_hex(text)
    readings = {"hex": data}
    with suppress(LineError):
        readings["readmemh"] = read_memh(text)
    likely = [name for name, each in readings.items() if all(map(has_known_header, split(each)))]
    raise UsageError(
        f"words of {len(first)} hex digits can be numbers, lowest byte last (--from readmemh), or "
        "bytes in memory order (--from hex); say which"
        + (f". Only --from {likely[0]} gives known opcodes" if len(likely) == 1 else "")
    )


def _read_even_rows(text: str, digits: int) -> bytes:
    """Uneven words may be numbers that lost their leading zeros. Only the last may be shorter."""
    short = None
    for number, token in _tokens(text):
        if short or len(token) > digits:
            raise LineError(
                short or number,
                "the words differ in length; pad $readmemh words with zeros, or give --from hex "
                "for bytes in memory order",
            )
        short = number if len(token) < digits else None
    return read_plain_hex(text)


def _bad_width(found: int, first: int) -> str:
    if found != first:
        return f"this word has {found} digits and the first has {first}; all need the same number"
    widths = ", ".join(map(str, _WORD_DIGITS))
    return f"a word of {found} digits does not divide a WQE; pad it with zeros to one of {widths}"


def _tokens(text: str) -> Iterator[tuple[int, str]]:
    text = without_comments(text)
    if len(_ADDRESS.sub("", text).translate(_NO_SEPARATORS)) > 2 * MOST_BYTES:
        raise UsageError(TOO_MANY)
    for number, line in lines(text):
        for token in line.split():
            digits = token.replace("_", "")
            if not _HEX.fullmatch(digits):
                undefined = re.fullmatch("(?!0x[0-9a-f]+$)[0-9a-fxz]+", digits, re.IGNORECASE)
                cause = "has undefined bits (x or z)" if undefined else "is not bare hex digits"
                raise LineError(number, f"{quoted(token)} {cause}")
            yield number, digits


def write_plain_hex(data: bytes) -> str:
    return "".join(f"{wqe.hex(' ')}\n" for wqe in split(data))


def write_memh(data: bytes) -> str:
    words = "".join(f"{wqe[::-1].hex()}\n" for wqe in split(data))
    return f"// For $readmemh into logic [{LINE_BITS - 1}:0]: one WQE a word.\n@0\n{words}"
