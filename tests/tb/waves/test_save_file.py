"""Dumps and save files of each simulator, read back by us and by GTKWave itself."""

import io
import json
import re
import shutil
import subprocess
from contextlib import redirect_stderr
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from msgengine import Subgraph, UsageError, exec_job
from msgengine.hw.abi.wqe import Opcode
from msgengine.sw.debug.debugger import Debugger
from msgengine.sw.job.reader import load_job
from msgengine.sw.waves import Waves
from msgengine.tb.runner import discovery
from msgengine.tb.runner.session import Job, run_jobs
from msgengine.tb.runner.tracing import Tracing
from msgengine.tb.waves.reader import DumpReader

needs_gtkwave = pytest.mark.skipif(
    not (shutil.which("gtkwave") and shutil.which("xvfb-run")),
    reason="needs gtkwave and xvfb-run (Debian: apt install gtkwave xvfb xauth)",
)

LIST_TRACES = """
gtkwave::setMarker %d
for {set n 0} {$n < [gtkwave::getTotalNumTraces]} {incr n} {
    set name [gtkwave::getTraceNameFromIndex $n]
    set value [gtkwave::getTraceValueAtMarkerFromIndex $n]
    puts "TRACE\\t[gtkwave::getTraceFlagsFromIndex $n]\\t$name\\t$value"
}
gtkwave::/File/Quit
"""
TITLE_FLAG = 0x200


def in_gtkwave(save_file, picoseconds=0):
    """The label and value of each signal that GTKWave shows."""
    script = save_file.with_name("list.tcl")
    script.write_text(LIST_TRACES % picoseconds)
    command = ["xvfb-run", "-a", "gtkwave", save_file, "-S", script]
    done = subprocess.run(command, capture_output=True, cwd="/", timeout=300, check=True)
    rows = re.findall(r"^TRACE\t(\d+)\t(.*)\t(.*)", done.stdout.decode(errors="replace"), re.M)
    return [(name, value) for flags, name, value in rows if not int(flags) & TITLE_FLAG]


def listed(save_file):
    return re.findall(r"^\+\{.*?\} (.*)", save_file.read_text(encoding="utf-8"), re.M)


def markers(save_file):
    text = save_file.read_text(encoding="utf-8")
    times = re.search(r"^\*\S+ \S+ (.*)", text, re.M)[1].split()
    names = re.findall(r"^\[markername\] [A-Z](.*)", text, re.M)
    return {name: int(time) / 1000 for name, time in zip(names, times, strict=False)}


@dataclass
class Ring:
    """The ring with the missing RECV, of which ranks 1 and 2 were dumped."""

    folder: Path
    slices: dict
    records: list

    @property
    def save_file(self):
        return self.folder / "ring.gtkw"

    def sequencer(self, rank):
        pattern = rf"(\S*(?:engine{rank}\.engine|rank{rank}\.engine0)\S*sequencer)\."
        return re.search(pattern, "\n".join(listed(self.save_file)))[1]


@pytest.fixture(scope="module", params=["verilator", "icarus"])
def ring(request, planted, tmp_path_factory):
    """Its folder has been moved since, as to another machine."""
    folder = tmp_path_factory.mktemp("waves") / "first place"
    folder.mkdir()
    job = replace(load_job(planted / "missing_recv"), watchdog_log2=10)
    debugger = Debugger(waves=Waves(folder / "ring.fst", ranks=[1, 2]), trace=folder / "ring.json")
    with redirect_stderr(io.StringIO()) as warnings:
        result = exec_job(job, request.param, debugger=debugger)
    assert "warning" not in warnings.getvalue()  # such as of a signal that the dump lacks
    events = json.loads(debugger.trace.read_text())["traceEvents"]
    slices = {(e["args"]["rank"], e["name"]): e["args"] for e in events if e.get("cat") == "wqe"}
    return Ring(folder.rename(folder.with_name("another place")), slices, result.records)


def test_a_wqe_is_in_the_dump_at_the_cycle_that_the_trace_gives(ring):
    dump, sequencer = DumpReader(ring.folder / "ring.fst"), ring.sequencer(2)
    cycles = ring.slices[2, "REDUCE 5"]
    wanted = {
        "strobe.wqe": 1,
        "issue_event.index": 5,
        "issued.wqe.opcode": Opcode.REDUCE,
        "issued.wqe.count": 256,
        "issued.wqe.dst": 0x1000,
        "issued.wqe.wqe_sync": 2,
    }
    at_issue = {name: dump.value(f"{sequencer}.{name}", cycles["issue_cycle"]) for name in wanted}
    assert at_issue == wanted
    assert dump.value(f"{sequencer}.issue_event.index", cycles["issue_cycle"] - 1) != 5
    assert dump.value(f"{sequencer}.completion_event.index", cycles["completion_cycle"]) == 5


