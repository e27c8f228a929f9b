"""Random programs pass on the RTL, and would not if the RTL broke a rule."""

from copy import copy
from dataclasses import replace

import pytest

from msgengine import RunError
from msgengine.hw.abi.wqe import Compare, Opcode
from msgengine.tb.programs.issue_order import check_order
from msgengine.tb.programs.shape import Shape
from msgengine.tb.programs.trial import Trial, compare_memory, encode
from msgengine.tb.reference import units
from msgengine.tb.signoff import random_programs

RULES = ["wqe_sync", "fence", "rx_sync", "sync", "WAIT"]
SEED = 1


def ignoring(rule, program):
    """The packets that make sound RTL act as RTL that ignores the rule."""

    def weakened(wqe):
        if rule == "WAIT" and wqe.opcode is Opcode.WAIT and not wqe.fields["subtract"]:
            return replace(wqe, fields=wqe.fields | {"compare": Compare.GE, "value": 0})
        return replace(wqe, fields={key: n for key, n in wqe.fields.items() if key != rule})

    strands = [copy(strand) for strand in program.strands]
    for strand in strands:
        strand.subgraphs = [list(map(weakened, wqes)) for wqes in strand.subgraphs]
    return encode(replace(program, strands=strands))


def test_a_short_run_on_native(capsys):
    random_programs.check(wqes=3000, seed=2)
    rows = dict(line.rsplit(None, 1) for line in capsys.readouterr().out.splitlines())
    assert int(rows["WQEs"].replace(",", "")) >= 3000


@pytest.mark.parametrize("rule", RULES)
def test_an_ignored_rule_shows_in_memory_and_in_the_events(rule):
    shape = Shape.draw(1)
    with Trial(shape, "native", SEED) as trial:
        program = trial.draw(600)
        wanted = trial.reference.run(program, encode(program))
        found = trial.rtl.run(program, ignoring(rule, program))
    with pytest.raises(RunError, match="bytes differ"):
        compare_memory(program, found, wanted)
    if rule != "WAIT":  # which the events show as complete
        with pytest.raises(RunError, match=f"despite {rule}$"):
            check_order(shape, program.strands, found.events)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda result: replace(result, data=result.data[::-1]), "bytes differ"),
        (lambda result: replace(result, invalid=not result.invalid), "overflow and invalid"),
    ],
)
def test_a_mismatch_prints_the_command_that_repeats_it(change, message, monkeypatch, run_main):
    compute = units.compute
    monkeypatch.setattr(units, "compute", lambda *arguments: change(compute(*arguments)))
    status, out, _ = run_main("--seed=1", "--wqes=600", app=random_programs.app)
    failure, repeat, *_ = out.splitlines()
    assert (status, message in failure) == (1, True)
    command, arguments = repeat.split()[1:4], repeat.split()[4:]
    assert command == ["python", "-m", "msgengine.tb.signoff.random_programs"]
    status, out, _ = run_main(*arguments, app=random_programs.app)
    assert (status, out.splitlines()[0]) == (1, failure)
