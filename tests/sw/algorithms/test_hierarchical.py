"""What crosses between racks, as the transport counts it."""

import numpy as np
import pytest

from msgengine import Cluster


@pytest.mark.parametrize(
    ("ranks", "split", "copies"),
    [(32, "", 2), (40, "", 4), (32, "scale_up_nics = 7\nscale_out_nics = 5", 2)],
)
def test_one_copy_crosses_each_way_for_each_other_rack(
    ranks, split, copies, tmp_path, random_arrays
):
    (tmp_path / "racks.toml").write_text(f"engines = 1\n{split}")
    arrays = random_arrays(ranks, 1001, "int32")
    with Cluster(ranks, "reference", topology=tmp_path / "racks.toml") as cluster:
        result = cluster.all_reduce(arrays, algorithm="hierarchical")
    np.testing.assert_array_equal(result.outputs, [sum(arrays)] * ranks)
    assert result.cross_rack_bytes == copies * arrays[0].nbytes
