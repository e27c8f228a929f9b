"""`msgengine run`: its options, files and reports, on the reference."""

import io
import json

import ml_dtypes
import numpy as np
import pytest

from msgengine.sw.elements import NUMPY_TYPES
from msgengine.sw.schedule import COLLECTIVES
from msgengine.sw.wqe.legality import extent
from msgengine.tb.reference import units
from msgengine.tb.reference.arithmetic import Outcome

GRID = np.arange(30, dtype=np.float32).reshape(2, 3, 5)
BFLOAT = GRID.astype(ml_dtypes.bfloat16)
E5M2, E4M3 = GRID.astype(ml_dtypes.float8_e5m2), GRID.astype(ml_dtypes.float8_e4m3fn)


@pytest.fixture
def run(run_main):
    return lambda line: run_main("run", "--sim", "reference", *line.split())


def saved(array, save=np.save):
    file = io.BytesIO()
    save(file, array)
    return file.getvalue()


def test_json(run):
    status, out, err = run("AllReduce --ranks 3 --size 1.5k --dtype Half --in-place --json")
    report = json.loads(out)
    assert (status, err) == (0, "")
    assert report.pop("wall_s") > 0
    assert report.pop("topology")["engines"] == 16
    assert report.pop("limit_gb_per_s") == pytest.approx(1000 * 4096 / 4178)
    assert report.pop("candidates")[0]["algorithm"] == "one_shot"
    assert report == {
        "version": 1,
        "collective": "all_reduce",
        "algorithm": "one_shot",
        "doorbell": "express",
        "sequencer": "hardware",
        "group": [0, 1, 2],
        "root": None,
        "overflow": [],
        "invalid": [],
        "faults": [],
        "sim": "reference",
        "ranks": 3,
        "dtype": "float16",
        "op": "sum",
        "in_place": True,
        "seed": 0,
        "count": 768,
        "bytes": 1536,
        "wrong": 0,
        "cross_rack_bytes": 0,
        "host_accesses_during_run": 0,
        **dict.fromkeys(["cycles", "time_us", "algbw_gb_per_s", "busbw_gb_per_s"]),
    }


def test_the_report_names_what_ran_and_claims_no_time(run):
    status, out, _ = run("all-reduce --engines 2")
    assert status == 0
    for text in ("4 ranks", "64 KiB", "correct", "reference", "2 engines and 12 NICs", "untimed"):
        assert text in out
    assert "cycles" not in out


