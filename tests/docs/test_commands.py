"""Every command in the manual runs, in a fresh copy of the checkout, and prints what is shown.

A page's commands run in its order, in one folder. They are the `sh` blocks, the `$` lines of
`console` blocks, and the code in its prose that starts with a known program.
"""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from msgengine import wqe
from msgengine.tb.signoff.__main__ import steps
from msgengine.tb.studies import summaries

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
PROGRAM = r"(\w+=\S+ )*(msgengine|make|python|pip|mpiexec|torchrun|pytest|gtkwave|source) "
STEP = "|".join(steps())
STUDY = "|".join(summaries())

# Running these here would repeat a long run, or start this one again.
RUN_BY = {
    r"make test": "continuous integration",
    rf"make signoff( TEST=({STEP})(,({STEP}))*)?": "itself",
    rf"python -m msgengine\.tb\.signoff\.({STEP})": "that step of make signoff",
    rf"make bench|msgengine study ({STUDY})": "the step `studies`",
    r"make synth": "the step `synth`",
    r"make sim": "make test, and the step `benches`",
    r"make setup|source \.venv/bin/activate": "the fixture below",
    r"pip install (\.|'\.\[(firmware|mpi|plot|torch)\]')": "tests/tb/test_packaging.py",
    r"gtkwave \w+\.gtkw": "tests/tb/waves/test_save_file.py",
    r"torchrun .*": "tests/sw/torch/test_as_installed.py",
}
# A command alone, or with capitals for what the user fills in, is a synopsis.
SYNOPSIS = r"msgengine (wqe( \w+)?|run|perf|exec|verify|compile|rtl)( (--[\w-]+|[A-Z]+\b.*))?"


@dataclass(frozen=True)
class Command:
    line: str
    shown: str = field(default="", compare=False)

    @property
    def run_elsewhere(self):
        return any(re.fullmatch(pattern, self.line) for pattern in RUN_BY)

    @property
    def is_synopsis(self):
        return bool(re.fullmatch(SYNOPSIS, self.line))


def commands(page):
    found = []
    pieces = r"^```(\w*)\n(.*?)^```|`([^`]+)`"
    for language, block, code in re.findall(pieces, page.read_text(), re.DOTALL | re.MULTILINE):
        if language == "sh":
            lines = block.replace("\\\n", "").splitlines()
            found += [Command(re.sub(r" +# .*", "", line)) for line in lines if line]
        elif language == "console":
            exchanges = re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]
            found += [Command(*exchange.split("\n", 1)) for exchange in exchanges]
        elif re.match(PROGRAM, code):
            found.append(Command(" ".join(code.split())))
    return list(dict.fromkeys(found))


@cache
def help_of(words):
    command = [Path(sys.executable).with_name("msgengine"), *words.split(), "--help"]
    return subprocess.check_output(command, text=True, env=os.environ | {"COLUMNS": "200"})


def test_synopses_name_real_options():
    synopses = {each.line for page in PAGES for each in commands(page) if each.is_synopsis}
    assert len(synopses) > 5
    for line in synopses:
        if options := re.findall(r"(?<![\w-])--?[a-z][\w-]*", line):
            known = re.findall(r"--?[a-z][\w-]*", help_of(re.fullmatch(SYNOPSIS, line)[1]))
            assert set(options) <= set(known), line


@pytest.fixture(scope="module")
def fresh(tmp_path_factory, copy_checkout):
    """A copy with an environment of its own, since some commands install packages."""
    if os.environ.get("MSGENGINE_OFFLINE") == "1":
        pytest.skip("a fresh environment downloads its dependencies")
    copy = copy_checkout(tmp_path_factory.mktemp("manual") / "msgengine")
    for name in ("docs", "examples", "tests"):
        shutil.copytree(ROOT / name, copy / name)
    assert shell("make setup", copy).returncode == 0
    return copy


def shell(line, folder):
    unset = ("PYTHONPATH", "DISPLAY", "WAYLAND_DISPLAY", "SIM", "SEED", "RESULTS", "MAKEFLAGS")
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    environment["PATH"] = f"{folder / '.venv/bin'}{os.pathsep}{os.environ['PATH']}"
    if re.match(r"make (sim|regress)\b", line):
        environment["TEST"] = "lib.queue"  # Unless the command chooses; all cases take minutes.
    return subprocess.run(
        ["bash", "-o", "pipefail", "-c", line],
        cwd=folder,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=3600,
    )


def write_the_users_files(folder):
    """What the pages take for granted that their reader has."""
    encoder = re.search(r"```c\n(.*?)```", (ROOT / "docs/wqe.md").read_text(), re.DOTALL)[1]
    encoded = "REDUCE count=256 dtype=float32 op=sum sources=2 dst=0x1000 src_a=0x2000 src_b=0x3000"
    (folder / "expected.txt").write_text(encoded)
    (folder / "encoder.c").write_text(encoder)
    (folder / "mine.bin").write_bytes(wqe.encode("COPY dst=64 src=0 length=64"))
    shutil.copy(ROOT / "examples/checksum.c", folder / "mine.c")
    shutil.copy(ROOT / "examples/all_reduce.py", folder / "script.py")
    shutil.copy(ROOT / "docs/layout.json", folder)
    for rank in range(4):
        np.save(folder / f"r{rank}.npy", np.full(100, rank, np.float32))


def lacking(shown, printed):
    """The shown lines that were not printed. `...` stands for anything, as real times do."""
    printed = re.sub(r"[\d.]+ s of real time", "", printed)
    pieces = re.split(r"\n|\.\.\.|[\d.]+ s of real time", shown)
    return [piece for piece in pieces if piece.strip() not in printed]


@pytest.mark.signoff
@pytest.mark.parametrize("page", [*filter(commands, PAGES)], ids=lambda page: page.name)
def test_commands(page, fresh):
    before = set(fresh.iterdir())
    write_the_users_files(fresh)
    wrong = []
    for command in commands(page):
        if command.run_elsewhere or command.is_synopsis:
            continue
        done = shell(command.line, fresh)
        fails = re.search(r"^error: |REJECTED|DIFFERS", command.shown, re.MULTILINE)
        if done.returncode != bool(fails) or lacking(command.shown, done.stdout):
            wrong.append(f"$ {command.line}\nstatus {done.returncode}\n{done.stdout[-3000:]}")
    for made in set(fresh.iterdir()) - before:
        shutil.rmtree(made) if made.is_dir() else made.unlink()
    assert not wrong, "\n".join(wrong)
