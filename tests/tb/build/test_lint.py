import pytest

from msgengine.hw.config import SMALL
from msgengine.tb.build import Design, block
from msgengine.tb.build.lint import warnings


@pytest.mark.parametrize("name", ["doorbell", "dispatcher"])
def test_only_waived_warnings_are_left(name):
    assert warnings(block(f"{name}_small", f"msgengine.hw.{name}.top:{name.title()}", SMALL)) == []


@pytest.mark.parametrize(
    ("body", "rule"),
    [
        ("assign y = a;", "WIDTHTRUNC"),
        ("wire [1:0] loose; assign y = loose;", "UNDRIVEN"),
        ("reg [1:0] held; always @* if (a[3]) held = a[1:0]; assign y = held;", "LATCH"),
    ],
)
def test_the_waivers_hide_no_real_fault(body, rule):
    text = f"module faulty(input [3:0] a, output [1:0] y);\n{body}\nendmodule\n"
    (warning,) = warnings(Design("faulty", lambda: {"faulty.v": text}))
    assert warning.startswith(f"%Warning-{rule}")
