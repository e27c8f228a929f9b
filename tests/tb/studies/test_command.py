"""`msgengine study` and `make bench`, on studies that a test adds as files."""

import json
import sys
from dataclasses import replace

import pytest

from msgengine.sw.topology import Topology
from msgengine.tb import studies
from msgengine.tb.studies import __main__ as bench
from msgengine.tb.studies._inputs import topology_inputs

SQUARES = '''"""Squares of things.

More words.
"""
from msgengine.sw.plot import Chart
from msgengine.tb.studies import Figure, Input, Kind, Study

def run():
    charts = [
        Chart("a $ b_ $", "x", "y", [0, 2, 40], {"y": [0, 4, 1600]}, {"top": 2000}, True, True),
        Chart("bars", "x", "y", ["a", "b"], {"one": [1, 2], "two": [3, 4]}),
    ]
    return Study("paper", {"side": Input(3, Kind.ASSUMED)}, {"area": Figure(9, "in all")}, charts)
'''
BROKEN = """from msgengine.sw.errors import RunError
def run():
    raise RunError("the sums are wrong")
"""


@pytest.fixture
def command(run_main, monkeypatch, tmp_path):
    """Runs a command line in a folder of two studies."""
    for name, text in {"squares": SQUARES, "broken": BROKEN, "_helper": ""}.items():
        (tmp_path / f"{name}.py").write_text(text)
    monkeypatch.setattr(studies, "__path__", [str(tmp_path)])
    return lambda line, **options: run_main(*line.split(), **options)


def test_the_list_lines_up_and_takes_no_options_of_a_study(command):
    assert command("study")[1].splitlines() == ["broken   ", "squares  Squares of things."]
    status, _, err = command("study --scale 0.5")
    assert (status, err) == (2, "error: name the study to scale: broken, squares\n")


def test_a_file_is_a_study(command):
    assert json.loads(command("study --json")[1]) == {"broken": "", "squares": "Squares of things."}
    status, out, _ = command("study Squares")
    assert status == 0
    assert [line.split() for line in out.splitlines() if line.startswith(" ")] == [
        ["area", "9", "in", "all"],
        ["side", "3", "assumed"],
    ]


@pytest.mark.parametrize(
    ("name", "start"), [("a/b.PNG", b"\x89PNG"), ("b.svg", b"<?xml"), ("b.pdf", b"%PDF")]
)
def test_json_and_plot(command, tmp_path, name, start):
    status, out, err = command(f"study squares --json --plot {name}")
    found = json.loads(out)
    assert (status, err, found["sim"], found["figures"]) == (0, "", "paper", {"area": 9})
    assert found["inputs"] == {"side": {"value": 3, "kind": "assumed"}}
    assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("cubes", "unknown study 'cubes'; choose from broken, squares"),
        ("broken --plot a.txt", "must end in one of .png, .svg, .pdf"),
        ("broken --plot broken.py/a.png", "broken.py is not a folder"),
        ("--plot a.png", "name the study"),
    ],
)
def test_mistakes_are_refused_before_the_study_runs(command, line, complaint):
    status, out, err = command(f"study {line}")
    assert (status, out) == (2, "")
    assert complaint in err


def test_only_plots_need_matplotlib(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert command("study squares")[0] == 0
    status, out, err = command("study squares --plot a.png")
    assert (status, out) == (3, "")
    assert "pip install matplotlib" in err


def test_bench_goes_on_past_a_failure_and_drops_its_old_figures(command, tmp_path):
    kept = tmp_path / "out" / "studies"
    kept.mkdir(parents=True)
    (kept / "broken.json").write_text("{}")
    status, _, err = command("--results out", app=bench.app)
    assert status == 1
    assert "broken failed: the sums are wrong" in err
    assert sorted(path.name for path in kept.iterdir()) == ["squares.json", "squares.png"]


def test_a_changed_input_is_no_longer_published():
    topology = replace(Topology(2), ring_read_ns=700)
    inputs = topology_inputs(topology, "clock_ghz", "ring_read_ns", "path_ns")
    assert [each.kind for each in inputs.values()] == ["published", "assumed", "assumed"]
