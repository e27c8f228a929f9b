from dataclasses import replace

import pytest

from msgengine.hw.abi.wqe import DataType
from msgengine.hw.config import FULL


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("nmc_bytes", size) for size in (0, 4, 24, 256)),
        ("nmc_commands", 0),
        ("nmc_buffer_beats", 1),
        ("data_types", ("float32",)),
        ("data_types", (DataType.INT8, DataType.INT8)),
    ],
)
def test_a_size_that_the_nmc_cannot_take_is_refused_by_name(name, value):
    with pytest.raises(ValueError, match=f"Config.{name} must be"):
        replace(FULL, **{name: value})
