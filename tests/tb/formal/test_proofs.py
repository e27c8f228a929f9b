"""The quickest proofs, through the sign-off step, and the page that lists them all."""

import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

from msgengine.sw.errors import UsageError
from msgengine.tb.formal.suite import HARNESSES, harness
from msgengine.tb.signoff import proofs

PAGE = (Path(__file__).resolve().parents[3] / "docs/proofs.md").read_text()


def test_the_dispatcher_keeps_the_bus_rules(tmp_path):
    done = CliRunner().invoke(proofs.app, ["--test", "dispatcher", "--results", str(tmp_path)])
    assert done.exit_code == 0, done.output
    assert len(re.findall(r"^dispatcher\.\w+ +1-induction +\d+ .*proved$", done.stdout, re.M)) == 3


def test_an_unknown_block_is_refused():
    with pytest.raises(UsageError, match="motor matches no block"):
        CliRunner().invoke(proofs.app, ["--test", "motor"], catch_exceptions=False)


@pytest.mark.signoff
@pytest.mark.parametrize("name", HARNESSES)
def test_the_page_has_each_claim_with_its_assumptions_and_method(name):
    stated = harness(name)
    rows = dict(re.findall(rf"^\| `{name}\.(\w+)` (.*)", PAGE, re.M))
    claims = [claim for claim in stated.claims.values() if claim.has_cover]
    assert set(rows) == {claim.name for claim in claims}
    for claim in claims:
        _, _, assumed, method, *_ = rows[claim.name].split("|")
        bounded = {each.name for each in stated.claims.values() if each.method.is_bounded}
        premises = stated.rests_on(claim) & {*stated.assumptions, *bounded}
        assert set(re.findall(r"`(\w+)`", assumed)) == premises, claim.name
        assert method.strip() == str(claim.method), claim.name
