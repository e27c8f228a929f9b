"""Fixtures for tests that change or install a copy of the checkout."""

import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SOURCES = [
    "hw",
    "sw",
    "tb",
    ".pkg",
    "Makefile",
    "pyproject.toml",
    "requirements.lock",
    "requirements-test.lock",
    ".gitignore",
]
SOURCES += [name for name in ("LICENSE", "README.md") if (ROOT / name).exists()]


@pytest.fixture
def checkout(tmp_path):
    """A copy of the sources, in a folder with a space in its name."""
    copy = tmp_path / "a checkout"
    copy.mkdir()
    for name in SOURCES:
        if (ROOT / name).is_dir():
            ignore = shutil.ignore_patterns("__pycache__")
            shutil.copytree(ROOT / name, copy / name, symlinks=True, ignore=ignore)
        else:
            shutil.copy(ROOT / name, copy)
    return copy
