"""job.json as people write it, and what is refused."""

import json
from pathlib import Path

import numpy as np
import pytest

from msgengine import Subgraph, UsageError, exec_job
from msgengine.sw.job.reader import load_job
from msgengine.sw.job.writer import write_job

CLEAN = """{
  "version": 1,
  "ranks": [{
    "subgraphs": ["wqes.bin"],
    "memory": [{"addr": 0, "file": "data/in.bin"}],
    "expected": [{"addr": 4096, "file": "data/in.bin"}]
  }]
}"""
REGION = {"key": 1, "addr": 0, "size": 8}
PAIR = {"ranks": [0, 0], "numbers": [1, 2]}


@pytest.fixture
def folder(tmp_path):
    graph, folder = Subgraph(), tmp_path / "a job"
    graph.copy(0x1000, 0, 4)
    (folder / "data").mkdir(parents=True)
    (folder / "wqes.bin").write_bytes(bytes(graph))
    (folder / "data/in.bin").write_bytes(b"abcd")
    (tmp_path / "secret.bin").write_bytes(b"1234")
    return folder


def refusal(folder, content):
    (folder / "job.json").write_bytes(content.encode() if isinstance(content, str) else content)
    with pytest.raises(UsageError) as caught:
        load_job(folder)
    assert str(caught.value).startswith(f"{folder / 'job.json'}: ")
    return str(caught.value)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("addr", "ADDR").replace("version", "Version").encode(),
        CLEAN.replace("1,", '1, // a "job"\n /* of\n one rank */').encode(),
        CLEAN.replace("1,", "1, # as in a listing").encode(),
        CLEAN.replace("}]", "}, /* last */ ]").encode(),
        CLEAN.replace("data/", "data//").encode(),
        CLEAN.replace("data/", "data\\\\").encode(),
        *(CLEAN.replace("4096", n).encode() for n in ('"0X1000"', '"4K"', '"4096"', "4096.0")),
        CLEAN.replace('["wqes.bin"]', '"wqes.bin", "regions": null').encode(),
        CLEAN.replace('[{"addr": 0, "file": "data/in.bin"}]', '"data/in.bin"').encode(),
        CLEAN.replace('"file": "data/in.bin"', '"data": "61 62 6364"').encode(),
    ],
)
def test_spellings(folder, content):
    (folder / "job.json").write_bytes(content)
    result = exec_job(folder, "reference")
    assert (result.ok, result.compared_bytes, result.read(0, 0x1000, 4)) == (True, 4, b"abcd")


def test_an_image_that_cannot_be_read_when_it_is_needed(folder):
    (folder / "job.json").write_text(CLEAN)
    job = load_job(folder)
    (folder / "data/in.bin").unlink()
    with pytest.raises(UsageError, match=r"in\.bin: No such file"):
        exec_job(job, "reference")


