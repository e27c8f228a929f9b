"""The fixtures, in a suite of someone else's that finds them through the entry point."""

import subprocess
import sys

SUITE = """
import sys

COPY = b"\\x21\\x01" + bytes(6) + b"\\x02" + bytes(7) + b"\\x02" + bytes(47)


def job(expected):
    return {"ranks": [{"subgraphs": COPY, "memory": b"ab", "expected": expected}]}


def test_loading_costs_nothing():
    assert not {"numpy", "amaranth", "cocotb", "typer"} & set(sys.modules)


def test_right(msgengine_exec, msgengine_check):
    assert msgengine_exec(job(b"abab")).sim == msgengine_check(COPY).sim == "reference"


def test_wrong_data(msgengine_exec):
    msgengine_exec(job(b"abba"))


def test_illegal(msgengine_check):
    msgengine_check(bytes(64))
"""


def test_a_users_suite(tmp_path):
    (tmp_path / "test_theirs.py").write_text(SUITE)
    command = [sys.executable, "-m", "pytest", "-q", "--msgengine-sim", "reference"]
    out = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "2 failed, 2 passed" in out
    assert "rank 0, address 0x2: expected 0x62, got 0x61" in out
    assert "BLANK_WQE" in out
