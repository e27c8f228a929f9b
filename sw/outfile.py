"""Writing result files, whole or not at all."""

import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgengine.sw import processes
from msgengine.sw.errors import UsageError

_RESULT = re.compile(r"rank\d+(\.npy|_0x[0-9a-f]+\.bin)")


def check_output_folder(folder: Path) -> None:
    """Refuse before a long run what `drafts_for` would refuse after it."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise UsageError(f"cannot write to {folder}: {nearest} is not a folder")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise UsageError(f"cannot write to {folder}: permission denied")


@contextmanager
def drafts_for(folder: Path) -> Iterator[Path]:
    """A place to write files that then move to `folder`. None appears until all are whole."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".") as place:
            yield Path(place)
            names = sorted(draft.name for draft in Path(place).iterdir())
            if in_the_way := [name for name in names if (folder / name).is_dir()]:
                raise UsageError(f"cannot write to {folder}: {in_the_way[0]} is a folder")
            for name in names:
                Path(place, name).replace(folder / name)
    except OSError as error:
        raise UsageError(f"cannot write to {folder}: {error.strerror or error}") from None


@contextmanager
def drafts_of_results(folder: Path) -> Iterator[Path]:
    """`drafts_for`, with a warning of older files that would pass for ranks of this run.

    They are not removed, since nothing tells an earlier run's from the user's own.
    """
    with drafts_for(folder) as drafts:
        yield drafts
        found = {path.name for path in folder.glob("rank*") if _RESULT.fullmatch(path.name)}
        stale = found - {draft.name for draft in drafts.iterdir()}
    if stale:
        first = min(stale, key=lambda name: (len(name), name))
        rest = f"and {len(stale) - 1} more are" if len(stale) > 1 else "is"
        print(f"warning: {folder / first} {rest} not from this run", file=sys.stderr)


def check_output_file(path: Path) -> None:
    """Refuse before a long run what `write_file` would refuse after it."""
    if path.is_dir():
        raise UsageError(f"cannot write {path}: it is a folder")
    if not _is_device(path):
        check_output_folder(path.parent)


def write_file(path: Path, content: bytes) -> None:
    """Of several processes that share a run, the first writes for all."""
    if processes.current().index:
        return
    try:
        if _is_device(path):
            path.write_bytes(content)
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as folder:
            draft = Path(folder, target.name)
            draft.write_bytes(content)
            draft.replace(target)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror or error}") from None


def _is_device(path: Path) -> bool:
    """Such as /dev/stdout or a pipe, which must be written to and not replaced."""
    return path.exists() and not path.is_file()
