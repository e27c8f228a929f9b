"""The `rtl` and `tools` commands, and how errors end."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from msgengine.tb.build import tools


def msgengine(*arguments, **variables):
    command = [Path(sys.executable).with_name("msgengine"), *arguments]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


@pytest.mark.parametrize("block", ["engine", "doorbell", "dispatcher"])
def test_exported_rtl_is_read_by_every_tool(tmp_path, block):
    assert msgengine("rtl", block, "-o", tmp_path).returncode == 0
    top = f"msgengine_{block}"
    files = (tmp_path / f"{top}.f").read_text().split()
    assert {*files, f"{top}.f", f"{top}.vlt"} == {path.name for path in tmp_path.iterdir()}
    for name, arguments in {
        "verilator": ["--lint-only", "-Wno-lint", "--top-module", top, "-f", f"{top}.f"],
        "icarus": ["-g2005", "-t", "null", "-s", top, "-f", f"{top}.f"],
        "yosys": [
            "-q",
            "-p",
            f"read_verilog -defer {' '.join(files)}; hierarchy -check -top {top}",
        ],
    }.items():
        tool = tools.require(name)
        tool.run([tool.path, *arguments], tmp_path)


def test_tools_lists_what_is_found_and_what_is_not(tmp_path):
    icarus = tools.require("icarus")
    found = json.loads(msgengine("tools", "--json").stdout)
    assert found["icarus"] == {"path": str(icarus.path), "version": icarus.version}
    bare = msgengine("tools", "--json", PATH=str(tmp_path), MSGENGINE_CACHE=str(tmp_path))
    assert json.loads(bare.stdout) == {"verilator": None, "icarus": None, "yosys": None}


@pytest.mark.parametrize(
    ("arguments", "status", "complaint"),
    [
        (["rtl", "motor", "-o", "out"], 2, "no block is called 'motor'; there are engine"),
        (["rtl", "engine", "-o", __file__], 2, "is not a folder"),
        (["tools", "questa"], 2, "no tool is called 'questa'"),
        (["tools", "--install"], 3, "downloads are forbidden"),
    ],
)
def test_an_error_is_a_line_or_two(tmp_path, arguments, status, complaint):
    folder = str(tmp_path)
    done = msgengine(*arguments, PATH=folder, MSGENGINE_CACHE=folder, MSGENGINE_OFFLINE="1")
    assert (done.returncode, done.stdout) == (status, "")
    assert complaint in done.stderr
    assert len(done.stderr.splitlines()) <= 2


def test_the_package_runs_as_the_command():
    printed = subprocess.check_output([sys.executable, "-m", "msgengine", "--version"], text=True)
    assert printed == msgengine("--version").stdout


def test_starting_up_imports_nothing_slow():
    program = "import sys, msgengine.tb.cli.main; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"amaranth", "cocotb", "numpy", "rattler"} & set(modules)
