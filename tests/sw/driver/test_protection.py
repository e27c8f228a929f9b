"""On the RTL, no remote write lands outside a registered region."""

from dataclasses import replace

import pytest

from msgengine import Cluster, DeviceError, Status, Subgraph
from msgengine.hw.abi.memory import HBM, SRAM
from msgengine.hw.abi.wqe import WQES, Opcode
from msgengine.sw.device import Region
from msgengine.sw.topology import Topology

BASE, SIZE, MARGIN = (1 << 32) - 1000, 3000, 8192
TOP = WQES[Opcode.WRITE]["remote_addr"].max + 1
REFUSED = Status.REMOTE_ACCESS


class Victim:
    """Rank 0 writes ones into rank 1, whose region lies across 2^32 in blank memory."""

    def __init__(self, cluster):
        self.driver, self.stream = cluster.driver, cluster.driver.stream()
        self.device = self.driver.simulation.devices[1]
        self.qps = self.stream.connect(0, 1)
        self.source = self.driver.allocate(0, 1 << 16)
        self.source.write(b"\1" * self.source.size)
        self.target = self.driver.allocate(1, SIZE, addr=BASE)

    def start(self, addr, length, key=None, verb="write"):
        writer, receiver = Subgraph(), Subgraph()
        key = self.target.key if key is None else key
        getattr(writer, verb)(self.qps[0], self.source.addr, length, self.source.key, addr, key)
        if verb == "write_imm":
            receiver.recv(self.qps[1], 0, 0, 0)
        self.stream.submit(self.stream.load({0: writer, 1: receiver}))

    def finish(self):
        try:
            self.stream.wait()
        except DeviceError as error:
            return error.record.status
        return Status.OK

    def write(self, *arguments, **options):
        self.start(*arguments, **options)
        return self.finish()

    def placed(self):
        return self.driver.simulation.traffic().payload_bytes

    def ones(self):
        """The offsets from BASE that have been written."""
        around = self.device.read_memory(BASE - MARGIN, SIZE + 2 * MARGIN)
        return [at - MARGIN for at, byte in enumerate(around) if byte]


@pytest.fixture
def victim():
    topology = replace(Topology.small(2), nics=1, packet_payload_bytes=256, hbm_latency_ns=100)
    with Cluster(topology=topology) as cluster:
        yield Victim(cluster)


@pytest.mark.parametrize("verb", ["write", "write_imm"])
def test_one_byte_past_either_edge_and_nothing_is_written(victim, verb):
    for offset, length in [
        (-1, 1),
        (-1, 2),
        (SIZE, 1),
        (SIZE - 1, 2),
        (0, SIZE + 1),
        (-1, SIZE + 2),
    ]:
        assert victim.write(BASE + offset, length, verb=verb) is REFUSED, (offset, length)
    assert victim.ones() == []
    assert {victim.write(BASE + at, 1, verb=verb) for at in (0, SIZE - 1)} == {Status.OK}
    assert victim.ones() == [0, SIZE - 1]
    assert victim.write(BASE, SIZE, verb=verb) is Status.OK
    assert victim.ones() == list(range(SIZE))


def test_no_address_wraps_round_into_a_region(victim):
    victim.device.add_region(Region(100, 0, 1 << 20))
    victim.device.add_region(Region(101, HBM.stop - 64, 64))
    victim.device.add_region(Region(102, SRAM.stop - 64, 64))
    for addr, key in [(TOP - 8, 100), (1 << 32, 100), (HBM.stop - 8, 101), (SRAM.stop - 8, 102)]:
        assert victim.write(addr, 16, key) is REFUSED, hex(addr)
    assert victim.write(BASE + (1 << 32), 16) is REFUSED
    assert victim.placed() == 0


def test_length_0_needs_no_key_and_writes_nothing(victim):
    for addr, key in [(BASE + SIZE, None), (TOP - 1, None), (BASE, 12345)]:
        assert victim.write(addr, 0, key) is Status.OK
    assert victim.placed() == 0


def test_only_the_regions_own_key_opens_it(victim):
    neighbour = victim.driver.allocate(1, 64, addr=BASE + SIZE)
    victim.device.add_region(Region(100, BASE, SIZE, remote_write=False))
    for key in (0, neighbour.key, victim.source.key, 100, victim.target.key | 1 << 31):
        assert victim.write(BASE, 8, key) is REFUSED, key
    assert victim.write(BASE + SIZE - 4, 8) is REFUSED, "two regions do not make one"
    assert victim.placed() == 0


def test_a_stale_key_is_refused_when_its_memory_is_in_use_again(victim):
    assert victim.write(BASE, 1) is Status.OK
    victim.target.free()
    again = victim.driver.allocate(1, SIZE, addr=BASE)
    assert victim.write(BASE + 1, 1) is REFUSED
    assert victim.write(BASE + 2, 1, again.key) is Status.OK
    assert victim.ones() == [0, 2]


@pytest.mark.parametrize("packets", [1, 6, 11])
def test_nothing_lands_after_a_region_is_freed_with_packets_in_flight(victim, packets):
    victim.start(BASE, SIZE)
    while victim.placed() < 256 * packets:
        victim.driver.simulation.advance(1)
    assert victim.ones() == [], "those writes are still on their way to memory"
    victim.target.free()
    victim.driver.allocate(1, SIZE, addr=BASE).write(bytes(SIZE))
    assert victim.finish() is REFUSED
    assert victim.ones() == []


def test_a_recv_is_held_to_its_region_too(victim):
    sender, receiver = Subgraph(), Subgraph()
    sender.send(victim.qps[0], victim.source.addr, SIZE, victim.source.key)
    receiver.recv(victim.qps[1], BASE + 1, SIZE, victim.target.key)
    victim.stream.submit(victim.stream.load({0: sender, 1: receiver}))
    assert victim.finish() is Status.LOCAL_ACCESS
    assert victim.placed() == 0
