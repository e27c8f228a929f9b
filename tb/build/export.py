"""Writes a design's Verilog for other people's tools."""

from pathlib import Path

from msgengine.sw.outfile import check_output_folder, drafts_for
from msgengine.tb.build import cache
from msgengine.tb.build.design import Design
from msgengine.tb.build.lint import waivers


def export(design: Design, folder: Path) -> Path:
    """Write the Verilog and its lint waivers, and return the file list. Its names are relative."""
    listing = f"{design.top}.f"
    check_output_folder(folder)
    files = design.files()
    files = files | {
        listing: "".join(f"{name}\n" for name in sorted(files)),
        f"{design.top}.vlt": waivers(design.top, files),
    }
    with drafts_for(folder) as drafts:
        cache.write_files(drafts, files)
    return folder / listing
