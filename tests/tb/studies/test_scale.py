"""The scale study, on few ranks."""

import pytest

from msgengine.tb.studies import scale


@pytest.mark.signoff
def test_memory_grows_with_ranks_and_with_bytes():
    figures = scale.measure((2, 4), (1 << 20, 8 << 20)).figures
    assert 15 < figures["mb_per_rank"].value < 60  # 16 engines and 12 doorbell units, with SRAMs
    assert 2 < figures["mb_per_mib"].value < 10  # input, output, and what the host holds
