"""The examples in docs/wqe.md and docs/wqe-tools.md do what the pages show."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from msgengine import wqe

DOCS = Path(__file__).resolve().parents[2] / "docs"


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    assert found
    return found


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_the_walk_through(tmp_path):
    (tmp_path / "encoder.c").write_text(*blocks("wqe.md", "c"))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    shell = {"shell": True, "cwd": tmp_path, "env": os.environ | {"PATH": path}, "text": True}
    subprocess.run(*blocks("wqe.md", "sh"), check=True, **shell)
    for step in re.split(r"^\$ ", "".join(blocks("wqe.md", "console")), flags=re.MULTILINE)[1:]:
        command, _, shown = step.partition("\n")
        assert subprocess.run(command, stdout=subprocess.PIPE, **shell).stdout == shown


def test_the_python():
    names = {}
    exec("\n".join(blocks("wqe-tools.md", "python") + blocks("wqe.md", "python")), names)
    names["test_copy"]()


def test_the_listing():
    report = wqe.check(wqe.encode(*blocks("wqe-tools.md", "text")), subgraph=True, sim="reference")
    assert [each.error for each in report.wqes] == [None, None, None, "RESERVED_BITS"]
