from dataclasses import replace

import pytest

from msgengine.hw.abi.wqe import DataType
from msgengine.hw.config import FULL


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("contexts", count) for count in (0, 9)),
        *(("window", size) for size in (1, 48, 128)),
        *(("prefetch", size) for size in (0, 48)),
        *(("fetch_burst", size) for size in (0, 3, 128)),
        *(("nmc_bytes", size) for size in (0, 4, 24, 256)),
        ("nmc_commands", 0),
        ("nmc_buffer_beats", 1),
        ("data_types", ("float32",)),
        ("data_types", (DataType.INT8, DataType.INT8)),
    ],
)
def test_a_size_that_the_rtl_cannot_take_is_refused_by_name(name, value):
    with pytest.raises(ValueError, match=f"Config.{name} must be"):
        replace(FULL, **{name: value})
