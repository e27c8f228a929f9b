"""In new processes, as users start them: the entry point, torchrun and the manual."""

import os
import re
import shlex
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
MANUAL = (ROOT / "docs/pytorch.md").read_text()

needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="PyTorch is not installed")

GLOO_JOB = """
import sys, torch, torch.distributed as dist
print(sorted(name for name in sys.modules if name.startswith("msgengine")))
dist.init_process_group("cpu:gloo", store=dist.HashStore(), rank=0, world_size=1)
print(dist.is_backend_available("msgengine"), dist.group.WORLD.name())
"""


def printed(*command, folder=ROOT, **variables):
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "PET_LOCAL_ADDR": "127.0.0.1"}
    done = subprocess.run(
        [sys.executable, *command],
        cwd=folder,
        env=environment | variables,
        capture_output=True,
        text=True,
        timeout=1800,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@needs_torch
def test_importing_torch_loads_little_and_changes_no_other_job():
    modules, backends = printed("-c", GLOO_JOB).splitlines()
    parts = ["", ".sw", ".sw.errors", ".sw.torch", ".sw.torch.plugin"]
    assert modules == str([f"msgengine{part}" for part in parts])
    assert backends == "True gloo"


def test_a_torch_that_does_not_fit_gets_a_warning_and_no_error(monkeypatch):
    from msgengine.sw.torch.plugin import register

    monkeypatch.setitem(sys.modules, "torch.distributed", None)
    with pytest.warns(UserWarning, match="does not take the msgengine backend"):
        register()


def torchrun_of_the_manual(script):
    (line,) = re.findall(rf"^torchrun (.*{script}.*)$", MANUAL, re.MULTILINE)
    return "-m", "torch.distributed.run", *shlex.split(line)


@needs_torch
def test_the_manuals_program_under_torchrun(tmp_path):
    (tmp_path / "job.py").write_text(
        "\n".join(re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL))
    )
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    output = printed(*torchrun_of_the_manual("job.py"), folder=tmp_path, TMPDIR=str(temporary))
    assert output.count("collective='all_reduce', ranks=(0, 1), bytes=4000, sim='native'") == 2
    assert not list(temporary.glob("msgengine*"))


@needs_torch
@pytest.mark.signoff
def test_the_example_with_inductor_under_torchrun():
    command = torchrun_of_the_manual("recommender.py")
    assert command[-1] == "--compile"
    ours, gloos = printed(*command), printed(*command[:-1], "--backend", "gloo")
    found, wanted = (list(map(float, re.findall(r"loss (.*)", text))) for text in (ours, gloos))
    print(ours, "largest difference:", max(abs(a - b) for a, b in zip(found, wanted, strict=True)))
    assert len(found) == 20 and found == pytest.approx(wanted, abs=2e-6)
    assert re.search(r"all_to_all +60 calls", ours)
