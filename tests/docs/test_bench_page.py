"""The cases of docs/benches.md pass, when saved as a bench in a copy of the checkout."""

import os
import re
import subprocess
import sys
from pathlib import Path

PAGE = (Path(__file__).resolve().parents[2] / "docs/benches.md").read_text()


def test_the_cases(checkout):
    snippets = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    (checkout / "tb/benches/manual.py").write_text("\n".join(snippets))
    cases = ["run", "--test=manual", "--sim=verilator", "--jobs=1"]
    done = subprocess.run(
        [sys.executable, "-m", "msgengine.tb.runner", *cases],
        cwd=checkout,
        env=os.environ | {"PYTHONPATH": str(checkout / ".pkg")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    report = (checkout / "sim_build/results.xml").read_text()
    assert set(re.findall(r'name="case" value="manual.(\w+)', report)) == set(
        re.findall(r"def (\w+)\(run", PAGE)
    )
