"""public_api.txt lists the Python names that users may rely on, with their parameters.

A release may add lines, or parameters with defaults. It may not change or remove any.
"""

import inspect
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest

import msgengine
from msgengine import wqe
from msgengine.sw.firmware import shipped_firmware

LINES = Path(__file__).with_name("public_api.txt").read_text().splitlines()
WITH_TORCH = [line for line in LINES if line.startswith(("torch.", "Timing."))]
PROMISED = [line for line in LINES if line not in WITH_TORCH]


@pytest.fixture(scope="module")
def owners():
    """The public modules, and an object of each type that they hand out, by name."""
    with msgengine.Cluster(1, "reference") as cluster:
        driver, stream = cluster.driver, cluster.driver.stream()
        program, buffer = cluster.compile("all_reduce", 1, "int8"), driver.allocate(0, 1)
        work = stream.bind(program, [buffer], [driver.allocate(0, 1)])
        stream.submit(work)
        completion, launch = stream.wait(), driver.launch(pe := driver.pe_program(0))
        job = {"ranks": [{"subgraphs": [msgengine.Subgraph()]}]}
        objects = [
            *(cluster, cluster.group([0]), cluster.barrier(), program, program.schedule),
            *(driver, buffer, stream, work, completion, completion.records[0]),
            *(pe, launch, launch.wait()[0], driver.window(1), stream.trigger()),
            *(
                cluster.compile_device_all_to_all_v(1, 1, "int8"),
                msgengine.Subgraph(),
                shipped_firmware(),
            ),
            *(msgengine.exec_job(job, "reference"), msgengine.verify(job)),
            wqe.check(wqe.encode("NOP"), sim="reference"),
        ]
    return {"msgengine": msgengine, "wqe": wqe} | {type(each).__name__: each for each in objects}


def line_of(name, owners):
    """Of the classes, users make only three."""
    owner, member = name.split(".")
    found = getattr(owners[owner], member)
    if not (inspect.isroutine(found) or member in ("Cluster", "Subgraph", "Options")):
        return name
    given = inspect.signature(found).parameters.values()
    return f"{name}{inspect.Signature([each.replace(annotation=each.empty) for each in given])}"


def exports_of(module, lines):
    names = [line.partition("(")[0].split(".") for line in lines]
    return sorted(name for at, name in names if at == module)


def test_what_was_promised_is_there(owners):
    assert [line_of(line.partition("(")[0], owners) for line in PROMISED] == PROMISED


@pytest.mark.parametrize("module", ["msgengine", "wqe"])
def test_nothing_else_is_exported(module, owners):
    assert sorted(owners[module].__all__) == exports_of(module, PROMISED)


def test_what_was_promised_to_pytorch_jobs_is_there_and_nothing_else():
    pytest.importorskip("torch", reason="PyTorch is not installed")
    module = msgengine.torch
    owners = {"torch": module, "Timing": module.Timing(*fields(module.Timing))}
    assert [line_of(line.partition("(")[0], owners) for line in WITH_TORCH] == WITH_TORCH
    assert sorted(module.__all__) == exports_of("torch", WITH_TORCH)


def test_a_public_module_needs_no_import_of_its_own():
    subprocess.run([sys.executable, "-c", "import msgengine; msgengine.wqe.encode"], check=True)
