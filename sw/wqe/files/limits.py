"""How many WQEs a file may hold."""

from msgengine.hw.abi.format import LINE_BYTES
from msgengine.sw.text import LineError

MOST_WQES = 1 << 18
MOST_BYTES = MOST_WQES * LINE_BYTES
TOO_MANY = f"more than {MOST_WQES:,} WQEs, which is the limit; split the file"


def check_room(size: int, line: int) -> None:
    """Stop a reader as soon as it has `size` bytes and that is too many."""
    if size > MOST_BYTES:
        raise LineError(line, TOO_MANY)
