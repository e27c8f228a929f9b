"""Numbers of bytes, as people write them. K, M and G are powers of 1024."""

import re
from fractions import Fraction

from msgengine.sw.errors import UsageError
from msgengine.sw.names import quoted

_UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30}
_SIZE = re.compile(r"(\d{1,15}(?:\.\d{1,15})?) ?(?:([KMG])I?)?B?")


def parse_size(text: str) -> int:
    match = _SIZE.fullmatch(text.strip().upper())
    size = Fraction(match[1]) * _UNITS[match[2] or ""] if match else None
    if size is None or size.denominator != 1:
        raise UsageError(f"{quoted(text)} is not a size in whole bytes, such as 4096, 64K or 1.5M")
    return int(size)


def format_size(size: int) -> str:
    """Exact: in the largest unit that divides it."""
    for unit in "GMK":
        if size and size % _UNITS[unit] == 0:
            return f"{size // _UNITS[unit]:,} {unit}iB"
    return f"{size:,} B"
