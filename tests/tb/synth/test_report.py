"""`make synth` on small designs whose depth and faults are known by construction."""

import pytest

from msgengine.hw.config import SMALL
from msgengine.tb.build import Design, block, tools
from msgengine.tb.synth.report import measure

PARITY = """
module parity(input [5:0] a, output y);
  assign y = ^a;
endmodule
"""


def design(body, ports, **others):
    top = f"module top(input clk, input rst, {ports});\n{body}\nendmodule\n"
    return Design("top", lambda: {"top.v": top} | {f"{n}.v": text for n, text in others.items()})


def chain(length):
    """Each instance of the shared module is one LUT, and feeds the next."""
    stages = "\n".join(
        f"wire link{n + 1}; parity stage{n}(.a({{link{n}, x[{5 * n}+:5]}}), .y(link{n + 1}));"
        for n in range(length)
    )
    body = f"""
        reg first; wire link0 = first;
        {stages}
        always @(posedge clk) begin first <= x[99]; last <= link{length}; end
    """
    return design(body, "input [99:0] x, output reg last", parity=PARITY)


def test_twelve_levels_through_shared_modules_pass():
    report = measure(chain(12))
    assert (report.luts, report.flip_flops, report.levels, report.problems) == (12, 2, 12, [])


def test_thirteen_levels_fail_and_name_the_path():
    (problem,) = measure(chain(13)).problems
    assert problem.startswith("13 levels: first > ")
    assert problem.count(" > ") == 14
    assert problem.endswith(" > last")


def test_a_latch_fails():
    latch = design("always @* if (open) held = d;", "input open, input d, output reg held")
    assert measure(latch).problems == ["latch: held"]


@pytest.mark.parametrize(
    "body", ["assign ring = ^{ring, x};", "parity inner(.a({ring, x}), .y(ring));"]
)
def test_a_loop_fails(body):
    report = measure(design(body, "input [4:0] x, output ring", parity=PARITY))
    assert report.problems in (["combinational loop: ring"], ["combinational loop: inner.y"])
    assert report.levels is None


def test_a_ram_is_a_black_box_whose_bits_are_counted():
    report = measure(block("deep_queue", "msgengine.hw.lib.queues:SramQueue", 24, 1024))
    assert report.ram_bits == 24 * 1024
    assert report.flip_flops == 10 + 10 + 11 + 1  # two pointers, the level and valid
    assert report.problems == []


def test_depth_agrees_with_yosys_run_by_hand(tmp_path):
    body = "reg [47:0] a, b; always @(posedge clk) begin a <= x; b <= a; y <= a + b + (a < b); end"
    adder = design(body, "input [47:0] x, output reg [47:0] y")
    (tmp_path / "top.v").write_text(adder.files()["top.v"])
    yosys = tools.require("yosys")
    script = "read_verilog top.v; synth -top top -flatten -lut 6; ltp -noff"
    printed = yosys.run([yosys.path, "-p", script], tmp_path)
    assert f"(length={measure(adder).levels})" in printed


def test_blocks_share_the_whole_between_them():
    report = measure(block("doorbell_small", "msgengine.hw.doorbell.top:Doorbell", SMALL))
    for size in ("luts", "flip_flops", "ram_bits"):
        assert sum(getattr(share, size) for share in report.blocks.values()) == getattr(
            report, size
        )
    assert max(share.levels for share in report.blocks.values()) == report.levels
    store = report.blocks["store"]
    assert store.ram_bits == 8 * (307 + 3)  # the requests, and the numbers of released entries
    assert store.flip_flops == 4 + 4 + (3 + 3 + 4 + 1)  # two counters, and the queue of those
