"""What the readers of text files share: encodings, comments and line numbers."""

import codecs
import re
from collections.abc import Iterator

from msgengine.sw.errors import UsageError

_PRINTABLE = bytes(range(32, 127)) + b"\t\n\v\f\r"
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_COMMENT = re.compile(r'"(?:[^"\\\n]|\\.)*+"?|(?://|#)[^\n]*|/\*(?:.*?\*/|.*)', re.DOTALL)
_LEADING_COMMENT = re.compile(r"^[ \t]*+(?:(?://|#)[^\n]*|/\*(?:.*?\*/|.*))", re.DOTALL | re.M)
_SAMPLE = 1 << 16


class LineError(UsageError):
    """A fault at one line. The caller adds the file's name."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")


def as_text(content: bytes) -> str | None:
    """The text with plain line ends and spaces, or None if `content` is binary.

    A WQE always has zero bytes in its reserved bits, and few printable ones.
    """
    encoding = _encoding(content[:_SAMPLE])
    return None if encoding is None else plain_text(content, encoding)


def plain_text(content: bytes, encoding: str) -> str:
    """Without what editors and web pages add: a BOM, other line ends and no-break spaces."""
    text = content.decode(encoding, errors="replace").replace("\ufeff", "").rstrip("\x1a")
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ")


def _encoding(sample: bytes) -> str | None:
    if _share_printable(sample) > 0.9:
        return "utf-8"
    # Windows PowerShell redirects output as UTF-16.
    for encoding, low, high in (("utf-16-le", 0, 1), ("utf-16-be", 1, 0)):
        marked = sample.startswith("\ufeff".encode(encoding))
        body = sample[2:] if marked else sample
        least = 0.6 if marked else 0.9
        if (
            _share_printable(body[low::2]) > least
            and body[high::2].count(0) > least * len(body) / 2
        ):
            return encoding
    if _CONTROL.search(sample):
        return None
    try:
        codecs.getincrementaldecoder("utf-8")().decode(sample)
    except UnicodeDecodeError:
        return "utf-8" if _share_printable(sample) > 0.7 else None
    return "utf-8"


def _share_printable(sample: bytes) -> float:
    return 1 - len(sample.translate(None, _PRINTABLE)) / len(sample) if sample else 1


def without_comments(text: str, *, whole_lines_only: bool = False) -> str:
    """`text` without `#`, `//` and `/* */` comments. The rest keeps its line and column.

    The text column of a dump can hold any of these, so there only a line's start counts.
    """

    def blank(match: re.Match[str]) -> str:
        found = match[0].lstrip()
        if found.startswith('"'):
            return found
        if found.startswith("/*") and not found[2:].endswith("*/"):
            raise LineError(line_at(text, match.start()), "this /* comment never ends")
        return "\n" * found.count("\n") + " " * len(match[0].rpartition("\n")[2])

    return (_LEADING_COMMENT if whole_lines_only else _COMMENT).sub(blank, text)


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line that is not blank, stripped, with its number."""
    number, counted = 1, 0
    for match in re.finditer(r"\S[^\n]*", text):
        number += text.count("\n", counted, match.start())
        counted = match.start()
        yield number, match[0].rstrip()
