"""Hands a finished dump to its user."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from msgengine.sw.outfile import drafts_for
from msgengine.sw.waves import Top, Waves
from msgengine.tb.build import dump
from msgengine.tb.waves.save_file import write_save_file


def deliver(folder: Path, waves: Waves, scopes: Mapping[Top, str], status: int) -> None:
    """Move the dump out of a simulator's working folder, and write its save file."""
    if status:
        print(f"warning: no waves: the simulator ended with status {status}", file=sys.stderr)
    elif (folder / dump.FILE).exists():
        with drafts_for(waves.file.parent) as drafts:
            shutil.move(folder / dump.FILE, drafts / waves.file.name)
        warn_of(write_save_file(waves.file, scopes))
    else:
        print(f"warning: no waves: the run ended before cycle {waves.first_cycle}", file=sys.stderr)


def warn_of(missing: list[str]) -> None:
    """Say so if the RTL no longer has a signal that a view names."""
    if missing:
        more = f" and {len(missing) - 1} more" if missing[1:] else ""
        print(f"warning: the dump lacks {missing[0]}{more} of tb/waves/views.py", file=sys.stderr)


def show(save_file: Path) -> None:
    """Open GTKWave, and leave it running. Without it or a display, print the command."""
    command = ["gtkwave", str(save_file)]
    display = sys.platform == "darwin" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))
    if display and shutil.which("gtkwave"):
        quiet = subprocess.DEVNULL
        subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
        print(f"Opening: {shlex.join(command)}")
    else:
        lack = "GTKWave is not installed" if display else "There is no display"
        print(f"{lack}. To see the waves, run: {shlex.join(command)}")