def test_only_the_chosen_ranks_are_dumped(ring):
    dump, chosen = DumpReader(ring.folder / "ring.fst"), ring.sequencer(2)
    assert f"{chosen}.strobe.wqe" in dump
    assert f"{chosen.replace('2', '3')}.strobe.wqe" not in dump


def test_groups_follow_a_wqe_and_markers_the_run(ring):
    titles = re.findall(r"^-(?:\w+ \d )?(.*)", ring.save_file.read_text(encoding="utf-8"), re.M)
    way = ["dispatcher", "fetcher", "sequencer", "NMC", "core", "router", "doorbell", "completions"]
    assert list(dict.fromkeys(titles))[1:9] == way
    found, records = markers(ring.save_file), ring.records[1:3]
    assert found["launch"] == pytest.approx(min(each.start_cycle for each in records), abs=2)
    assert found["first error"] % 1024 < 3  # a watchdog's tick
    assert 0 < found["completion"] - max(each.end_cycle for each in records) < 40


@needs_gtkwave
def test_gtkwave_resolves_every_signal_and_shows_names(ring):
    shown = in_gtkwave(ring.save_file, 1000 * ring.slices[1, "REDUCE 5"]["issue_cycle"] + 500)
    assert len(shown) == len(listed(ring.save_file)) > 300
    # Tcl prints the labels' dots as question marks, or in UTF-8.
    values = {re.sub("[^ -~]+|[?]", ".", name).strip(): value for name, value in shown if value}
    names = ("issued.wqe.opcode", "context0.state", "context0.stall", "context0.status")
    assert [values[name] for name in names] == ["REDUCE", "RUNNING", "NONE", "OK"]


@pytest.mark.parametrize("sim", ["verilator", pytest.param("icarus", marks=pytest.mark.signoff)])
def test_a_window_of_cycles(sim, tmp_path, capsys):
    graph = Subgraph()
    graph.nop()
    job = {"ranks": [{"subgraphs": [graph]}]}
    exec_job(job, sim, debugger=Debugger(waves=Waves.parse(tmp_path / "a.fst", cycles="40:60")))
    now = DumpReader(tmp_path / "a.fst").changes("msgengine_system.dispatcher0.dispatcher.now")
    assert 40 == now[0][0] < now[-1][0] <= 61
    assert (
        38_000 < int(re.search(r"timestart. (\d+)", (tmp_path / "a.gtkw").read_text())[1]) <= 40_000
    )
    exec_job(job, sim, debugger=Debugger(waves=Waves.parse(tmp_path / "b.fst", cycles="9000:")))
    assert "the run ended before cycle 9000" in capsys.readouterr().err
    assert not list(tmp_path.glob("b.*"))


def test_a_rank_that_is_not_there_is_refused(planted, tmp_path):
    with pytest.raises(UsageError, match="each rank to dump must be from 0 to 3, not 4"):
        exec_job(planted / "none", debugger=Debugger(waves=Waves(tmp_path / "a.fst", ranks=[4])))


@pytest.mark.parametrize(
    ("sim", "name", "title"),
    [
        ("icarus", "engine.latencies", "sequencer"),
        ("icarus", "dispatcher.fills_the_ring", "dispatcher"),
        ("icarus", "doorbell.fills_small", "doorbell"),
        ("icarus", "nmc.blocks_no_port", "memory"),
        ("icarus", "decoder.rejects_types_left_out", "verdict"),
    ],
)
def test_each_block_has_its_own_view_whose_signals_all_exist(sim, name, title, tmp_path, capsys):
    results = []
    job = Job(discovery.select(name, long=False).cases[0], sim, 1)
    run_jobs([job], 1, tmp_path / "logs", results.append, Tracing.into(tmp_path / "waves"))
    save_file = results[0].waves
    assert "warning" not in capsys.readouterr().err
    assert f"\n-{title}\n" in save_file.read_text(encoding="utf-8")
    assert markers(save_file)["launch"] < markers(save_file)["completion"]
    if shutil.which("gtkwave") and shutil.which("xvfb-run"):
        assert len(in_gtkwave(save_file)) == len(listed(save_file))
