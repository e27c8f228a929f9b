"""Runs under mpiexec, on this machine: their equality with one process, and their ends."""

import json
import os
import pickle
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from msgengine.sw.topology import Topology
from msgengine.tb.mpi.border import lookahead
from msgengine.tb.mpi.local import SHARED_MEMORY, TCP, launcher

STORY = Path(__file__).with_name("story.py")
MAIN = "\nfrom msgengine.tb.cli.main import main\nmain()"
SMALL = "all_reduce --ranks 3 --engines 1 --size 40K"
IN_MID_RUN = """
import os, signal
from msgengine.tb.mpi.border import Border
land = Border.land
def fail(self, shipment):
    if shipment.payloads and os.environ["PMI_RANK"] == "1":
        {}
    land(self, shipment)
Border.land = fail
"""


def start(command, environment=SHARED_MEMORY):
    environment = {**os.environ, **environment}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=900)


def msgengine(line, first="", through=None):
    """Under mpiexec by default. `first` is Python that each process runs beforehand."""
    through = launcher(2) if through is None else through
    return start([*through, sys.executable, "-c", first + MAIN, *line.split()])


@pytest.fixture(scope="module")
def story():
    return runpy.run_path(str(STORY))["tell"]()


@pytest.mark.parametrize(
    ("count", "way"), [pytest.param(2, SHARED_MEMORY, marks=pytest.mark.signoff), (3, TCP)]
)
def test_every_process_sees_the_bytes_cycles_and_errors_of_one(story, tmp_path, count, way):
    ran = start([*launcher(count), sys.executable, STORY, tmp_path], way)
    assert ran.returncode == 0, ran.stderr
    steps, events, *_ = story
    assert len(steps) == 9 and {event.rank for event in events} == {0, 1, 2, 3}
    for index in range(count):
        assert pickle.loads((tmp_path / f"{index}.pickle").read_bytes()) == story


def test_run_gives_one_report_and_the_same_files(tmp_path):
    def results(folder, through):
        folder.mkdir()
        ran = msgengine(
            f"run {SMALL} --algorithm ring --json -o {folder} --trace {folder}/t.json",
            through=through,
        )
        assert (ran.returncode, ran.stderr) == (0, "")
        files = {path.name: path.read_bytes() for path in folder.iterdir()}
        return json.loads(ran.stdout) | {"wall_s": 0}, files

    report, files = results(tmp_path / "split", launcher(2))
    assert (report["wrong"], len(files)) == (0, 4)
    assert (report, files) == results(tmp_path / "alone", [])


@pytest.mark.signoff
def test_perf_gives_the_same_table():
    line = "perf reduce_scatter -g 2 --engines 1 -b 1K -e 4K -f 4 -n 2"
    split, alone = msgengine(line), msgengine(line, through=[])
    assert (split.returncode, split.stdout) == (0, alone.stdout)
    assert split.stdout.count("Avg bus bandwidth") == 1


@pytest.mark.signoff
def test_firmware_classic_doorbells_and_a_group_give_the_same_counters():
    line = f"run {SMALL} --group 2,0 --sequencer firmware --doorbell classic --counters --json"
    split, alone = (json.loads(msgengine(line, through=way).stdout) for way in (None, []))
    assert split["wrong"] == 0 and split["counters"]
    assert split | {"wall_s": 0} == alone | {"wall_s": 0}


@pytest.mark.signoff
def test_a_wrong_byte_in_another_process_is_found():
    spoil = IN_MID_RUN.format("shipment.payloads[3] ^= 0x40")
    ran = msgengine(f"run {SMALL} --algorithm one_shot", spoil)
    assert (ran.returncode, ran.stdout.count("WRONG")) == (1, 1)
    assert ran.stderr.startswith("error: rank 1, element ")


def test_an_error_in_one_process_ends_all_with_one_message():
    ran = msgengine(f"run {SMALL}", IN_MID_RUN.format("raise MemoryError('no room')"))
    assert (ran.returncode, ran.stdout, ran.stderr.count("error: ")) == (3, "", 1)
    assert ran.stderr.startswith("error: process 1, on ") and "no room" in ran.stderr


@pytest.mark.signoff
def test_ctrl_c_in_one_process_ends_all():
    ran = msgengine(f"run {SMALL}", IN_MID_RUN.format("signal.raise_signal(signal.SIGINT)"))
    assert (ran.returncode, ran.stdout, ran.stderr) == (130, "", "")


def test_the_death_of_one_process_ends_all():
    ran = msgengine(f"run {SMALL}", IN_MID_RUN.format("signal.raise_signal(signal.SIGKILL)"))
    assert ran.returncode and "BAD TERMINATION" in ran.stdout + ran.stderr


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--sim reference", "reference cannot share its ranks among 2 processes"),
        ("--ranks 1", "2 processes are more than the 1 rank"),
        ("--waves a.fst", "waves come from one process"),
        ("--ranks 2 --engines 1 --fault loss", "faults are injected in one process only"),
    ],
)
def test_what_cannot_be_split_is_refused_once(options, complaint):
    ran = msgengine(f"run barrier {options}")
    assert (ran.returncode, ran.stdout, ran.stderr.count(complaint)) == (2, "", 1)


def test_without_mpi4py_there_are_no_copies():
    ran = msgengine("run barrier", "import sys; sys.modules['mpi4py'] = None")
    assert ran.returncode and "barrier on" not in ran.stdout
    assert "pip install mpi4py" in ran.stderr


def test_a_process_that_only_inherits_the_variables_runs_alone():
    line, no_mpi = "run barrier --sim reference", "import sys; sys.modules['mpi4py'] = None"
    stale = msgengine(line, no_mpi, ["env", "PMI_SIZE=2", "PMI_RANK=1", "PMI_FD=9"])
    assert (stale.returncode, stale.stdout.count("correct"), stale.stderr) == (0, 1, "")
    children = msgengine(line, no_mpi, [*launcher(2), "sh", "-c", '"$@"; exit $?', "sh"])
    assert (children.returncode, children.stdout.count("correct")) == (0, 2)
    assert children.stderr.count("this runs alone") == 2


@pytest.mark.signoff
def test_behind_a_script_it_joins_when_told_to():
    script = [*launcher(2), "sh", "-c", 'MSGENGINE_MPI=1 "$@"; exit $?', "sh"]
    ran = msgengine("run barrier --ranks 2 --engines 1", through=script)
    assert (ran.returncode, ran.stdout.count("correct")) == (0, 1)


def test_whole_racks_give_the_longer_lookahead():
    assert lookahead(Topology(32), [range(16), range(16, 32)]) == 3800
    assert lookahead(Topology(24), [range(12), range(12, 24)]) == 950
