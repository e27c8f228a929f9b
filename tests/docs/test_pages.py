"""The Python in the manual runs, its assertions hold, and its links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]

# These check more of a page than that it runs.
OWN_TESTS = {
    "benches.md": "docs/test_bench_page.py",
    "debugging.md": "sw/debug/test_debugger.py",
    "faults.md": "tb/cli/test_faults.py",
    "pytorch.md": "sw/torch/test_as_installed.py",
    "wqe.md": "docs/test_wqe_pages.py",
    "wqe-tools.md": "docs/test_wqe_pages.py",
}


def snippets(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [*filter(snippets, PAGES)], ids=lambda page: page.name)
def test_snippets(page, tmp_path):
    """A page's snippets make one script, which runs in an empty folder."""
    if page.name in OWN_TESTS:
        assert page.name in (ROOT / "tests" / OWN_TESTS[page.name]).read_text()
        return
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "test_page.py").write_text("\n".join(snippets(page)))
    is_suite = any(snippet.count("def test_") for snippet in snippets(page))
    runner = ["-m", "pytest", "-q"] if is_suite else []
    subprocess.run([sys.executable, *runner, "test_page.py"], cwd=tmp_path, check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_block_escapes_under_another_name(page):
    languages = set(re.findall(r"^ *```(\w+)", page.read_text(), re.MULTILINE))
    assert languages <= {"python", "sh", "console", "c", "json", "toml", "text"}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_leads_to_every_page():
    linked = re.findall(r"\]\((docs/[^)#]+)", PAGES[0].read_text())
    assert {str(page.relative_to(ROOT)) for page in PAGES[1:]} <= set(linked)
