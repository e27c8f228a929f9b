"""`msgengine run` on the RTL, against numpy summed in the ring's order."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def run_files(tmp_path, ring_sum):
    """Runs an AllReduce of these arrays, checks the files that it writes, and gives its report."""

    def run_files(arrays, sim, *options):
        names = [f"r{rank}.npy" for rank in range(len(arrays))]
        for name, array in zip(names, arrays, strict=True):
            np.save(tmp_path / name, array)
        command = [Path(sys.executable).with_name("msgengine"), "run", "all_reduce"]
        command += ["--input", *names, "--output", sim, "--sim", sim, "--json", *options]
        command += ["--algorithm", "ring"]
        done = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, check=True)
        for rank in range(len(arrays)):
            output = np.load(tmp_path / sim / f"rank{rank}.npy")
            assert output.tobytes() == ring_sum(arrays).tobytes()
        report = json.loads(done.stdout)
        assert (report["sim"], report["wrong"], report["host_accesses_during_run"]) == (sim, 0, 0)
        return report

    return run_files


@pytest.mark.parametrize(
    ("dtype", "count", "options"),
    [
        ("float32", 8203, []),  # enough to use both NICs
        ("bfloat16", 1001, ["--dtype", "bf16"]),
        ("float16", 1003, ["--in-place"]),
        ("int32", 5, []),
    ],
)
def test_verilator(run_files, random_arrays, dtype, count, options):
    report = run_files(random_arrays(4, count, dtype), "verilator", *options)
    assert report["time_us"] == pytest.approx(report["cycles"] / 1900)
    assert report["algbw_gb_per_s"] == pytest.approx(report["bytes"] / report["time_us"] / 1000)
    assert report["busbw_gb_per_s"] == pytest.approx(1.5 * report["algbw_gb_per_s"])
    assert 0 < report["busbw_gb_per_s"] < report["limit_gb_per_s"]


def test_icarus_takes_the_same_cycles(run_files, random_arrays):
    arrays = random_arrays(2, 37)
    assert run_files(arrays, "icarus")["cycles"] == run_files(arrays, "verilator")["cycles"]
