"""Runs the command line in this process."""

import sys

import pytest

from msgengine.tb.cli.main import main
from msgengine.tb.cli.program import run_program


@pytest.fixture
def run_main(monkeypatch, capsysbinary, tmp_path):
    """Runs `msgengine`, or another `app`, in an empty folder. Gives status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run_main(*words, app=None):
        monkeypatch.setattr(sys, "argv", ["msgengine", *words])
        with pytest.raises(SystemExit) as stop:
            run_program(app) if app else main()
        printed = (each.decode(errors="surrogateescape") for each in capsysbinary.readouterr())
        return stop.value.code, *printed

    return run_main
