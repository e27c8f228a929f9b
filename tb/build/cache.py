"""A cache of folders, each named after the content it was made from.

An entry is made under a lock and appears by an atomic rename, so parallel and interrupted builds
are safe. Entries hold no absolute paths, so a cache restored elsewhere still hits.
"""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from msgengine.sw.errors import ToolError

_FORMAT = 1  # raise when the contents of entries change
_VERSIONS_KEPT = 4
_GRACE_S = 3600  # another process may still be running an entry that was used this recently


def entry(shelf: Path, inputs: object, make: Callable[[Path], None]) -> Path:
    """The folder on `shelf` made from `inputs` (any JSON value); `make` fills it if it is new."""
    digest = hashlib.sha256(json.dumps([_FORMAT, inputs], sort_keys=True).encode()).hexdigest()
    folder = shelf / digest[:20]
    try:
        if not folder.is_dir():
            shelf.mkdir(parents=True, exist_ok=True)
            with FileLock(folder.with_suffix(".lock")):
                if not folder.is_dir():
                    _make(folder, make)
                    _prune(shelf)
    except OSError as error:
        raise ToolError(f"cannot build in {shelf}: {error.strerror}") from error
    with suppress(OSError):  # a read-only cache is still of use
        os.utime(folder)
    return folder


def write_files(folder: Path, files: dict[str, str]) -> None:
    """Write each text to its file in `folder`."""
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")


def _make(folder: Path, make: Callable[[Path], None]) -> None:
    draft = folder.with_suffix(".draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    try:
        make(draft)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _prune(shelf: Path) -> None:
    with suppress(FileNotFoundError):  # another process is changing the shelf; prune next time
        used = {path: path.stat().st_mtime for path in shelf.iterdir() if path.is_dir()}
        for path in sorted(used, key=used.__getitem__)[:-_VERSIONS_KEPT]:
            if used[path] < time.time() - _GRACE_S:
                draft = path.rename(path.with_suffix(".draft"))  # never leave half an entry
                shutil.rmtree(draft, ignore_errors=True)
                path.with_suffix(".lock").unlink(missing_ok=True)
