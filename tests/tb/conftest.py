"""Runs the command line in this process."""

import sys

import pytest

from msgengine.tb.cli.main import main


@pytest.fixture
def run_main(monkeypatch, capsysbinary, tmp_path):
    """Runs these words in an empty folder. Gives their status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run_main(*words, program=main):
        monkeypatch.setattr(sys, "argv", ["msgengine", *words])
        with pytest.raises(SystemExit) as stop:
            program()
        printed = (each.decode(errors="surrogateescape") for each in capsysbinary.readouterr())
        return stop.value.code, *printed

    return run_main
