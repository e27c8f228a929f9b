"""Mutants are drawn fairly, are off unless chosen, and are judged by the benches."""

import ast
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import msgengine
from msgengine.tb.benches.lib import SRAM_QUEUE
from msgengine.tb.coverage.blocks import BLOCKS
from msgengine.tb.mutation.draw import candidates, draw
from msgengine.tb.mutation.sites import sites
from msgengine.tb.mutation.survivors import explained
from msgengine.tb.mutation.trial import Trial
from msgengine.tb.runner import discovery

SOURCE = """
def elaborate(m):
    with m.If(a & b):
        m.d.comb += x.eq(Mux(c, a & b, ~a))
"""


def mutants_in(source, file="f.py"):
    return [mutant for _, mutant in sites(file, ast.parse(source))]


def test_sites():
    assert [mutant.name.removeprefix("f.py elaborate: ") for mutant in mutants_in(SOURCE)] == [
        "a & b: another operator",
        "a & b: never true",
        "a & b: always true",
        "a & b #2: another operator",
        "~a: another operator",
        "c: negated",
        "x.eq(Mux(c, a & b, ~a)): value lost",
    ]


def test_a_draw_depends_on_the_seed_and_not_on_other_code():
    before = mutants_in(SOURCE)
    after = mutants_in(f"def other(m):\n    y.eq(d | e)\n{SOURCE}")
    assert [mutant for mutant in draw(after, 99, "1") if mutant in before] == draw(before, 99, "1")
    assert draw(before, 4, "1") != draw(before, 4, "2")


def test_a_trial_tells_the_caught_from_the_survivors():
    possible = {mutant.name: mutant for mutant in candidates(SRAM_QUEUE, ("hw/lib/queues.py",))}
    assert "hw/lib/queues.py next_index: size - 1: another operator" not in possible  # no hardware
    verdicts = {
        "elaborate: ram.write_data.eq(self.i.payload): value lost": "lib.sram_queue at cycle",
        "count: down & ~up: always true": "lib.sram_queue at cycle",
        "elaborate: self.o.valid.eq(ram.read | self.o.valid & ~self.o.ready): value lost": (
            "limit of 10000 cycles"
        ),
    }
    mutants = [possible[f"hw/lib/queues.py {name}"] for name in verdicts]
    unused = mutants_in(SOURCE)[0]
    cases = {SRAM_QUEUE: discovery.select("lib.sram_queue", long=False).cases}
    with ThreadPoolExecutor(1) as pool, Trial(cases, mutants, pool) as trial:
        for mutant, verdict in zip(mutants, verdicts.values(), strict=True):
            assert verdict in trial.catcher(mutant), mutant.name
        assert trial.catcher(unused) is None


@pytest.mark.parametrize("block", BLOCKS)
def test_every_listed_survivor_is_in_the_source(block):
    for name, why in explained(block).items():
        file = name.split()[0]
        source = (Path(msgengine.__file__).parent / file).read_text()
        assert name in {mutant.name for mutant in mutants_in(source, file)}
        assert why
