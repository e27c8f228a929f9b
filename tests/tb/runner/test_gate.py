"""`make sim` as a gate: each kind of failure is planted in a copy of the checkout."""

import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from xml.etree import ElementTree

import pytest

from msgengine.tb.waves.reader import DumpReader

both_simulators = pytest.mark.parametrize("sim", ["verilator", "icarus"])

HEADER = """
import os, signal, subprocess, time
from msgengine.tb.benches.lib import QUEUE
from msgengine.tb.build import Design
from msgengine.tb.testkit import case, host_case

@case(QUEUE, cycles=100)
async def sound(run):
    run.report("draw", run.random.randrange(10**6))
"""


@dataclass
class Entry:
    verdict: str
    message: str
    properties: dict


class Gate:
    def __init__(self, folder):
        self.folder = folder

    def plant(self, source):
        (self.folder / "tb/benches/planted.py").write_text(HEADER + source)

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new))

    def make(self, *arguments):
        """Run make over a stale report that says all is well; return status and entries by name."""
        report = self.folder / "sim_build/results.xml"
        report.parent.mkdir(exist_ok=True)
        report.write_text('<testsuites><testcase name="stale"/></testsuites>')
        kept = ("PATH", "HOME", "XDG_CACHE_HOME", "MSGENGINE_CACHE", "LIBPYTHON_LOC")
        environment = {name: os.environ[name] for name in kept if name in os.environ}
        done = subprocess.run(
            ["make", "--assume-old=venv", f"VENV={sys.prefix}", *arguments],
            cwd=self.folder,
            env=environment | {"PYTHONPATH": str(self.folder / ".pkg")},
            capture_output=True,
            text=True,
            timeout=600,
        )
        self.output = done.stdout + done.stderr
        self.entries = [read_entry(case) for case in ElementTree.parse(report).iter("testcase")]
        return done.returncode, {entry.properties["case"]: entry for entry in self.entries}


def read_entry(case):
    properties = {item.get("name"): item.get("value") for item in case.iter("property")}
    verdict = next((child for child in case if child.tag != "properties"), None)
    if verdict is None:
        return Entry("pass", "", properties)
    return Entry(verdict.tag, verdict.get("message"), properties)


@pytest.fixture
def gate(checkout):
    return Gate(checkout)


@both_simulators
def test_an_rtl_bug_fails_and_the_printed_command_repeats_it(gate, sim):
    # Corrupt one value in sixteen, so that the cycle of the failure depends on the seed.
    gate.edit(
        "hw/lib/queues.py",
        "fifo.w_data.eq(self.i.payload)",
        "fifo.w_data.eq(self.i.payload ^ (self.i.payload[-4:] == 9))",
    )
    gate.plant("""
from msgengine.tb.testkit import Sink, Source

@case(QUEUE, cycles=10_000)
async def order(run):
    source, sink = Source(run, "i", stall=0.5), Sink(run, "o", stall=0.5)
    for _ in range(500):
        source.send(payload=(value := run.random.getrandbits(16)))
        assert (await sink.receive())["payload"] == value
""")
    status, entries = gate.make("sim", f"SIM={sim}", "TEST=planted", "SEED=random")
    failure = entries["planted.order"]
    assert status != 0
    assert (failure.verdict, entries["planted.sound"].verdict) == ("failure", "pass")
    assert failure.properties["simulator"] == sim
    assert failure.message.startswith(f"at cycle {failure.properties['cycle']}: assert ")

    (printed,) = [line for line in gate.output.splitlines() if "repeat: make " in line]
    assert printed.endswith(f"SEED={failure.properties['seed']}")
    status, again = gate.make(*shlex.split(printed)[2:])
    assert status != 0
    assert again == {"planted.order": failure}
    assert "Building" not in gate.output

    # Only the failure was run again with waves, which end where it failed.
    (save_file,) = gate.folder.glob("sim_build/waves/*/*/*.gtkw")
    assert failure.properties["waves"] == str(save_file)
    assert f"waves:  gtkwave {save_file.relative_to(gate.folder)}" in gate.output
    edges = DumpReader(save_file.with_suffix(".fst")).raised("msgengine_queue.clk")
    assert edges[-1] == int(failure.properties["cycle"])


def test_waves_of_one_case_of_all_or_of_none(gate):
    gate.plant("""
@case(QUEUE, cycles=100)
async def unsound(run):
    await run.cycles(50)
    assert False
""")

    def dumped(*arguments):
        shutil.rmtree(gate.folder / "sim_build/waves", ignore_errors=True)
        gate.make(*arguments, "SIM=icarus", "TEST=planted")
        return sorted(gate.folder.glob("sim_build/waves/icarus/*/waves.gtkw"))

    assert dumped("sim", "WAVES=0") == []
    (only,) = dumped("waves")
    assert f"There is no display. To see the waves, run: gtkwave '{only}'" in gate.output
    _, unsound = dumped("sim", "WAVES=1", "WAVES_CYCLES=2:30")
    edges = DumpReader(unsound.with_suffix(".fst")).raised("msgengine_queue.clk")
    assert edges[:29] == list(range(2, 31))
    assert edges[-1] <= 31


@both_simulators
def test_verilog_that_does_not_compile_is_an_error(gate, sim):
    gate.plant("""
@case(Design("bad", lambda: {"bad.v": "module bad(input clk);\\nassign = ;\\nendmodule"}), cycles=9)
async def unbuilt(run): ...
""")
    status, entries = gate.make("sim", f"SIM={sim}", "TEST=planted.unbuilt")
    assert status != 0
    assert entries["planted.unbuilt"].verdict == "error"
    assert "build error" in entries["planted.unbuilt"].message
    assert "bad.v:2" in entries["planted.unbuilt"].message


