"""The debugging options, on the reference."""

import json

import pytest


@pytest.fixture
def command(run_main, planted):
    def command(line):
        words = [str(planted / word[1:]) if word[0] == "@" else word for word in line.split()]
        return run_main(*words, "--sim", "reference")

    return command


@pytest.mark.parametrize("start", ["run all_reduce --size 1K", "exec @none"])
def test_counters_follow_the_report_or_join_its_json(command, start):
    status, out, _ = command(f"{start} --counters")
    assert (status, "engine.wqes" in out) == (0, True)
    counters = json.loads(command(f"{start} --counters --json")[1])["counters"]
    assert [rank["dispatcher.packets"] for rank in counters["ranks"]] == [1] * 4
    assert "counters" not in json.loads(command(f"{start} --json")[1])


def test_a_hang_exits_with_1_and_still_has_counters(command):
    status, out, err = command("exec @missing_recv --counters")
    assert (status, "doorbell.no_recv" in out) == (1, True)
    assert "Cause: a RECV is missing on rank 2" in err


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--waves a.fst", "reference has no signals"),
        ("--trace a.json", "reference is untimed"),
        ("--waves a.vcd", "end the name in .fst"),
        ("--waves none/a.fst", "a folder that exists"),
        ("--trace .", "a folder that exists"),
        ("--waves-ranks 1", "add --waves"),
        ("--waves a.fst --waves-ranks 3-1", "a list like 0,2-3"),
        ("--waves a.fst --waves-engines x", "a list like 0,2-3"),
        ("--waves a.fst --waves-cycles 100", "FIRST:LAST"),
        ("--waves a.fst --waves-cycles 9:3", "must be from 9"),
    ],
)
def test_bad_options_are_refused_and_leave_no_file(command, tmp_path, options, complaint):
    status, out, err = command(f"run all_reduce --size 1K {options}")
    assert (status, out, list(tmp_path.iterdir())) == (2, "", [])
    assert complaint in err
