"""Writing one result file, whole or not at all."""

import tempfile
from pathlib import Path

from msgengine.sw.errors import UsageError
from msgengine.sw.npy import check_output_folder


def check_output_file(path: Path) -> None:
    """Refuse before a long run what `write_file` would refuse after it."""
    if path.is_dir():
        raise UsageError(f"cannot write {path}: it is a folder")
    if not _is_device(path):
        check_output_folder(path.parent)


def write_file(path: Path, content: bytes) -> None:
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
