"""Writes a design's Verilog for other people's tools."""

import tempfile
from pathlib import Path

from msgengine.sw.errors import UsageError
from msgengine.tb.build import cache
from msgengine.tb.build.design import Design
from msgengine.tb.build.lint import waivers


def export(design: Design, folder: Path) -> Path:
    """Write the Verilog and its lint waivers, and return the file list. Its names are relative."""
    listing = f"{design.top}.f"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot make the folder {folder}: {error.strerror}") from error
    files = design.files()
    files = files | {
        listing: "".join(f"{name}\n" for name in sorted(files)),
        f"{design.top}.vlt": waivers(design.top, files),
    }
    try:
        with tempfile.TemporaryDirectory(dir=folder) as draft:  # so that no file is half written
            cache.write_files(Path(draft), files)
            for name in files:
                Path(draft, name).replace(folder / name)
    except OSError as error:
        raise UsageError(f"cannot write to {folder}: {error.strerror}") from error
    return folder / listing
