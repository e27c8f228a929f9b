"""Draws a block's mutants, and makes the designs that hold them all."""

import ast
import json
import pickle
import subprocess
import sys
from pathlib import Path
from typing import Any

from msgengine.sw.errors import ToolError
from msgengine.tb.build import Design, cache, settings
from msgengine.tb.build.design import generators, sources
from msgengine.tb.mutation.sites import Mutant, sites

_PLANTING = f"{__package__}.planting"
_SELECTOR = Path(__file__).with_name("msgengine_mutant.v")


def candidates(design: Design, files: tuple[str, ...]) -> list[Mutant]:
    """Every fault in the source files that start with one of `files` and that `design` uses."""
    assert design.recipe
    found = [
        mutant
        for file, text in sorted(sources(design.recipe[0].partition(":")[0]).items())
        if file.startswith(files) and file.endswith(".py")
        for _, mutant in sites(file, ast.parse(text))
    ]
    hardware = set(_elaborate(design, found, probing=True))
    return [mutant for mutant in found if mutant.number in hardware]


def draw(mutants: list[Mutant], count: int, seed: str) -> list[Mutant]:
    """Each has a rank of its own, so a change to the source moves few in or out of the draw."""
    return sorted(mutants, key=lambda mutant: mutant.rank(seed))[:count]


def mutated(design: Design, mutants: list[Mutant]) -> Design:
    """`design` with all these faults in it, of which a run switches at most one on."""
    files = _elaborate(design, mutants, probing=False) | {_SELECTOR.name: _SELECTOR.read_text()}
    return Design(design.top, lambda: files)


def _elaborate(design: Design, mutants: list[Mutant], *, probing: bool) -> Any:
    assert design.recipe

    def make(folder: Path) -> None:
        request = pickle.dumps((design.top, design.recipe, mutants, probing))
        command = [sys.executable, "-m", _PLANTING]
        done = subprocess.run(command, input=request, capture_output=True, check=False)
        if done.returncode:
            raise ToolError(f"cannot plant faults in {design.top}:\n{done.stderr.decode()}")
        (folder / "answer.json").write_bytes(done.stdout)

    inputs = [
        repr(design.recipe),
        sources(design.recipe[0].partition(":")[0]) | sources(_PLANTING),
        sorted(mutant.number for mutant in mutants),
        generators(),
    ]
    shelf = settings.build_dir() / ("mutation-sites" if probing else "mutated-verilog") / design.top
    return json.loads((cache.entry(shelf, inputs, make) / "answer.json").read_text())
