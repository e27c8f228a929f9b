"""Closed forms for the timed models, with the RTL driving them. Each rate is a slope."""

from dataclasses import replace

import pytest

from msgengine import Cluster, Subgraph
from msgengine.sw.topology import Topology

KIB = 1 << 10
NIC_GB_PER_S = 100 * 4096 / (4096 + 82)
PAIR = Topology(2, engines=1)


def cycles_of(cluster, stream, subgraphs):
    stream.submit(stream.load(subgraphs))
    return stream.wait().cycles


def write_gb_per_s(topology, links):
    """Over all of `links`, each the rank that writes to rank 0 and the NIC."""
    with Cluster(topology=topology) as cluster:
        stream, size = cluster.driver.stream(), 1024 * KIB
        buffers = [cluster.driver.allocate(rank, 2 * size) for rank in range(topology.ranks)]

        def cycles(length):
            graphs = {rank: Subgraph() for rank, _ in links}
            for rank, nic in links:
                qp, source, target = stream.connect(rank, 0, nic=nic)[0], buffers[rank], buffers[0]
                graphs[rank].write(qp, source.addr, length, source.key, target.addr, target.key)
            return cycles_of(cluster, stream, graphs)

        return len(links) * size / (cycles(2 * size) - cycles(size)) * topology.clock_ghz


def sum_tb_per_s(topology, memory):
    with Cluster(topology=topology) as cluster:
        stream, size = cluster.driver.stream(), 256 * KIB
        starts = [
            cluster.driver.allocate(0, 6 * size, memory=memory).addr
            for _ in range(topology.engines)
        ]

        def cycles(length):
            graphs = [Subgraph() for _ in starts]
            for graph, at in zip(graphs, starts, strict=True):
                graph.reduce(at, at + 2 * size, at + 4 * size, length // 4, "int32")
            return cycles_of(cluster, stream, {0: graphs})

        short, long = cycles(size), cycles(2 * size)
    tb_per_s = len(starts) * size * topology.clock_ghz / 1000
    return tb_per_s / (long - short), 2 * tb_per_s / long


def test_a_large_write_fills_its_nic_and_no_more():
    assert write_gb_per_s(PAIR, [(1, 0)]) == pytest.approx(NIC_GB_PER_S, rel=1e-4)


def test_ten_nics_carry_ten_times_as_much():
    links = [(1, nic) for nic in range(10)]
    assert write_gb_per_s(PAIR, links) == pytest.approx(10 * NIC_GB_PER_S, rel=1e-3)


def test_two_senders_share_the_receiving_nic():
    rate = write_gb_per_s(Topology(3, engines=1), [(1, 0), (2, 0)])
    assert rate == pytest.approx(NIC_GB_PER_S, rel=1e-4)


def test_nics_share_the_memorys_bandwidth():
    rate = write_gb_per_s(replace(PAIR, hbm_tb_per_s=0.15), [(1, nic) for nic in range(4)])
    assert rate == pytest.approx(150, rel=1e-3)


@pytest.mark.parametrize(("memory", "limit"), [("hbm", 6.1 / 3), ("sram", 4.5 / 3)])
def test_a_chips_sums_make_three_accesses_a_byte(memory, limit):
    """SRAM is slowed: at its own rate the ports are so nearly the limit that a slope takes MiBs."""
    slope, overall = sum_tb_per_s(Topology(1, nics=1, sram_tb_per_s=4.5), memory)
    assert overall < limit
    assert slope == pytest.approx(limit, rel=0.005)


def test_without_limits_only_the_ports_set_the_rate():
    slope, _ = sum_tb_per_s(Topology(1, nics=1, bandwidth_limits=False), "hbm")
    assert slope == pytest.approx(16 * 128 * 1.9 / 1000, rel=0.01)


def test_the_scale_out_network_adds_its_path_there_and_back():
    with Cluster(topology=PAIR) as cluster:
        stream, cycles = cluster.driver.stream(), []
        for nic in (9, 10):
            graph = Subgraph()
            graph.write(stream.connect(0, 1, nic=nic)[0], 0, 0, 0, 0, 0)
            cycles.append(cycles_of(cluster, stream, {0: graph}))
    assert cycles[1] - cycles[0] == 2 * 1500 * 1.9
