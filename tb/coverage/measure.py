"""The coverage of one block."""

from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial

from msgengine.tb.build import build
from msgengine.tb.coverage import tally
from msgengine.tb.coverage.blocks import Block
from msgengine.tb.coverage.counting import counting, label
from msgengine.tb.coverage.forks import Forks
from msgengine.tb.coverage.runs import run_passing
from msgengine.tb.coverage.tally import Counter
from msgengine.tb.plan import PLAN, points_of
from msgengine.tb.plan.rows import Point
from msgengine.tb.runner import discovery


@dataclass
class Coverage:
    """`wanted` has the counters of the shipped design. `hit` may hold others too."""

    wanted: set[Counter] = field(default_factory=set)
    hit: set[Counter] = field(default_factory=set)
    missed_points: list[Point] = field(default_factory=list)


def measure(block: Block, pool: Executor) -> Coverage:
    """Run each of the block's cases on a model that counts."""
    coverage, labels = Coverage(), {}
    for design, cases in block.cases().items():
        built = build(counting(design, points_of(block.name)), "verilator")
        every, hit = set[str](), set[str]()
        with Forks(built) as model:
            outcomes = list(pool.map(partial(run_passing, model=model), cases))
        for case, outcome in zip(cases, outcomes, strict=True):
            every, hit_here = tally.keys(outcome.counts())
            labels[case.name] = tally.hit_points(hit_here)
            hit |= hit_here
        coverage.hit.update(tally.counters(design, hit))
        if design == block.shipped:
            inside = tally.counters(design, every)
            coverage.wanted = {c for c in inside if not c.scope.startswith(block.other_instances)}
    for row in PLAN[block.name]:
        tests = discovery.select(row.tests, long=False).cases
        seen = {each for case in tests for each in labels.get(case.name, ())}
        coverage.missed_points += [point for point in row.points if label(point) not in seen]
    return coverage