@pytest.mark.parametrize("collective", COLLECTIVES)
def test_every_collective_checks_itself(run, collective):
    options = "--group 4,0,2 --root 1 --size 1000 --dtype e5m2 --op avg --in-place"
    status, out, _ = run(f"{collective} {options} --json")
    report = json.loads(out)
    assert (status, report["wrong"], report["ranks"], report["topology"]["ranks"]) == (0, 0, 3, 5)
    blocks = 1 if collective in ("all_reduce", "broadcast", "reduce", "send_recv") else 3
    if collective != "all_to_all_v":
        assert report["bytes"] == (0 if collective == "barrier" else 1000 // blocks * blocks)


@pytest.mark.parametrize("dtype", [dtype.name for dtype in NUMPY_TYPES.values()])
def test_the_check_knows_every_operator(run, dtype):
    for op in ("sum", "min", "max", "prod", *(("and", "or", "xor") if "int" in dtype else ["avg"])):
        assert run(f"reduce --dtype {dtype} --op {op} --size 1K --algorithm tree")[0] == 0


def test_ragged_files(run):
    np.save("a.npy", np.int8([1, 2, 3]))
    np.save("b.npy", np.int8([4]))
    assert run("all_to_all_v --input a.npy b.npy --counts 1,2/1,0 --output .")[0] == 0
    assert [np.load(f"rank{rank}.npy").tolist() for rank in (0, 1)] == [[1, 4], [2, 3]]


def test_explain(run):
    _, out, _ = run("all_reduce --size 1K --op avg --explain")
    assert "* one_shot" in out and "rounds too often for an average" in out


def test_a_wrong_result_is_located(run, monkeypatch):
    monkeypatch.setattr(units, "compute", lambda memory, wqe: Outcome(bytes(extent(wqe))))
    np.save("a.npy", np.array([0, 0, 1.5], np.float32))
    status, out, err = run("all_reduce --input a.npy a.npy --json")
    assert (status, json.loads(out)["wrong"]) == (1, 2)
    wrong, writer, *_ = err.splitlines()
    assert wrong == "error: rank 0, element 2 is 0.0 (0x0), but numpy gives 3.0 (0x40400000)"
    assert "last written by rank 0 engine " in writer


@pytest.mark.parametrize(
    ("stored", "options", "meant"),
    [
        (GRID, "--dtype FP32", GRID),
        (GRID.astype(">f4"), "", GRID),
        (np.asfortranarray(GRID), "", GRID),
        (np.asfortranarray(GRID.astype(">i4")), "", GRID.astype(np.int32)),
        (GRID[:0], "", GRID[:0]),
        (np.float16(3), "", np.float16(3)),
        (BFLOAT, "--dtype bf16", BFLOAT),
        (E5M2, "--dtype e5m2", E5M2),
        (E4M3, "--dtype e4m3", E4M3),
        (E4M3.view(np.uint8), "--dtype e4m3", E4M3),
        (E4M3.view(np.uint8), "", E4M3.view(np.uint8)),
        (BFLOAT.view(np.uint16), "--dtype bfloat16", BFLOAT),
        (BFLOAT.view(np.int16), "--dtype bfloat16", BFLOAT),
        (np.asfortranarray(BFLOAT.view(np.uint16).astype(">u2")), "--dtype bf16", BFLOAT),
    ],
)
def test_files_as_people_save_them(run, tmp_path, stored, options, meant):
    np.save("a.npy", stored)
    np.save("b.npy", meant)
    assert run(f"all_reduce --input=a.npy b.npy --output new/out {options}")[0] == 0
    files = sorted((tmp_path / "new/out").iterdir())
    assert [file.name for file in files] == ["rank0.npy", "rank1.npy"]
    for file in files:
        np.testing.assert_array_equal(np.load(file).view(meant.dtype), meant + meant, strict=True)


def test_the_output_may_replace_the_input(run):
    np.save("rank0.npy", GRID)
    assert run("all_reduce --input rank0.npy rank0.npy --output .")[0] == 0
    np.testing.assert_array_equal(np.load("rank0.npy"), 2 * GRID)


def test_a_larger_runs_outputs_neither_pass_for_results_nor_are_lost(run, tmp_path):
    (tmp_path / "ranking.npy").write_bytes(b"mine")
    for ranks in (2, 4, 4):
        status, _, err = run(f"all_reduce --size 16 --ranks {ranks} --output .")
        assert (status, err) == (0, "")
    last = (tmp_path / "rank3.npy").read_bytes()
    for fewer, named in (
        ("--ranks 3", "rank3.npy is"),
        ("--group 3,2", "rank2.npy and 1 more are"),
    ):
        status, _, err = run(f"all_reduce --size 32 {fewer} --output .")
        assert (status, err) == (0, f"warning: {named} not from this run\n")
    assert (tmp_path / "rank3.npy").read_bytes() == last


BAD_FILES = {
    "it is empty": b"",
    "not a .npy file": b"1.0, 2.0\r\n",
    "zip archive": saved(GRID, np.savez),
    "header is damaged or truncated": saved(GRID)[:40],
    "header is damaged": saved(GRID).replace(b"(2, 3, 5), ", b"(-2, -3, 5)"),
    "truncated: shape (2, 3, 5) needs 120 bytes, and there are 119": saved(GRID)[:-1],
    "needs 39999999999996 bytes": saved(GRID).replace(b"(2, 3, 5), }      ", b"(9999999999999,)} "),
    "something follows": 2 * saved(GRID),
    "pickled": saved(np.array([{}])),
    "no complex128": saved(GRID.astype(complex)),
    "add --dtype bfloat16": saved(BFLOAT),
    "or --dtype float8_e5m2": saved(E5M2),
    "has float32 of shape (30,)": saved(GRID.ravel()),
    "has int32": saved(GRID.astype(np.int32)),
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file_is_named(run, tmp_path, message):
    np.save("good.npy", GRID)
    (tmp_path / "bad.npy").write_bytes(BAD_FILES[message])
    status, out, err = run("all_reduce --input good.npy bad.npy --output out")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert "bad.npy" in err and message in err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("reduce --root 4", "root must be from 0 to 3"),
        ("reduce --group 1,x", "--group takes whole numbers"),
        ("reduce --group 1,4 --ranks 4", "must be from 0 to 3"),
        ("reduce --group 1,2 --input a.npy", "--group has 2"),
        ("all_to_all --counts 1,2/3,4", "--counts is for all_to_all_v"),
        ("all_to_all_v --counts 1,2/3", "2 rows of 2"),
        ("all_to_all_v --input a.npy", "needs --counts"),
        ("all_to_all_v --input a.npy --counts 29", "rank 0 has 30 elements"),
        ("barrier --input a.npy", "takes no --input"),
        ("all_reduce --algorithm missing.py", "missing.py: No such file"),
        ("shuffle", "unknown collective 'shuffle'"),
        ("all_reduce --op median", "unknown operator"),
        ("all_reduce --algorithm star", "choose from auto, direct"),
        ("all_reduce --dtype fp8", "unknown element type"),
        ("all_reduce --sim vcs", "choose from icarus, native, reference"),
        ("all_reduce --ranks 0", "ranks must be"),
        ("all_reduce --size 7", "no multiple"),
        ("all_reduce --size=-4", "not a size"),
        ("all_reduce --size 0.3K", "not a size"),
        ("all_reduce --size 900G", "too many"),
        ("all_reduce --input a.npy --size 1K", "not both"),
        ("all_reduce --input a.npy a.npy --ranks 3", "--ranks is 3"),
        ("all_reduce --input a.npy --dtype bf16", "a.npy: it holds float32"),
        ("all_reduce --input missing.npy", "missing.npy: No such file"),
        ("all_reduce --input .", "not a file"),
        ("all_reduce --output a.npy/out", "not a folder"),
    ],
)
def test_bad_usage(run, line, message):
    np.save("a.npy", GRID)
    status, out, err = run(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_a_failed_write_leaves_the_old_files(run, tmp_path, monkeypatch):
    def fill_the_disk(path, array):
        path.write_bytes(b"half")
        if path.name == "rank1.npy":
            raise OSError(28, "No space left on device")

    (tmp_path / "rank0.npy").write_bytes(b"old")
    monkeypatch.setattr(np, "save", fill_the_disk)
    status, _, err = run("all_reduce --size 16 --output .")
    assert (status, err) == (2, "error: cannot write to .: No space left on device\n")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [
        ("rank0.npy", b"old")
    ]
