"""Runs the command line in this process."""

import json
import sys

import pytest

from msgengine.tb.cli.main import main


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Gives a command line's status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def cli(line):
        monkeypatch.setattr(sys, "argv", ["msgengine", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        return stop.value.code, json.loads(out) if out and "--json" in line else out, err

    return cli
