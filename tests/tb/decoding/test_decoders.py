"""The RTL decoder, as `wqe check` drives it, against the reference and the golden vectors."""

import sys
from collections import Counter
from random import Random

import pytest

from msgengine import ToolError, UsageError, wqe
from msgengine.hw.abi.rules import RULES
from msgengine.hw.abi.status import Status
from msgengine.tb.decoding import decoders
from msgengine.tb.decoding.decoders import decoder_named
from msgengine.tb.reference.random_wqes import near_legal_wqe

SEED = 1
VECTORS = [
    (int.from_bytes(vector.raw, "little"), index)
    for group in wqe.vectors()
    for index, vector in enumerate(group)
]


def flips(vectors):
    return [(word ^ 1 << bit, index) for word, index in vectors for bit in range(512)]


def compare(wqes):
    """Each verdict's count, once the RTL and the reference agree on all verdicts and fields."""
    rtl, reference = (decoder_named(sim).read(wqes) for sim in ("verilator", "reference"))
    for (word, index), found, wanted in zip(wqes, rtl, reference, strict=True):
        assert found == wanted, f"seed {SEED}: {word:#0130x} at index {index}"
    return Counter(reading.status for reading in rtl)


def test_100_000_wqes():
    rng = Random(SEED)
    wqes = VECTORS + flips(rng.sample(VECTORS, 140))
    wqes += [near_legal_wqe(rng) for _ in range(24_000)]
    wqes += [(rng.getrandbits(512), rng.getrandbits(24)) for _ in range(100_000 - len(wqes))]
    verdicts = compare(wqes)
    assert verdicts.total() == 100_000
    assert set(verdicts) == {Status.OK, *(rule.status for rule in RULES)}


@pytest.mark.signoff
def test_every_flip_of_every_vector():
    assert set(compare(flips(VECTORS))) == {Status.OK, *(rule.status for rule in RULES)}


@pytest.mark.parametrize("sim", ["verilator", "icarus", "reference"])
def test_vectors_get_their_stated_verdicts(sim):
    stated = [vector.status for group in wqe.vectors() for vector in group]
    assert [reading.status for reading in decoder_named(sim).read(VECTORS)] == stated


def test_native_is_refused_with_the_reason():
    with pytest.raises(UsageError, match="cannot run the decoder alone; choose from verilator"):
        decoder_named("native")


def test_a_cold_check_builds_only_the_decoder(monkeypatch, tmp_path):
    monkeypatch.setenv("MSGENGINE_BUILD_DIR", str(tmp_path))
    assert wqe.check([{"opcode": "NOP"}], sim="icarus").sim == "icarus"
    assert {path.name for path in tmp_path.glob("*/*")} == {"msgengine_decoder_probe"}


@pytest.mark.parametrize(
    ("program", "message"),
    [("raise SystemExit(9)", "ended with status 9"), ("pass", "gave no verdicts")],
)
def test_a_failed_simulator_gives_no_verdict(monkeypatch, tmp_path, program, message):
    def launch(built, module, folder, **_):
        (folder / built.LOG).write_text("the cause")
        return decoders.subprocess.Popen([sys.executable, "-c", program])

    monkeypatch.setattr(decoders, "launch", launch)
    monkeypatch.setattr(decoders.tempfile, "tempdir", str(tmp_path))
    with pytest.raises(ToolError, match=f"verilator {message}\nIts log is {tmp_path}"):
        wqe.check([{"opcode": "NOP"}])
    assert [log.read_text() for log in tmp_path.glob("*/*")] == ["the cause"]
