"""The output of `xxd` and of `hexdump -C`: an offset, bytes in hex, and those bytes as text."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from msgengine.sw.errors import UsageError
from msgengine.sw.names import quoted
from msgengine.sw.text import LineError, lines, without_comments
from msgengine.sw.wqe.files.limits import check_room

XXD_ROW = re.compile(r"([0-9a-f]{4,16}):[ \t]+((?:(?:[0-9a-f]{2})++ ?)++)(?:\s(.*))?", re.I)
HEXDUMP_ROW = re.compile(
    r"([0-9a-f]{6,16})((?:[ \t]+[0-9a-f]{2})*+)(?:\s+((?:[|>#]|//|/\*).*))?", re.I
)

_ROW_BYTES = 16
_AS_TEXT = bytes(byte if 32 <= byte < 127 else ord(".") for byte in range(256))


@dataclass(frozen=True)
class _Row:
    line: int
    offset: int
    groups: list[bytes]
    text: str
    after_repeats: bool
    """A `*` came before it: the row before that repeats up to this one."""

    def as_written(self) -> bytes:
        return b"".join(self.groups)

    def as_words(self) -> bytes:
        return b"".join(group[::-1] for group in self.groups)


def read_xxd(text: str) -> bytes:
    return _join(list(_rows(text, XXD_ROW, "xxd")), _Row.as_written)


def read_xxd_words(text: str) -> bytes:
    """The output of `xxd -e`, whose groups are little-endian numbers."""
    return _join(list(_rows(text, XXD_ROW, "xxd -e")), _Row.as_words)


def read_any_xxd(text: str) -> bytes:
    """`xxd -g4` and `xxd -e` differ only in byte order, which the text column may settle."""
    rows = list(_rows(text, XXD_ROW, "xxd"))
    orders = (_Row.as_written, _Row.as_words)
    fitting = [order for order in orders if all(_shows(row.text, order(row)) for row in rows)]
    if len(fitting) == 1:
        return _join(rows, fitting[0])
    if len(rows[0].groups[0]) > 2:
        raise UsageError(
            f"groups of {len(rows[0].groups[0])} bytes can be in memory order (xxd -g) or "
            "little-endian (xxd -e); say which with --from xxd or --from xxd-e"
        )
    return _join(rows, _Row.as_written)


def read_hexdump(text: str) -> bytes:
    rows = list(_rows(text, HEXDUMP_ROW, "hexdump -C"))
    data = _join(rows, _Row.as_written)
    if rows and rows[-1].groups:
        raise LineError(
            rows[-1].line,
            "the dump is cut short: hexdump -C ends with a line that holds only the length "
            f"({rows[0].offset + len(data):08x}, if nothing else is missing)",
        )
    return data


def _shows(column: str, data: bytes) -> bool:
    return column.strip().lower().startswith(data.translate(_AS_TEXT).decode().strip().lower())


def _rows(text: str, pattern: re.Pattern[str], tool: str) -> Iterator[_Row]:
    star = 0
    numbered = list(lines(without_comments(text, whole_lines_only=True)))
    for number, line in numbered:
        if line[0] == "*" and without_comments(line).strip() == "*":
            star = number
            continue
        row = pattern.fullmatch(line)
        if row is None:
            raise LineError(number, f"{quoted(line)} is not a whole line of {tool} output")
        groups = [bytes.fromhex(group) for group in row[2].split()]
        if number == numbered[0][0]:  # all rows but the last two are as long as the first
            check_room(sum(map(len, groups)) * (len(numbered) - 2), numbered[-1][0])
        yield _Row(number, int(row[1], 16), groups, row[3] or "", bool(star))
        star = 0
    if star:
        raise LineError(star, "the dump is cut short: no offset says how far this * repeats")


def _join(rows: list[_Row], order: Callable[[_Row], bytes]) -> bytes:
    data = bytearray()
    previous = b""
    for row in rows:
        due = rows[0].offset + len(data)
        gap = row.offset - due
        if row.after_repeats and previous and gap > 0 and gap % len(previous) == 0:
            check_room(len(data) + gap, row.line)
            data += previous * (gap // len(previous))
        elif gap or row.after_repeats:
            raise LineError(
                row.line,
                f"the offset is {row.offset:#x}, but the bytes before it end at {due:#x}; "
                "a line is missing, repeated or damaged",
            )
        previous = order(row)
        data += previous
    return bytes(data)


def _chunks(data: bytes) -> Iterator[tuple[int, bytes, str]]:
    for offset in range(0, len(data), _ROW_BYTES):
        row = data[offset : offset + _ROW_BYTES]
        yield offset, row, row.translate(_AS_TEXT).decode()


def write_xxd(data: bytes) -> str:
    return "".join(f"{at:08x}: {row.hex(' ', 2)}  {text}\n" for at, row, text in _chunks(data))


def write_hexdump(data: bytes) -> str:
    """As `hexdump -Cv` writes it, with no `*` lines."""
    rows = (
        f"{at:08x}  {row[:8].hex(' ')}  {row[8:].hex(' ')}  |{text}|\n"
        for at, row, text in _chunks(data)
    )
    return f"{''.join(rows)}{len(data):08x}\n"