def test_a_folder_needs_no_manifest(folder):
    (folder / "wqes.bin").unlink()
    with pytest.raises(UsageError, match="not a job"):
        load_job(folder)
    (folder / "wqes.txt").write_text("COPY dst=4 src=0 length=4\n")
    np.save(folder / "memory.npy", np.array([1.5], ">f4"))
    np.save(folder / "expected.npy", np.array([1.5, 2.5], np.float32))
    (mismatch,) = exec_job(folder, "reference").mismatches
    assert "address 0x4: expected 2.5 (0x40200000), got 1.5 (0x3fc00000)" in mismatch.message


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "it is empty"),
        (CLEAN[:40], "line 4: bad JSON at column 5"),
        ("[" * 100_000, "nests too deeply"),
        ("/* " * 100_000, "line 1: this /* comment never ends"),
        ("/* a\n b */ /* c */ x", "line 2: bad JSON at column 15"),
        ("{}\n// one more\n{}", "line 3: a second JSON value"),
        (b'{"\xe9": 1}', "byte 2 is not utf-8"),
        ("[]", "expected an object, not a list"),
        ('{"ranks": [{}]}', "'version' is missing"),
        ('{"new": 0, "version": 2}', "reads version 1, not 2"),
        ('{"version": 1, "version": 1}', "has 'version' twice"),
        ('{"version": 1, "ranks": []}', "ranks: the number of entries must be from 1 to 256"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_bad_documents(folder, content, cause):
    assert cause in refusal(folder, content)


@pytest.mark.parametrize(
    ("top", "rank", "cause"),
    [
        ({"engine": 1}, {}, "unknown key 'engine'; did you mean engines?"),
        ({}, {"expect": []}, "ranks[0]: unknown key 'expect'; did you mean expected?"),
        ({"engines": True}, {}, "engines: expected a whole number"),
        ({"engines": 17}, {}, "engines: it must be from 1 to 16"),
        ({"qps": [PAIR, PAIR]}, {}, "qps[1]: QP 1 of rank 0 is already an end of qps[0]"),
        ({"qps": [PAIR | {"ranks": [0, 1]}]}, {}, "qps[0].ranks[1]: it must be from 0 to 0"),
        ({}, {"regions": [REGION, REGION]}, "already has a region with key 1"),
        ({}, {"regions": [REGION | {"addr": "0100"}]}, "regions[0].addr: expected a whole"),
        ({}, {"regions": [REGION | {"size": 10**30}]}, "not wholly in HBM"),
        ({}, {"memory": ["data/in.bin", "wqes.bin"]}, "overlaps ranks[0].memory[0]"),
        ({}, {"memory": ["../secret.bin"]}, "leads out of the job's folder"),
        ({}, {"memory": ["link.bin"]}, "leads out of the job's folder"),
        ({}, {"memory": ["absent.bin"]}, "'absent.bin' does not exist"),
        ({}, {"memory": ["data"]}, "'data' is not a file"),
        ({}, {"memory": ["job.json"]}, "looks like text"),
        ({}, {"memory": ["a\0b"]}, "cannot be opened"),
        ({}, {"memory": [{"data": "0x1"}]}, "pairs of hexadecimal digits"),
        ({}, {"subgraphs": ["data/in.bin"]}, "subgraphs[0]: "),
        ({}, {"completion": {"status": "fine"}}, "unknown status 'fine'"),
        (
            {"collective": {"name": "all_reduce"}},
            {"input": {"addr": 0, "size": 8}},
            "'output' of 8",
        ),
    ],
)
def test_bad_members(folder, top, rank, cause):
    (folder / "link.bin").symlink_to("../secret.bin")
    assert cause in refusal(folder, json.dumps({"version": 1, "ranks": [rank], **top}))


def test_a_written_job_reads_back(tmp_path):
    rank = {
        "subgraphs": [bytes(64), None],
        "regions": [REGION | {"remote_write": False}],
        "expected": [{"addr": "0x10", "data": np.ones(2, np.float16)}],
        "completion": {"status": "blank_wqe", "overflow": False},
    }
    write_job(load_job({"ranks": [rank], "qps": [PAIR], "watchdog_log2": 0}), tmp_path / "job")
    write_job(load_job(tmp_path / "job"), tmp_path / "job")
    assert json.loads((tmp_path / "job/job.json").read_text()) == {
        "version": 1,
        "watchdog_log2": 0,
        "qps": [PAIR | {"nic": 0}],
        "ranks": [
            {
                "subgraphs": ["rank0/subgraph0.bin", None],
                "regions": [{"key": 1, "addr": "0x0", "size": 8, "remote_write": False}],
                "expected": [{"addr": "0x10", "file": "rank0/expected0.bin", "dtype": "float16"}],
                "completion": {"status": "BLANK_WQE", "overflow": False},
            }
        ],
    }
    assert (tmp_path / "job/rank0/expected0.bin").read_bytes() == b"\x00\x3c\x00\x3c"


def test_writing_never_destroys(folder, tmp_path, monkeypatch):
    job = load_job({"ranks": [{"memory": b"new"}]})
    with pytest.raises(UsageError, match="name a new folder"):
        write_job(job, folder)
    write_job(load_job({"ranks": [{"memory": b"old"}]}), tmp_path / "job")
    before = sorted(tmp_path.rglob("*"))

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_text", full_disk)
    for name in ("job", "other"):
        with pytest.raises(UsageError, match="No space left"):
            write_job(job, tmp_path / name)
    assert sorted(tmp_path.rglob("*")) == before
    assert (tmp_path / "job/rank0/memory0.bin").read_bytes() == b"old"
