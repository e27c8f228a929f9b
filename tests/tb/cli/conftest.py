"""The command line as a script uses it."""

import json

import pytest


@pytest.fixture
def cli(run_main):
    """As `run_main`, for a line. With `--json`, the output is parsed."""

    def cli(line):
        status, out, err = run_main(*line.split())
        return status, json.loads(out) if out and "--json" in line else out, err

    return cli
