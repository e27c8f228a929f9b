"""Finding tools, and the one message when there are none."""

import pytest

from msgengine.sw.errors import ToolError
from msgengine.tb.build import tools


@pytest.fixture
def path(tmp_path, monkeypatch):
    """The only folder on PATH, on a machine with an empty cache."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("MSGENGINE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("MSGENGINE_OFFLINE", "1")
    return tmp_path


def pretend(path, banner):
    program = path / "verilator"
    program.write_text(f"#!/bin/sh\necho '{banner}'\n")
    program.chmod(0o755)
    return program


@pytest.mark.parametrize("version", ["5.036", "5.100", "6.000"])
def test_a_new_enough_tool_on_path_is_used(path, version):
    program = pretend(path, f"Verilator {version} 2025-04-27 rev v{version}")
    assert tools.require("verilator") == tools.Tool(program, version)


@pytest.mark.parametrize(
    "banner", ["Verilator 5.006 2023-01-22", "Verilator 4.228", "no such file"]
)
def test_an_old_or_broken_tool_is_passed_over(path, banner):
    pretend(path, banner)
    with pytest.raises(ToolError, match=r"verilator 5\.036 or newer is not on PATH.*OFFLINE=1"):
        tools.require("verilator")


def test_a_mirror_without_the_tool_gives_one_message(path, monkeypatch):
    mirror = path / "mirror"
    mirror.mkdir()
    monkeypatch.setenv("MSGENGINE_OFFLINE", "0")
    monkeypatch.setenv("MSGENGINE_CONDA_CHANNEL", mirror.as_uri())
    with pytest.raises(
        ToolError, match=r"iverilog 11\.0 or newer.*mirror did not supply"
    ) as caught:
        tools.require("icarus")
    assert len(str(caught.value).splitlines()) == 2
    assert tools.find("icarus") is None
