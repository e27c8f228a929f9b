"""Traces and counters of the ring in examples/planted_faults.py: 17 WQEs on each of 4 ranks."""

import json
import re
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from msgengine import Cluster, exec_job
from msgengine.sw.debug.debugger import Debugger


@pytest.fixture(scope="module")
def watched(planted, tmp_path_factory):
    debugger = Debugger(trace=tmp_path_factory.mktemp("trace") / "ring.json", counters=True)
    result = exec_job(planted / "none", "verilator", debugger=debugger)
    result.check()
    return result, json.loads(debugger.trace.read_text())["traceEvents"], debugger.counters


def test_watching_changes_no_cycle(planted, watched):
    assert exec_job(planted / "none", "verilator").cycles == watched[0].cycles


def test_each_wqe_has_a_slice_on_its_engine_and_on_its_unit(watched):
    _, events, _ = watched
    names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    slices = defaultdict(list)
    for each in (event for event in events if event["ph"] == "X" and event["pid"] == 3):
        slices[names[each["tid"]].partition(" +")[0]].append(each["name"])
    opcodes = [*["RECV", "SEND", "REDUCE"] * 3, *["RECV", "SEND"] * 3, "WRITE", "WAIT"]
    wqes = {f"{opcode} {index}" for index, opcode in enumerate(opcodes)}
    assert sorted(slices["engine 0"]) == sorted(wqes)
    assert slices["NMC 0"] == ["REDUCE 2", "REDUCE 5", "REDUCE 8"]
    assert sorted(slices["NIC 0"]) == sorted(wqes - {*slices["NMC 0"], "WAIT 16"})


def test_slices_of_a_row_do_not_overlap(watched):
    rows = defaultdict(list)
    for each in (event for event in watched[1] if event["ph"] == "X"):
        rows[each["tid"]].append((round(each["ts"] * 1000), round(each["dur"] * 1000)))
    assert all(a + length <= b for row in rows.values() for (a, length), (b, _) in pairwise(row))


def test_an_arrow_leads_from_each_send_to_the_next_ranks_recv(watched):
    _, events, _ = watched
    starting = {(e["tid"], e["ts"]): e for e in events if e["ph"] == "X"}
    arrows = defaultdict(dict)
    for end in (event for event in events if event["ph"] in "sf"):
        arrows[end["id"]][end["ph"]] = starting[end["tid"], end["ts"]]
    found = {
        (each["s"]["args"]["rank"], each["s"]["name"], each["f"]["args"]["rank"], each["f"]["name"])
        for each in arrows.values()
        if each["s"]["ts"] < each["f"]["ts"]
    }
    assert found == {
        (rank, f"SEND {index + 1}", (rank + 1) % 4, f"RECV {index}")
        for rank in range(4)
        for index in (0, 3, 6, 9, 11, 13)
    }


def test_counters_and_their_shares(watched):
    result, _, counters = watched
    assert [rank["engine.wqes"] for rank in counters.ranks] == [17] * 4
    shares = counters.as_json()["share_of_limit"]
    bytes_a_cycle = 2 * 100 * 4096 / (4096 + 82) / 1.9
    sent = (6 * 1024 + 8) / result.cycles / bytes_a_cycle
    assert shares["doorbell.sent_bytes"] == pytest.approx(sent, rel=0.05)
    stalls = sum(share for name, share in shares.items() if "stall_cycles" in name)
    assert 0.95 < stalls <= 1
    assert "of the NICs' 196.1 GB/s" in str(counters)


def test_several_collectives_in_reused_memory_keep_their_own_wqes(tmp_path):
    debugger = Debugger(trace=tmp_path / "two.json")
    with Cluster(2, "verilator") as cluster, debugger.watch(cluster.driver):
        for dtype in (np.float32, np.int32):
            cluster.all_reduce([np.ones(64, dtype)] * 2, algorithm="ring")
    events = json.loads(debugger.trace.read_text())["traceEvents"]
    reduces = [e for e in events if e.get("cat") == "nmc" and e["name"].startswith("REDUCE")]
    assert [each["args"]["fields"]["dtype"] for each in reduces] == ["FLOAT32", "INT32"] * 2


def test_the_manual(planted, tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[3] / "docs/debugging.md").read_text()
    assert exec_job(planted / "missing_recv", "verilator").mismatches[0].message in page
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert "last written by rank 0" in capsys.readouterr().out
    assert {path.suffix for path in tmp_path.iterdir()} == {".fst", ".gtkw", ".filters", ".json"}
