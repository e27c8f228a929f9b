"""The examples of the inference paths, on the RTL."""

import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.mark.parametrize(
    ("script", "line"),
    [
        ("one_sided.py", "3 echoes came back on native, and the engines issued 0 WQEs."),
        ("triggered.py", "3 layers were summed on native, with 0 host accesses."),
        (
            "mixture_of_experts.py",
            "Every token of 3 steps came back on native, with 0 host accesses.",
        ),
    ],
)
def test_example(script, line, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [script])
    runpy.run_path(str(EXAMPLES / script))
    assert capsys.readouterr().out.splitlines()[0] == line