def test_rtl_that_does_not_elaborate_is_an_error(gate):
    gate.edit("hw/lib/queues.py", "fifo.w_en.eq(", "fifo.w_enable.eq(")
    status, entries = gate.make("sim", "SIM=icarus", "TEST=lib")
    assert status != 0
    assert entries["lib.queue"].message.startswith("build error: AttributeError")
    assert entries["lib.merge"].verdict == "pass"


def test_a_bench_that_does_not_load_is_an_error(gate):
    gate.plant("import no_such_module")
    status, entries = gate.make("sim", "SIM=icarus", "TEST=planted")
    assert status != 0
    assert "no_such_module" in entries["planted"].message


@both_simulators
def test_crashes_and_timeouts_fail_their_own_case_only(gate, sim):
    gate.plant("""
@case(QUEUE, cycles=100)
async def crashes(run):
    os.kill(os.getpid(), signal.SIGKILL)

@case(QUEUE, cycles=100)
async def leaves(run):
    os._exit(0)

@case(QUEUE, cycles=100)
async def waits(run):
    await run.until(lambda: False)

@case(QUEUE, cycles=100, timeout_s=1)
async def spins(run):
    time.sleep(600)

@case(QUEUE, cycles=100)
async def trips_a_monitor(run):
    def step():
        assert run.cycle != 7, "the monitor objects"
    run.each_cycle(step)
    await run.until(lambda: run.cycle == 7)
""")
    status, entries = gate.make("sim", f"SIM={sim}", "TEST=planted")
    assert status != 0
    assert {name.removeprefix("planted."): entry.message for name, entry in entries.items()} == {
        "sound": "",
        "crashes": "crash: the simulator was ended by SIGKILL",
        "leaves": "crash: the simulator left with status 0 and no verdict",
        "waits": "at cycle 100: timeout: the case did not end within its limit of 100 cycles",
        "spins": "timeout: no verdict after 1 s of wall time",
        "trips_a_monitor": "at cycle 7: the monitor objects",
    }


def test_host_cases_are_judged_alike(gate):
    gate.plant("""
@host_case()
def host_passes(run):
    run.report("size", run.size(100, icarus=3))

@host_case()
def host_fails(run):
    assert run.sim == "verilator"

@host_case()
def host_leaves(run):
    raise SystemExit(0)

@host_case(timeout_s=1)
def host_spins(run):
    time.sleep(600)

@host_case(skip_icarus="too slow")
def host_skips(run): ...
""")
    status, entries = gate.make("sim", "SIM=icarus", "TEST=planted.host_")
    assert status != 0
    assert {name.removeprefix("planted.host_"): e.verdict for name, e in entries.items()} == {
        "passes": "pass",
        "fails": "failure",
        "leaves": "failure",
        "spins": "error",
        "skips": "skipped",
    }
    assert 'assert run.sim == "verilator"' in entries["planted.host_fails"].message
    assert entries["planted.host_passes"].properties["figure.size"] == "3.0"
    assert entries["planted.host_passes"].properties["shrunk"] == "true"


@pytest.mark.parametrize(
    ("argument", "complaint"),
    [
        ("TEST=lib.no_such_case", "matches no case"),
        ("TEST=lib.queue,lib.it's;`x`", "TEST=lib.it's;`x` matches no case"),
        ("SIM=questa", "choose verilator or icarus"),
        ("WAVES=maybe", "neither 1"),
        ("WAVES_CYCLES=soon", "FIRST:LAST"),
        ("SEED=soon", "not a whole number"),
    ],
)
def test_a_bad_variable_is_an_error(gate, argument, complaint):
    status, _ = gate.make("sim", argument)
    (entry,) = gate.entries
    assert status != 0
    assert entry.verdict == "error"
    assert complaint in entry.message
    assert complaint in gate.output
    assert "Traceback" not in gate.output


def test_shards_share_out_every_seed_and_a_seed_means_the_same_everywhere(gate):
    gate.plant("")
    draws = {}
    for shard in ("1/2", "2/2"):
        status, _ = gate.make("regress", "SIM=icarus", "TEST=planted", "SEEDS=3", f"SHARD={shard}")
        assert status == 0
        for entry in gate.entries:
            assert entry.properties["seed"] not in draws
            draws[entry.properties["seed"]] = entry.properties["figure.draw"]
    assert sorted(draws) == ["1", "2", "3"]
    assert len(set(draws.values())) == 3

    status, entries = gate.make("sim", "SIM=icarus", "TEST=lib.merge,planted", "SEED=2")
    assert status == 0
    assert entries["planted.sound"].properties["figure.draw"] == draws["2"]


def test_an_edit_rebuilds_only_the_blocks_whose_verilog_changes(gate):
    assert gate.make("sim", "SIM=icarus", "TEST=lib.queue,lib.merge")[0] == 0
    gate.edit("hw/lib/queues.py", "def fire(", "# A new comment.\ndef fire(")
    gate.edit("hw/lib/arbiter.py", "after_last", "later")
    assert gate.make("sim", "SIM=icarus", "TEST=lib.queue,lib.merge")[0] == 0
    builds = [line for line in gate.output.splitlines() if line.startswith("Building")]
    assert builds == ["Building msgengine_merge for icarus"]
