"""The C example, which knows only the exported header."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from msgengine import exec_job, verify
from msgengine.sw.wqe.export import export

SOURCE = Path(__file__).resolve().parents[2] / "examples/c_job.c"
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]


@pytest.mark.parametrize("compiler", ["cc -std=c11", "c++ -std=c++17 -x c++"])
def test_its_job_is_proved_and_runs_right_on_the_rtl(compiler, tmp_path):
    (tmp_path / "msgengine.h").write_text(export("c"))
    for command in ([*compiler.split(), *STRICT, "-I.", SOURCE, "-o", "c_job"], ["./c_job"]):
        subprocess.run(command, cwd=tmp_path, check=True)
    verify(tmp_path).check()
    result = exec_job(tmp_path)
    assert (result.sim, result.ok, result.compared_bytes) == ("verilator", True, 8000)
    index = np.arange(1000, dtype="<i4")
    assert result.read(1, 0x12000, 4000) == (index * index - 7 * index).tobytes()
