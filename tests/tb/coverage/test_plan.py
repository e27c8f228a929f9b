"""The test plan names only what exists, and its page agrees with it."""

from collections import Counter
from pathlib import Path

import pytest

from msgengine.sw.errors import RunError
from msgengine.tb.coverage.blocks import BLOCKS
from msgengine.tb.coverage.counting import hosts, label
from msgengine.tb.coverage.outline import modules
from msgengine.tb.plan import PLAN, points_of
from msgengine.tb.plan.__main__ import page
from msgengine.tb.plan.rows import Point
from msgengine.tb.runner import discovery

ROOT = Path(__file__).resolve().parents[3]


def outline_of(block):
    design = BLOCKS[block].shipped
    return modules(design.files(), design.top)


@pytest.mark.parametrize("block", BLOCKS)
def test_every_test_is_a_case_of_its_block(block):
    own = {case.name for cases in BLOCKS[block].cases().values() for case in cases}
    assert PLAN[block]
    for row in PLAN[block]:
        selection = discovery.select(row.tests, long=False)
        assert not selection.unmatched, row.feature
        assert {case.name for case in selection.cases} <= own, row.feature
        assert row.points, row.feature


@pytest.mark.parametrize("block", BLOCKS)
def test_every_point_names_signals_of_the_rtl(block):
    outline = outline_of(block)
    for point in points_of(block):
        assert hosts(point, outline)
    assert max(Counter(map(label, points_of(block))).values()) == 1


@pytest.mark.parametrize(
    ("point", "complaint"),
    [
        (Point("p", "o_valid && !o_redy"), "the top of msgengine_decoder.v has no o_redy"),
        (Point("p", "valid", "stride"), "there is no instance 'stride'"),
    ],
)
def test_a_misspelt_point_is_refused(point, complaint):
    with pytest.raises(RunError, match=f"cover point p: {complaint}"):
        hosts(point, outline_of("decoder"))


def test_the_page_is_current():
    written = (ROOT / "docs/test-plan.md").read_text()
    assert written == page(), "run python -m msgengine.tb.plan > docs/test-plan.md"
