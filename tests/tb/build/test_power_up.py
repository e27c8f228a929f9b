import re
from dataclasses import replace

from msgengine.hw.config import SMALL
from msgengine.tb.build import Design, block
from msgengine.tb.build.power_up import powered_up
from msgengine.tb.runner.discovery import select
from msgengine.tb.runner.result import Verdict
from msgengine.tb.runner.session import run_jobs
from msgengine.tb.signoff import power_up

DOORBELL = block("doorbell_small", "msgengine.hw.doorbell.top:Doorbell", SMALL)


def test_every_initial_value_is_drawn():
    text = "\n".join(powered_up(DOORBELL, 1).files().values())
    assert not re.findall(r"^ *(?:reg .*|\S+\[\d+\]) = \d{3}'h0+;|^  reg .* = \d+'[^h]", text, re.M)
    assert "$random" in text
    assert powered_up(DOORBELL, 1).files() != powered_up(DOORBELL, 2).files()


def test_logic_is_left_as_it_is():
    logic = "  always @* begin\n    bits[2] = 32'h0;\n  end\n"
    state = "  reg [31:0] kept = 32'd0;\n  initial begin\n    rows[2] = 32'h0;\n  end\n"
    source = f"module top(bits);\n{state}{logic}endmodule\n"
    text = powered_up(Design("top", lambda: {"top.v": source}), 1).files()["top.v"]
    assert logic in text
    assert len(re.findall(r"32'[hd]0;", text)) == 1


def test_a_missing_reset_shows_only_after_a_random_power_up(tmp_path):
    (job,) = power_up.jobs_for("doorbell.flushes_when_full", 1)
    whole = select("doorbell.flushes_when_full", long=False).cases[0].definition.design
    files, top = whole.files(), f"{whole.top}.v"
    register = re.search(r"first_unused <= (\S+) ;", files[top])[1]
    module = re.search(r"^module \S+\.store .*?^endmodule", files[top], re.M | re.S)[0]
    forgetful = module.replace(f"{register}  = 4'h0;", "")
    assert forgetful != module
    faulty = Design(whole.top, lambda: files | {top: files[top].replace(module, forgetful)})

    def verdict(design):
        results = []
        case = replace(job.case, definition=replace(job.case.definition, design=design))
        run_jobs([replace(job, case=case)], 1, tmp_path, results.append)
        return results[0].verdict

    assert verdict(faulty) is Verdict.PASS
    assert verdict(powered_up(faulty, 1)) is Verdict.FAIL
    assert verdict(powered_up(whole, 1)) is Verdict.PASS
