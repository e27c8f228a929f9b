"""Users' own algorithms, which are Python like the built-in ones."""

import traceback
from functools import lru_cache
from pathlib import Path
from typing import Any

from msgengine.sw.errors import Error, UsageError
from msgengine.sw.infile import read_file

_MOST_BYTES = 1 << 20


def read_python(path: Path) -> dict[str, Any]:
    """Run the file, as importing it would, and return its names."""
    return _run(str(path), read_file(path, _MOST_BYTES))


def read_xml(path: Path) -> dict[str, Any]:
    """An MSCCL schedule. The importer builds on the compiler's users, so it is loaded late."""
    from msgengine.sw.msccl.importer import read_msccl

    return read_msccl(path)


def describe_failure(error: BaseException, filename: str | None) -> str:
    """One line that names the last line of `filename` that was running."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == filename]
    cause = str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"
    return f"line {lines[-1]}: {cause}" if lines else cause


@lru_cache(maxsize=16)
def _run(filename: str, source: bytes) -> dict[str, Any]:
    """Cached, so that an unchanged file gives the same functions and so the same programs."""
    if source.startswith((b"\xff\xfe", b"\xfe\xff")):
        source = source.decode("utf-16", errors="replace").encode()
    try:
        code = compile(source, filename, "exec")
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise UsageError(f"{filename}: not Python: {error}") from None
    names = {"__name__": __name__, "__file__": filename}
    try:
        exec(code, names)
    except (Exception, SystemExit) as error:
        raise UsageError(f"{filename}: {describe_failure(error, filename)}") from error
    return names
