"""The checker behind the exhaustive lane runs can fail, and can resume."""

import re

import pytest

from msgengine.hw.abi.wqe import DataType
from msgengine.tb.benches.nmc.exhaustive import check_pairs, checker, lane_files

DTYPE, PAIRS = DataType.FLOAT8_E5M2, 1 << 16


def test_a_resumed_run_skips_only_the_shards_that_passed():
    program = checker(DTYPE, lane_files(DTYPE))
    program.with_name(f"passed-{PAIRS}-7-3").touch()
    assert check_pairs(program, PAIRS, seed=7) == PAIRS - PAIRS // 32
    assert check_pairs(program, PAIRS, seed=7) == PAIRS


def test_a_lane_that_overflows_too_soon_fails():
    name, text = lane_files(DTYPE).popitem()
    broken, edits = re.subn(r"(e5m2_rounded) > ", r"\1 >= ", text)
    assert edits == 1
    with pytest.raises(AssertionError, match="does not give 0x7b"):
        check_pairs(checker(DTYPE, {name: broken}), PAIRS, seed=7)
