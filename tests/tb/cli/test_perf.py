"""`msgengine perf`, on the RTL."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from msgengine.sw.driver import Buffer

SCRIPT = Path(sys.executable).with_name("msgengine")
HALF = r" +(\d+\.?\d*) +(\d+\.?\d*) +(\d+\.?\d*) +(\d+|N/A)"
ROW = re.compile(rf" +(\d+) +(\d+) +(\w+) +(\w+) +(-?\d+){HALF}{HALF}")


@pytest.fixture
def command(run_main):
    return lambda line: run_main(*line.split(), "--engines", "2")


def rows(text):
    """Every line that is no comment must be a whole row."""
    return [ROW.fullmatch(line).groups() for line in text.splitlines() if line[0] != "#"]


def test_table_json_and_plot(command):
    status, out, _ = command(
        "perf allreduce -g 3 -b 1K -e 100K -f 8 -d half -J a.json --plot a.svg"
    )
    assert status == 0
    assert "# nThread 1 nGpus 3 minBytes 1024 maxBytes 102400 step: 8(factor) warmup" in out
    assert len(re.findall(r"^#  Rank +\d Group +0 Pid +\d+ on +\w+ device", out, re.M)) == 3
    names = "# size count type redop root" + " time algbw busbw #wrong" * 2
    assert names.split() in [line.split() for line in out.splitlines()]
    assert [row[:5] for row in rows(out)] == [
        (str(size), str(size // 2), "half", "sum", "-1") for size in (1024, 8192, 65536)
    ]

    written, busbws = json.loads(Path("a.json").read_text()), []
    for row, entry in zip(rows(out), written["results"], strict=True):
        for cells, half in (row[5:9], entry["out_of_place"]), (row[9:], entry["in_place"]):
            algbw = entry["size"] / half["time"] / 1000
            busbws.append(algbw * 2 * (3 - 1) / 3)
            figures = [half["time"], algbw, busbws[-1], 0]
            assert [half[key] for key in ("time", "alg_bw", "bus_bw", "nwrong")] == pytest.approx(
                figures
            )
            assert list(map(float, cells)) == pytest.approx(figures, abs=0.0051)
    assert "# Out of bounds values : 0 OK\n" in out
    average = float(re.search(r"^# Avg bus bandwidth    : (\S+)", out, re.M)[1])
    assert average == pytest.approx(sum(busbws) / 6, rel=1e-5)
    assert written["limit_gb_per_s"] == pytest.approx(10 * 100 * 4096 / (4096 + 82))
    assert "the NICs' 980 GB/s" in Path("a.svg").read_text()


@pytest.mark.parametrize(
    ("collective", "start", "bus_factor"),
    [
        ("all_gather", "996 83 float none -1", 2 / 3),
        ("reduce_scatter", "996 83 float sum -1", 2 / 3),
        ("all_to_all", "996 83 float none -1", 2 / 3),
        ("scatter", "996 83 float none 2", 2 / 3),
        ("reduce", "1000 250 float sum 2", 1),
        ("send_recv", "1000 250 float none -1", 1),
    ],
)
def test_sizes_and_counts_are_those_of_nccl_tests(command, collective, start, bus_factor):
    (row,) = rows(command(f"perf {collective} -g 3 -b 1002 -r 2 -J a.json")[1])
    assert list(row[:5]) == start.split()
    half = json.loads(Path("a.json").read_text())["results"][0]["out_of_place"]
    assert half["bus_bw"] == pytest.approx(half["alg_bw"] * bus_factor)


def test_one_iteration_takes_as_long_as_run(command):
    cycles = {}
    for mode in ("express", "classic"):
        options = f"all_reduce --ranks 2 --size 4K --doorbell {mode} --json"
        single, swept = (json.loads(command(f"{verb} {options}")[1]) for verb in ("run", "perf"))
        assert (single["wrong"], single["doorbell"], swept["doorbell"]) == (0, mode, mode)
        cycles[mode] = single["cycles"]
        assert swept["results"][0]["out_of_place"]["cycles"] == cycles[mode]
    assert cycles["classic"] >= cycles["express"] + 800 * 1.9


def test_iterations_are_averaged_and_checks_can_be_left_out(command):
    (once,) = rows(command("perf all_reduce -g 2 -b 4K")[1])
    status, out, _ = command("perf all_reduce -g 2 -b 4K -n 3 -w 2 -c 0")
    (thrice,) = rows(out)
    assert (status, thrice[8], thrice[12]) == (0, "N/A", "N/A")
    assert 0.7 * float(once[5]) < float(thrice[5]) <= float(once[5])
    counted = json.loads(command("perf barrier -g 2 -n 3 -w 2 -c 4 --counters --json")[1])
    assert counted["counters"]["ranks"][0]["dispatcher.packets"] == 2 * (3 + 2 + 4)


def test_a_wrong_result_fails(command, monkeypatch):
    read = Buffer.read
    monkeypatch.setattr(Buffer, "read", lambda *arguments: read(*arguments)[::-1])
    status, out, err = command("perf all_reduce -g 2 -b 64")
    assert (status, rows(out)[0][8]) == (1, "32")
    assert "# Out of bounds values : 64 FAILED" in out
    assert "error: at 64 bytes of float, rank 0, element 0" in err


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("-b 2K -e 1K", "-b is 2 KiB, which is above -e, 1 KiB"),
        ("-e lots", "-e: 'lots' is not a size"),
        ("-i 1K -f 2", "not both"),
        ("-b 0 -e 1K -f 2", "would never grow"),
        ("-i 0", "would never grow"),
        ("-b 1 -e 1G -i 1", "over 10,000 rows"),
        ("-n 0", "-n must be"),
        ("-r 4", "a rank from 0 to 3, or all"),
        ("-d int8 -o avg", "avg takes no int8"),
        ("--size 1K -e 2K", "not both"),
        ("--doorbell quick", "unknown doorbell 'quick'"),
        ("--sim reference", "reference is untimed"),
        ("--sim icarus -b 1K -e 1G -f 2", "would take icarus too long"),
        ("-J .", "it is a folder"),
        ("--plot a.gif", "must end in"),
    ],
)
def test_mistakes_are_refused_before_any_row(command, options, complaint):
    status, out, err = command(f"perf all_reduce {options}")
    assert (status, out) == (2, "")
    assert complaint in err
    assert not list(Path().iterdir())


def test_ctrl_c_keeps_the_rows_so_far(tmp_path):
    """With standard error on a terminal, which gets the progress bar, and the table in a pipe."""
    screen, terminal = pty.openpty()
    arguments = "perf all_reduce -g 2 -b 1K -e 64M -f 65536 -n 20 -J a.json"
    line = [SCRIPT, *arguments.split()]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        line, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, stderr=terminal, text=True
    ) as process:
        os.close(terminal)
        shown = b""
        while b"64 MiB of float32" not in shown:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        with suppress(OSError):  # how a terminal ends
            while more := os.read(screen, 4096):
                shown += more
        out = process.stdout.read()
    os.close(screen)
    assert process.returncode == 130
    assert b"Traceback" not in shown and b"error" not in shown
    assert [row[0] for row in rows(out)] == ["1024"]
    assert out.endswith("# Stopped after 1 row(s): interrupted\n")
    written = json.loads((tmp_path / "a.json").read_text())
    assert (len(written["results"]), written["errors"]) == (1, ["interrupted"])
