import numpy as np
import pytest

import msgengine
from msgengine.sw.errors import UsageError
from msgengine.sw.topology import Topology
from msgengine.sw.topology_file import read_topology


@pytest.fixture
def file(tmp_path):
    def write(content):
        path = tmp_path / "rack.toml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def test_racks_fill_in_order():
    topology = Topology(40)
    assert topology.racks == [range(16), range(16, 32), range(32, 40)]
    assert topology.nics_between(16, 31) == range(10)
    assert topology.nics_between(15, 16) == range(10, 12)
    assert Topology(4, scale_out_nics=12).nics_between(0, 1) == range(12)


@pytest.mark.parametrize(
    ("topology", "nics"),
    [(Topology(1), 10), (Topology(16), 10), (Topology(17), 12), (Topology(4, rack_size=1), 2)],
)
def test_the_limit_counts_the_nics_that_reach_a_peer(topology, nics):
    assert topology.payload_gb_per_s == pytest.approx(nics * 98.0373)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_files_as_people_save_them(file, encoding, newline):
    lines = ["version = 1", "", "# 2 \N{MICRO SIGN}s", "Ranks = 32", "path-ns = 1_000.5  # slow"]
    path = file(newline.join(lines).encode(encoding))
    assert read_topology(path) == Topology(32, path_ns=1000.5)


@pytest.mark.parametrize(
    ("text", "up", "out"),
    [
        ("", 10, 2),
        ("scale_up_nics = 8", 8, 4),
        ("scale_out_nics = 12", 0, 12),
        ("scale_up_nics = 3\nscale_out_nics = 1", 3, 1),
        ("nics = 4\nscale_up_nics = 1", 1, 3),
    ],
)
def test_nic_splits(file, text, up, out):
    topology = read_topology(file(text), 2)
    assert (len(topology.scale_up), len(topology.scale_out)) == (up, out)


def test_the_caller_overrides_the_file_and_the_file_the_default(file):
    assert read_topology(file("ranks = 8"), 2).ranks == 2
    assert read_topology(file("ranks = 8"), default_ranks=4).ranks == 8
    assert read_topology(file(""), default_ranks=4).ranks == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("hbm_latency = 3", "unknown key 'hbm_latency'; did you mean hbm_latency_ns"),
        ("zzz = 3", "unknown key 'zzz'; choose from version, "),
        ("RACK_SIZ = 3", "did you mean rack_size"),
        ("[timing]\npath_ns = 3", r"unknown table \[timing\]"),
        ("version = 2\nnew_key = 1", "version is 2"),
        ('version = "1"', "version must be a number, not '1'"),
        ("path_ns = -1", "path_ns must be from 0"),
        ("path_ns = nan", "path_ns must be from 0"),
        ("hbm_tb_per_s = 0", "hbm_tb_per_s must be from"),
        ("path_ns = '500 ns'", "path_ns must be a number"),
        ("engines = true", "engines must be a whole number"),
        ("engines = 17", "engines must be from 1 to 16"),
        ("ranks = 0", "ranks must be from 1"),
        ("bandwidth_limits = 0", "bandwidth_limits must be true or false"),
        ("scale_up_nics = 10\nscale_out_nics = 4", "add up to 14, but a rank has 12"),
        ("nics = 2\nscale_out_nics = 3", "has only 2 NICs"),
        ("rack_size = 1\nscale_out_nics = 0", "nothing joins them"),
        ("nics = 2\nNICS = 2", "nics is given twice"),
        ("nics: 2", "line 1"),
        pytest.param("a = " + "[" * 30_000, "nested too deeply", id="deep"),
        pytest.param("#" * 70_000, "larger than 64 KiB", id="long"),
    ],
)
def test_refusals_name_the_file_and_the_key(file, text, message):
    with pytest.raises(UsageError, match=rf"rack\.toml: .*{message}"):
        read_topology(file(text), 2)


def test_a_missing_file(tmp_path):
    with pytest.raises(UsageError, match=r"none\.toml: No such file"):
        msgengine.Cluster(2, "reference", topology=tmp_path / "none.toml")


def test_only_payload_between_racks_counts_as_crossing(file):
    arrays = [np.ones(1000, np.float32)] * 2
    for rack_size, crossing in ((1, 8000), (2, 0)):
        path = file(f"ranks = 2\nscale_up_nics = 0\nrack_size = {rack_size}")
        with msgengine.Cluster(sim="reference", topology=path) as cluster:
            assert cluster.all_reduce(arrays, algorithm="ring").cross_rack_bytes == crossing


def test_a_name_that_no_file_can_have():
    with pytest.raises(UsageError, match="null byte"):
        read_topology("a\0b")
