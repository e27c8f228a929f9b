"""A wheel and an install from git hold everything, and work away from the checkout."""

import json
import os
import re
import subprocess
import sys
import tomllib
import zipfile
from importlib import metadata

import numpy as np
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
NO_DOWNLOADS = ["--no-deps", "--no-index", "--no-build-isolation"]


def wheel(checkout):
    subprocess.run([*PIP, "wheel", *NO_DOWNLOADS, "-w", checkout / "dist", checkout], check=True)
    return str(next((checkout / "dist").glob("*.whl")))


def git_url(checkout):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    environment = {"PATH": os.environ["PATH"]}  # a hook's GIT_DIR would name the real repository
    for command in (["init"], ["add", "."], ["commit", "-m", "Snapshot"]):
        git = ["git", "-C", checkout, *identity, *command]
        subprocess.run(git, env=environment, check=True, capture_output=True)
    return f"git+{checkout.as_uri()}"


def sources(package):
    folders = [package / name for name in ("hw", "sw", "tb")]
    files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(package)) for path in files if path.suffix != ".pyc"}


@pytest.mark.parametrize("form", [wheel, git_url])
def test_an_install_has_every_source_and_generates_verilog(checkout, tmp_path, form):
    site = tmp_path / "site"
    install = [*PIP, "install", *NO_DOWNLOADS, "--no-compile", "--target", site, form(checkout)]
    subprocess.run(install, check=True)
    assert sources(site / "msgengine") == sources(checkout)
    assert (site / "msgengine/py.typed").exists()
    own_files = {path.name for path in (checkout / ".pkg/msgengine").glob("*.py")}
    assert {path.name for path in (site / "msgengine").glob("*.py")} == own_files

    program = (
        "import msgengine; from msgengine.tb.build import block; print(msgengine.__file__);"
        "print(*block('q', 'msgengine.hw.lib.queues:SramQueue', 8, 4).files())"
    )
    variables = {"PYTHONPATH": str(site), "MSGENGINE_BUILD_DIR": str(tmp_path / "builds")}
    printed = subprocess.check_output(
        [sys.executable, "-c", program], cwd=tmp_path, env=os.environ | variables, text=True
    )
    location = str(site / "msgengine/__init__.py")
    assert printed.splitlines() == [location, "msgengine_q.v msgengine_sram.v"]


def test_a_wheel_built_from_the_source_archive_is_whole(checkout, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "sdist", "-d", tmp_path]
    subprocess.run(build, cwd=checkout, check=True, capture_output=True)
    archive = next(tmp_path.glob("*.tar.gz"))
    subprocess.run([*PIP, "wheel", *NO_DOWNLOADS, "-w", tmp_path, archive], check=True)
    names = zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()
    assert {f"msgengine/{name}" for name in [*sources(checkout), "__init__.py"]} <= set(names)


def test_the_lock_names_every_dependency_by_version_alone(checkout):
    lines = (checkout / "requirements.lock").read_text().splitlines()
    pins = [re.fullmatch(r"([\w.-]+)==([\w.]+)", line) for line in lines if line[:1] != "#"]
    assert all(pins)
    locked = {canonicalize_name(pin[1]): pin[2] for pin in pins}
    project = tomllib.loads((checkout / "pyproject.toml").read_text())["project"]
    for wanted in map(
        Requirement, project["dependencies"] + project["optional-dependencies"]["dev"]
    ):
        assert locked[canonicalize_name(wanted.name)] in wanted.specifier
        assert locked[canonicalize_name(wanted.name)] == metadata.version(wanted.name)


@pytest.mark.signoff
@pytest.mark.parametrize("form", [wheel, git_url])
def test_a_fresh_install_runs_an_all_reduce_on_the_rtl(
    checkout, tmp_path, form, random_arrays, ring_sum
):
    if os.environ.get("MSGENGINE_OFFLINE") == "1":
        pytest.skip("a fresh environment downloads its dependencies")
    venv, folder = tmp_path / "venv", tmp_path / "empty"
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    install = [venv / "bin/pip", "install", "--quiet", "-c", "requirements.lock", form(checkout)]
    subprocess.run(install, cwd=checkout, check=True)
    checkout.rename(tmp_path / "gone")

    folder.mkdir()
    (folder / "pair.toml").write_text("engines = 1\nnics = 2\nbandwidth_limits = false\n")
    unset = ("MSGENGINE_BUILD_DIR", "PYTHONPATH")
    environment = {name: value for name, value in os.environ.items() if name not in unset}

    def cycles_of(sim, dtype):
        inputs = random_arrays(4, 1001, dtype)
        names = [f"r{rank}.npy" for rank in range(4)]
        for name, array in zip(names, inputs, strict=True):
            np.save(folder / name, array)
        options = ["--input", *names, "--dtype", dtype, "--output", sim, "--sim", sim, "--json"]
        options += ["--topology", "pair.toml", "--algorithm", "ring"]
        run = [venv / "bin/msgengine", "run", "all_reduce", *options]
        report = json.loads(subprocess.check_output(run, cwd=folder, env=environment))
        assert report["sim"] == sim
        for rank in range(4):
            assert np.load(folder / sim / f"rank{rank}.npy").tobytes() == ring_sum(inputs).tobytes()
        return report["cycles"]

    types = ("float32", "bfloat16", "float16", "int32")
    cycles = {dtype: cycles_of("verilator", dtype) for dtype in types}
    assert cycles_of("icarus", "int32") == cycles_of("native", "int32") == cycles["int32"]
