"""The Python in the manual runs, and its assertions hold."""

import re
from pathlib import Path

import pytest

DOCS = Path(__file__).resolve().parents[2] / "docs"


@pytest.mark.parametrize("page", ["python.md", "collectives.md", "jobs.md", "topology.md"])
def test_snippets(page):
    snippets = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    assert snippets
    exec(compile("\n".join(snippets), page, "exec"), {})
