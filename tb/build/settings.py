"""What the environment says about caches and downloads. docs/setup.md lists the variables."""

import os
from pathlib import Path

import platformdirs


def cache_dir() -> Path:
    """The user's cache, which holds installed tools."""
    chosen = os.environ.get("MSGENGINE_CACHE")
    return (
        Path(chosen).expanduser().absolute()
        if chosen
        else platformdirs.user_cache_path("msgengine")
    )


def build_dir() -> Path:
    """Where generated Verilog and compiled simulators are kept."""
    chosen = os.environ.get("MSGENGINE_BUILD_DIR")
    return Path(chosen).expanduser().absolute() if chosen else cache_dir() / "builds"


def offline() -> bool:
    """Whether downloads are forbidden."""
    return os.environ.get("MSGENGINE_OFFLINE", "").lower() not in ("", "0", "no", "false")


def conda_channel() -> str:
    """The conda-forge channel, or the address of a mirror of it."""
    return os.environ.get("MSGENGINE_CONDA_CHANNEL") or "conda-forge"


def cores() -> int:
    """How many processors this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
