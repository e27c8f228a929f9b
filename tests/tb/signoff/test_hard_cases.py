"""docs/hard-cases.md names tests that exist, and its step passes only those that pass."""

import re

import pytest

from msgengine.sw.errors import RunError
from msgengine.tb.runner import discovery
from msgengine.tb.signoff import hard_cases


def test_every_named_test_exists():
    cases = hard_cases.hard_cases()
    assert [case.number for case in cases] == list(range(1, 21))
    assert all(case.tests for case in cases)
    tests = [test for case in cases for test in case.tests]
    assert len(tests) == hard_cases.PAGE.read_text().count("\n- ")
    benches = {case.name: case.definition for case in discovery.select("", long=True).cases}
    for test in tests:
        if test.runner == "pytest":
            file, function = test.name.split("::")
            source = (hard_cases.CHECKOUT / "tests" / file).read_text()
            assert re.search(rf"^def {function}\(", source, re.MULTILINE), test.name
        else:
            assert not (benches[test.name].skip_icarus and test.runner == "icarus")


def test_a_failure_or_a_skip_is_a_miss(tmp_path, monkeypatch, capfd):
    (tmp_path / "tests").mkdir()
    (tmp_path / "pytest.ini").touch()
    (tmp_path / "tests/test_a.py").write_text(
        "import pytest\n"
        "def test_good(): pass\n"
        "@pytest.mark.parametrize('n', [1, 0])\n"
        "def test_bad(n): assert n\n"
        "def test_skipped(): pytest.skip()\n"
    )
    names = enumerate(("good", "bad", "skipped"), 1)
    page = tmp_path / "page.md"
    page.write_text("".join(f"## {n}. A\n- `test_a.py::test_{name}`\n" for n, name in names))
    monkeypatch.setattr(hard_cases, "CHECKOUT", tmp_path)
    monkeypatch.setattr(hard_cases, "PAGE", page)
    with pytest.raises(RunError, match=r"--only 2,3$"):
        hard_cases.check()
    *rows, total = capfd.readouterr().out.splitlines()
    assert [row.endswith("pass") for row in rows] == [True, False, False]
    assert total == "1 of 3 hard cases pass"
