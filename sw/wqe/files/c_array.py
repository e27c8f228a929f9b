"""An array of numbers in C, as `xxd -i` writes it. Rust's and Python's read the same."""

import math
import re

from msgengine.hw.abi.format import LINE_BYTES
from msgengine.sw.errors import UsageError
from msgengine.sw.names import quoted
from msgengine.sw.text import LineError, line_at, without_comments
from msgengine.sw.wqe.fields import split
from msgengine.sw.wqe.files.limits import check_room

_START = re.compile(r"=\s*+(?:&|vec!|bytes\(|bytearray\()?\s*+(?=[\[{])|\A\s*+(?=[\[{0-9])")
_TOKEN = re.compile(r"[\[\]{},]|[^\s\[\]{},]+")
_NUMBER = re.compile(
    r"(0x[0-9a-f_]{1,40}?|0b[01_]{1,80}?|0|[1-9][0-9]{0,20})_?(?:u(\d+)|u?l*)", re.I
)
_WORD_TYPE = re.compile(r"\b(?:uint|_*u)(8|16|32|64)(?:_t)?\b", re.IGNORECASE)
_BYTE_TYPE = re.compile(
    r"\b(?:char|byte|int8_t)\b|\A\s*+(?:let\s++(?:mut\s++)?)?\w*+\s*+\Z", re.IGNORECASE
)
_CONDITIONAL = re.compile(r"^[ \t]*#(?:if|elif|else)", re.MULTILINE)
_MOST_DEPTH = 2


def read_c_array(source: str) -> bytes:
    text = without_comments(source)
    start = _START.search(text)
    if start is None:
        raise UsageError("there is no array here, such as `uint8_t wqes[] = {0x01, 0x01, ...};`")
    first_line = line_at(text, start.end())
    declaration = re.split(r";(?!\s*\w+\s*\])", text[: start.start()][-1000:])[-1]
    size = _element_bytes(declaration, first_line)
    check_room(text.count(",", start.end()) * size, first_line)
    data, end = _elements(text, start.end(), size)
    if other := _START.search(text, end):
        raise LineError(line_at(text, other.end()), "a second array starts here; keep only one")
    if stray := re.compile(r"\s*+[,\[\]{}0-9]").match(text, end):
        raise LineError(line_at(text, stray.end()), "there is more after the array's end")
    inside = "\n".join(source.split("\n")[first_line : line_at(text, end)])
    if conditional := _CONDITIONAL.search(inside):
        line = first_line + line_at(inside, conditional.start())
        raise LineError(line, "the array depends on a condition; run the preprocessor first")
    _check_declared_length(declaration, len(data) // size, first_line)
    return data


def _element_bytes(declaration: str, line: int) -> int:
    if word := _WORD_TYPE.search(declaration):
        return int(word[1]) // 8
    if _BYTE_TYPE.search(declaration):
        return 1
    raise LineError(
        line,
        f"the size of an element of {quoted(' '.join(declaration.split()))} is not known; "
        "declare it as uint8_t, uint16_t, uint32_t or uint64_t",
    )


def _check_declared_length(declaration: str, found: int, line: int) -> None:
    lengths = re.findall(r"[\[;]\s*(\w*)\s*\]", declaration)
    known = lengths and all(re.fullmatch("[1-9][0-9]{0,9}", length) for length in lengths)
    if known and (declared := math.prod(map(int, lengths))) != found:
        raise LineError(line, f"the array is declared with {declared} elements and has {found}")


def _elements(text: str, start: int, size: int) -> tuple[bytes, int]:
    """The bytes of the array that opens at `start`, and where it ends. Brackets are optional."""
    data = bytearray()
    opened: list[int] = []  # how many bytes there were at each open bracket
    bracketed = text[start] in "[{"
    previous = ","
    for match in _TOKEN.finditer(text, start):
        token = match[0]
        try:
            if token in "]}":
                _check_row(opened, len(data))
                opened.pop()
                if bracketed and not opened:
                    return bytes(data), match.end()
            elif (token == ",") == (previous in ",[{"):
                raise UsageError(f"a comma is missing or doubled before {quoted(token)}")
            elif token in "[{":
                opened.append(len(data))
                if len(opened) > _MOST_DEPTH:
                    raise UsageError(f"arrays nest {_MOST_DEPTH} deep at most")
            elif token != ",":
                data += _element(token, size)
        except UsageError as error:
            raise LineError(line_at(text, match.start()), str(error)) from None
        previous = token
    if opened:
        raise LineError(
            line_at(text, len(text.rstrip())), "the array is cut short: it never closes"
        )
    return bytes(data), len(text)


def _check_row(opened: list[int], size: int) -> None:
    if not opened:
        raise UsageError("this bracket closes nothing")
    if len(opened) > 1 and size - opened[-1] != LINE_BYTES:
        raise UsageError(f"this row has {size - opened[-1]} bytes; write all {LINE_BYTES} of a WQE")


def _element(token: str, size: int) -> bytes:
    number = _NUMBER.fullmatch(token)
    digits = number[1].replace("_", "") if number else ""
    if not number or digits.lower() in ("0x", "0b"):
        raise UsageError(f"{quoted(token)} is not a number such as 0x1f or 31 (no leading zero)")
    value = int(digits, 0)
    if value >> 8 * size or number[2] not in (None, str(8 * size)):
        raise UsageError(f"{token[:40]} does not fit an element of {8 * size} bits")
    return value.to_bytes(size, "little")


def write_c_array(data: bytes) -> str:
    rows = [f"const unsigned char wqes[{len(data)}] = {{"]
    for index, wqe in enumerate(split(data)):
        rows.append(f"    /* WQE {index} */")
        for at in range(0, LINE_BYTES, 8):
            rows.append("    " + " ".join(f"{byte:#04x}," for byte in wqe[at : at + 8]))
    return "\n".join([*rows, "};", ""])
