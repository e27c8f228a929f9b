"""The prover on small designs whose truths are known by construction."""

import pytest

from msgengine.sw.errors import ToolError
from msgengine.tb.build import Design
from msgengine.tb.formal.harness import Harness, Stuck, bounded, implies
from msgengine.tb.formal.protocols import Channel
from msgengine.tb.formal.prover import Prover

COUNTER = """
module msgengine_clock_gate(input clk, input enable, output gated); endmodule
module counter(input clk, input rst, input step, input tready, output tvalid, output [3:0] tdata);
  reg [3:0] count = 0, copy = 0, forgotten = 0;
  wire wraps = count == 9, gated;
  assign tvalid = count[0], tdata = count;
  msgengine_clock_gate gate(.clk(clk), .enable(step | rst), .gated(gated));
  always @(posedge clk) count <= rst ? 0 : !step ? count : wraps ? 0 : count + 1;
  always @(posedge gated) copy <= rst | wraps ? 0 : count + 1;
  always @(posedge clk) forgotten <= forgotten;
endmodule
"""


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    h = Harness("counter", Design("counter", lambda: {"counter.v": COUNTER}))
    count, wrap_fault = h["count"], [Stuck("wraps", 0)]
    digit = {"is a digit": count < 10}
    h.prove("digit", digit, cover=count == 9, faults=wrap_fault)
    h.prove("unreachable_cover", digit, cover=count == 10, faults=wrap_fault)
    h.prove("harmless_fault", digit, cover=count == 9, faults=[Stuck("wraps", 1)])
    h.lemma("not_inductive", {"is not 12": count != 12})
    h.lemma("helped", {"is not 12": count != 12}, given=["digit"])
    h.lemma("false_late", {"is small": count < 7})
    h.lemma("within_bound", {"is small": count < 7}, by=bounded(7))
    h.lemma("past_bound", {"is small": count < 7}, by=bounded(8))
    h.lemma("gated", {"follows": h["copy"] == count})
    h.lemma("initial_value", {"is zero": h["forgotten"] == 0})
    stream = Channel(h, "t")
    h.assume("patient", {"steps only if taken": implies(h["step"] & stream.valid, stream.ready)})
    h.lemma("stream", stream.rules)
    h.lemma("patient_stream", stream.rules, given=["patient"])
    h.prove("standing_cover", digit, cover=count == 1, faults=wrap_fault)
    h.lemma("standing_proof", {"stays": count == 0}, by=bounded(2))
    moving = [name for name in h.claims if not name.startswith("standing")]
    h.narrow("step", but=moving)
    prover = Prover(h, tmp_path_factory.mktemp("traces"), seconds=60)
    return lambda name: prover.check(h.claims[name])


def test_a_proof_says_when_its_cover_and_its_fault_show(check):
    result = check("digit")
    assert (result.cover, result.faults, result.problem) == (10, [11], None)


@pytest.mark.parametrize("name", ["helped", "within_bound", "gated", "patient_stream"])
def test_what_is_true_is_proved(check, name):
    assert check(name).problem is None


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("unreachable_cover", "the cover is not reached"),
        ("harmless_fault", "the planted fault wraps=1 is not noticed"),
        ("standing_cover", "the cover is not reached"),
        ("standing_proof", '"stays" is false 2 cycles after reset'),
        ("not_inductive", "in need of a stronger invariant"),
        ("false_late", '"is small" is false'),
        ("past_bound", '"is small" is false 8 cycles after reset'),
        ("initial_value", '"is zero" is false 1 cycles after reset'),
        ("stream", '"t: an offer stays until it is taken" is false'),
    ],
)
def test_what_is_not_shown_fails(check, name, complaint):
    assert complaint in check(name).problem


def test_a_failure_leaves_a_trace(check):
    from vcd.reader import TokenKind, tokenize

    with open(check("past_bound").problem.rpartition(" ")[2], "rb") as trace:  # noqa: PTH123
        tokens = list(tokenize(trace))
    code = next(
        t.var.id_code for t in tokens if t.kind is TokenKind.VAR and t.var.reference == "count"
    )
    changes = [t.vector_change for t in tokens if t.kind is TokenKind.CHANGE_VECTOR]
    assert [change.value for change in changes if change.id_code == code] == list(range(8))


def test_a_harness_cannot_name_what_is_not_there():
    h = Harness("counter", Design("counter", lambda: {"counter.v": COUNTER}))
    with pytest.raises(ToolError, match="names total, which its design lacks"):
        h["total"]
    with pytest.raises(ValueError, match="not stated before it"):
        h.lemma("circle", {"holds": 1}, given=["circle"])
    with pytest.raises(ValueError, match="count is no input"):
        h.narrow("count")
