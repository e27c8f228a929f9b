"""Reading a file that a user named."""

import os
import sys
from pathlib import Path

from msgengine.sw.errors import UsageError
from msgengine.sw.sizes import format_size


def name_of(path: str | os.PathLike[str]) -> str:
    return "standard input" if path == "-" else os.fspath(path)


def read_file(path: str | os.PathLike[str], most_bytes: int) -> bytes:
    """The content of a file, or of standard input for the string "-"."""
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"expected a file's path, not {path!r}")
    try:
        if path == "-":
            content = sys.stdin.buffer.read(most_bytes + 1)
        else:
            with Path(path).open("rb") as file:
                content = file.read(most_bytes + 1)
    except OSError as error:
        raise UsageError(f"{name_of(path)}: {error.strerror}") from None
    except ValueError as error:  # a NUL in the name
        raise UsageError(f"{name_of(path)!r}: {error}") from None
    if len(content) > most_bytes:
        limit = format_size(most_bytes)
        raise UsageError(f"{name_of(path)}: larger than {limit}, which is the limit")
    return content
