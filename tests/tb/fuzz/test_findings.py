"""The right answers to inputs that a reader once got wrong."""

import json

import numpy as np
import pytest

from msgengine import Cluster, UsageError, verify, wqe
from msgengine.sw.topology_file import read_topology

HUGE = 16**5000


@pytest.mark.parametrize(
    "line", ["ranks = {}", "path_ns = {}", "version = {}", "nics = [{}]", "bandwidth_limits = {}"]
)
def test_a_topology_with_a_number_too_long_to_print(line, tmp_path):
    (path := tmp_path / "a.toml").write_text(line.format(hex(HUGE)))
    with pytest.raises(UsageError, match=rf"a.toml: {line.split()[0]} .*thousands of digits"):
        read_topology(path)


def test_an_argument_too_long_to_print():
    with pytest.raises(UsageError, match="from 1 to 256, not a number of thousands of digits"):
        Cluster(HUGE, "reference")


def test_a_long_name_is_cut_short():
    with pytest.raises(UsageError, match=r"^unknown simulator 'x{35}\.\.\.; choose from"):
        Cluster(2, "x" * 5000)


def test_a_topology_with_no_break_spaces(tmp_path):
    (path := tmp_path / "a.toml").write_text("ranks\xa0=\xa03", encoding="utf-8")
    assert read_topology(path).ranks == 3


def test_json_wqes_may_end_in_a_comma():
    assert wqe.encode('[{"opcode": "NOP", "sync": 1,},\n]') == b"\1\1\4".ljust(64, b"\0")


def test_a_null_description_is_no_change(tmp_path):
    layout = json.loads(wqe.export("json"))
    layout["opcodes"]["NOP"]["description"] = None
    (path := tmp_path / "old.json").write_text(json.dumps(layout))
    assert wqe.diff(path) == []


def test_a_jobs_array_asks_for_the_key_and_not_for_an_option(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros(2, np.uint16))
    with pytest.raises(UsageError, match=r"add 'dtype' bfloat16$"):
        verify({"ranks": [{"memory": tmp_path / "a.npy"}]})


@pytest.mark.parametrize("name", ["\ud800", "A\nB", "x" * 101], ids=ascii)
def test_a_layout_with_a_name_that_cannot_be_shown(name, tmp_path):
    layout = json.loads(wqe.export("json"))
    layout["opcodes"][name] = layout["opcodes"].pop("NOP")
    (path := tmp_path / "old.json").write_text(json.dumps(layout))
    with pytest.raises(UsageError, match=r"old.json: opcodes has .* which is not a name"):
        wqe.diff(path)


def test_of_many_choices_the_nearest_are_offered():
    with pytest.raises(UsageError, match=r"choose from WATCHDOG, [A-Z_, ]+ and \d+ more$"):
        verify({"ranks": [{"completion": {"status": "watchdogs"}}]})
