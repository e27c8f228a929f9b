"""Mistakes that people make in calls and commands."""

import subprocess
import sys

import numpy as np
import pytest

from msgengine import Cluster, UsageError, wqe

COMMAND = [sys.executable, "-c", "from msgengine.tb.cli.main import main; main()"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: c.all_reduce({rank: np.ones(3) for rank in range(2)}), "not a dict"),
        (lambda c: c.group(np.array(1)), "a group is a list of ranks"),
        (lambda c: c.compile("all_reduce", 8, None), "None is not an element type"),
        (lambda c: c.driver.simulation.advance(-1), "cycles"),
        (lambda c: Cluster(2, "reference", waves=5), "waves is a file's path"),
        (lambda c: Cluster(2, "reference", waves="run.fst"), "reference"),
        (lambda c: wqe.read(None), "expected a file's path"),
        (lambda c: wqe.diff(None), "expected a file's path"),
    ],
)
def test_a_wrong_argument_is_named(call, message):
    with Cluster(2, "reference") as cluster, pytest.raises(UsageError, match=message):
        call(cluster)


@pytest.mark.parametrize(("order", "warns"), [((1, 10, 2), True), ((1, 2, 10), False)])
def test_files_in_the_order_of_a_glob(tmp_path, order, warns):
    for number in order:
        np.save(tmp_path / f"r{number}.npy", np.int32([number]))
    options = ["all_gather", "--sim", "reference", "--input", *(f"r{n}.npy" for n in order)]
    done = subprocess.run([*COMMAND, "run", *options], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "text order" in done.stderr) == (0, warns)


def test_a_closed_pipe_is_not_a_wrong_result():
    export = [*COMMAND, "wqe", "export", "--format", "markdown"]
    with subprocess.Popen(export, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert process.returncode == 141
