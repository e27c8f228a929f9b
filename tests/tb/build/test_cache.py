"""The build cache under repeats, races, failures and age."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from msgengine.sw.errors import ToolError
from msgengine.tb.build import cache


def fill(folder):
    (folder / "product").write_text("whole")


def refuse(folder):
    (folder / "product").write_text("half")
    raise KeyboardInterrupt


def test_racing_builders_make_an_entry_once(tmp_path):
    made = []

    def make(folder):
        made.append(folder)
        time.sleep(0.1)
        fill(folder)

    with ThreadPoolExecutor(4) as pool:
        folders = set(pool.map(lambda _: cache.entry(tmp_path, "key", make), range(4)))
    assert len(made) == 1
    assert [(folder / "product").read_text() for folder in folders] == ["whole"]


def test_an_interrupted_build_leaves_no_entry(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        cache.entry(tmp_path, "key", refuse)
    assert (cache.entry(tmp_path, "key", fill) / "product").read_text() == "whole"


def test_a_moved_cache_still_hits(tmp_path):
    cache.entry(tmp_path / "here", "key", fill)
    (tmp_path / "here").rename(tmp_path / "there")
    assert (cache.entry(tmp_path / "there", "key", refuse) / "product").read_text() == "whole"


def test_pruning_spares_the_newest_and_the_recently_used(tmp_path):
    folders = [cache.entry(tmp_path, key, fill) for key in range(8)]
    assert all(folder.is_dir() for folder in folders)
    for age, folder in enumerate(folders):
        os.utime(folder, (age, age))
    cache.entry(tmp_path, 0, refuse)
    cache.entry(tmp_path, "new", fill)
    assert [key for key, folder in enumerate(folders) if folder.is_dir()] == [0, 6, 7]


def test_an_unusable_folder_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ToolError, match=r"cannot build in .*file/shelf"):
        cache.entry(tmp_path / "file/shelf", "key", fill)
