"""A short run of each fuzzer, and that a fuzzer notices each kind of fault."""

import pytest

from msgengine import UsageError
from msgengine.tb.fuzz import attempt
from msgengine.tb.fuzz.attempt import Fuzzer, Reader, Verdict
from msgengine.tb.fuzz.readers import READERS
from msgengine.tb.signoff import fuzz


@pytest.mark.parametrize("name", READERS)
def test_a_reader_takes_its_samples_and_survives_their_damage(name, tmp_path):
    fuzzer = Fuzzer(name, READERS[name], tmp_path, seed=0)
    for sample in fuzzer.samples:
        assert fuzzer.attempt(sample) == Verdict(accepted=True), sample
    fuzz.fuzz([name], inputs=150, seed=0)


def refuse(message):
    raise UsageError(message)


@pytest.mark.parametrize(
    ("read", "fault"),
    [
        (lambda path: int(path.read_text()), "ValueError"),
        (lambda path: [None for _ in iter(int, 1) if False], "over 0.2 s"),
        pytest.param(
            lambda path: bytes(2 << 30),
            "MemoryError",
            marks=pytest.mark.skipif(not attempt._MAPPED_PAGES.exists(), reason="needs Linux"),
        ),
        (lambda path: refuse("it is bad"), "names no place"),
        (lambda path: refuse(f"{path}: {'x' * 999}"), "too long"),
        (lambda path: refuse(f"{path}: \x1b[2J"), "not printable"),
    ],
)
def test_a_fault_is_found_and_the_printed_command_repeats_it(read, fault, monkeypatch, run_main):
    monkeypatch.setattr(attempt, "MOST_SECONDS", 0.2)
    monkeypatch.setitem(READERS, "faulty", Reader(read, lambda _: [b"some text"]))
    status, out, _ = run_main("--reader=faulty", "--first=7", "--inputs=2", app=fuzz.app)
    failure, repeat, *_ = out.splitlines()
    assert (status, fault in failure) == (1, True)
    status, out, _ = run_main(*repeat.split()[4:], app=fuzz.app)
    assert (status, out.splitlines()[0]) == (1, failure)
