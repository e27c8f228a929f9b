"""`msgengine wqe`: its options, files, output and exit status."""

import io
import json
import shlex
import sys
from pathlib import Path

import pytest

COPY = bytes.fromhex("2101 0000 0000 0000 1000 0000 0000 0000 0001").ljust(64, b"\0")


@pytest.fixture
def wqe(run_main, monkeypatch):
    """Runs a command line in a folder with copy.txt."""
    Path("copy.txt").write_text("COPY length=16 dst=0x100\n")

    def wqe(line, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        return run_main("wqe", *shlex.split(line))

    return wqe


def test_encode_and_decode(wqe):
    assert wqe("encode copy.txt")[:2] == (0, COPY.decode())
    assert wqe("decode - -o back.txt", stdin=COPY)[0] == 0
    assert wqe("encode back.txt -o copy.bin")[0] == 0
    assert Path("copy.bin").read_bytes() == COPY
    assert json.loads(wqe("decode copy.bin --json")[1])["wqes"][0]["dst"] == 0x100


def test_check_runs_the_rtl_by_default(wqe):
    status, out, _ = wqe("check copy.txt --json")
    report = json.loads(out)
    assert report["version"] == 1
    [found] = report["wqes"]
    assert (status, report["sim"], report["ok"]) == (0, "verilator", True)
    assert [found[key] for key in ("index", "ok", "error", "opcode")] == [0, True, None, "COPY"]
    assert (found["fields"]["length"], found["fields"]["dst"]) == (16, 0x100)
    assert wqe("encode -", stdin=out.encode())[1] == COPY.decode()


def test_check_fails_on_a_rejection_or_a_difference(wqe):
    status, out, _ = wqe("check - --sim reference -q", stdin=COPY + bytes(64))
    assert status == 1 and out.startswith("WQE 1 ")
    assert "The reference decoder (no RTL): 1 accepted, 1 rejected." in out
    status, out, _ = wqe("check - --expect copy.txt --sim reference", stdin=b"COPY dst=0x100")
    assert status == 1 and "length (bits 95:64, at byte 8) is 0, expected 16" in out


@pytest.mark.parametrize(("name", "exit_status"), [("legal", 0), ("illegal", 1)])
def test_vectors(wqe, name, exit_status):
    assert wqe("vectors -o golden/v1")[0] == 0
    stem = f"golden/v1/{name}"
    status, out, _ = wqe(f"check {stem}.bin --expect {stem}.json --subgraph --json")
    assert status == exit_status
    stated = json.loads(Path(f"{stem}.json").read_text())["wqes"]
    for found, vector in zip(json.loads(out)["wqes"], stated, strict=True):
        assert not found["differences"]
        assert all(found[key] == vector[key] for key in vector.keys() - {"name"})
    printed = wqe(f"encode {stem}.txt")[1]
    assert printed.encode(errors="surrogateescape") == Path(f"{stem}.bin").read_bytes()


def test_diff(wqe):
    layout = json.loads(wqe("export --format json")[1])
    Path("same.json").write_text(json.dumps(layout), encoding="utf-16")
    layout["enumerations"]["compare"]["EQ"]["value"] = 0
    Path("other.json").write_text(json.dumps(layout))
    assert wqe("diff same.json")[:2] == (0, "No change.\n")
    status, out, _ = wqe("diff same.json other.json")
    assert status == 1 and "BREAKING    enumeration compare, code EQ: value was 1, is 0" in out
    assert json.loads(wqe("diff other.json --json")[1])["ok"] is False


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("check missing.bin", "missing.bin: No such file"),
        ("check .", ".: Is a directory"),
        ("check -", "standard input: it is empty"),
        ("check copy.txt --sim vcs", "choose from verilator, icarus, reference"),
        ("check copy.txt --from yaml", "unknown format 'yaml'"),
        ("encode copy.txt -o copy.txt/copy.bin", "cannot write copy.txt/copy.bin"),
        ("encode copy.txt --from json -o copy.bin", "copy.txt: line 1: bad JSON"),
        ("export --format rust", "choose from c, json, markdown, systemverilog"),
        ("vectors -o copy.txt", "copy.txt: "),
        ("diff copy.txt", "make it with `msgengine wqe export --format json`"),
    ],
)
def test_bad_usage(wqe, line, message):
    status, out, err = wqe(line)
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert message in err
    assert [path.name for path in Path().iterdir()] == ["copy.txt"]
