"""`make signoff` leaves no step out, and hides no failure."""

import pkgutil
from importlib import import_module

import pytest

from msgengine import RunError, UsageError
from msgengine.tb import signoff as package
from msgengine.tb.signoff import __main__ as runner

MODULES = [each.name for each in pkgutil.iter_modules(package.__path__) if not each.ispkg]
STEPS = [name for name in MODULES if name[0] != "_"]


def test_every_module_is_a_step():
    run = {command[0] for command in runner.steps().values()}
    own = {name.rpartition(".")[2] for name in run if name.startswith(package.__name__)}
    assert own == set(STEPS)


def test_a_failure_is_reported_and_stops_nothing(monkeypatch, tmp_path, capfd):
    planted = {"bad": ["json.tool", "missing.json"], "good": ["calendar", "2000"], "other": ["no"]}
    monkeypatch.setattr(runner, "steps", lambda *_: planted)
    with pytest.raises(RunError, match="TEST=bad`"):
        runner.signoff("Bad, good", tmp_path)
    assert "missing.json" in (tmp_path / "signoff/bad.log").read_text()
    assert "January" in (tmp_path / "signoff/good.log").read_text()
    verdicts = [line.split()[:2] for line in capfd.readouterr().out.splitlines()[-2:]]
    assert verdicts == [["bad", "FAILED"], ["good", "passed"]]


def test_an_unknown_step_is_refused_before_any_runs(tmp_path):
    with pytest.raises(UsageError, match=r"unknown step 'proof'; choose from .*proofs"):
        runner.signoff("lint,proof", tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("step", STEPS)
def test_every_step_is_a_program_of_the_same_kind(step, run_main):
    app = import_module(f"{package.__name__}.{step}").app
    status, out, _ = run_main("--help", app=app)
    assert (status, "Usage" in out) == (0, True)
    assert run_main("--no-such-option", app=app)[0] == 2
