"""Verbs semantics."""

import random

import pytest

from msgengine.hw.abi.link import COMMAND, Command
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import Opcode
from msgengine.sw.device import Endpoint, Region
from msgengine.sw.errors import UsageError
from msgengine.tb.models.transport.wire import PIPELINE_REQUESTS

OK, FLUSHED = Status.OK, Status.FLUSHED
DATA = random.Random(1).randbytes(100_000)


@pytest.mark.parametrize("length", [0, 1, 4095, 4096, 4097, 100_000])
def test_a_send_fills_the_start_of_its_recv(network, length):
    network.memories[0].write(3, DATA)
    network.post(1, Opcode.RECV, local_addr=7, length=200_000)
    network.post(0, Opcode.SEND, local_addr=3, length=length)
    assert network.run()
    assert network.memories[1].read(6, length + 2) == b"\0" + DATA[:length] + b"\0"
    for rank in (0, 1):
        (completion,) = network.completions[rank, 0]
        assert (completion["status"], completion["length"]) == (OK, length)
    assert network.transport.payload_bytes == length


@pytest.mark.parametrize("rank", [0, 1])
def test_data_is_in_memory_at_either_completion(network, rank):
    network.memories[0].write(0, DATA)
    network.post(1, Opcode.RECV, length=len(DATA))
    network.post(0, Opcode.SEND, length=len(DATA))
    network.run(until=lambda: network.completions[rank, 0])
    assert network.memories[1].read(0, len(DATA)) == DATA


def test_a_source_is_read_as_it_is_sent(network):
    network.memories[0].write(0, b"\1" * 100_000)
    network.post(0, Opcode.WRITE, length=100_000)
    network.run(1000)
    network.memories[0].write(0, b"\2" * 100_000)
    network.run()
    assert network.memories[1].read(0, 100_000)[::99_999] == b"\1\2"


def test_write_imm_places_its_data_once_and_before_it_has_a_recv(network):
    network.memories[0].write(0, DATA)
    network.post(0, Opcode.WRITE_IMM, length=len(DATA), imm=77)
    assert network.run()
    assert network.memories[1].read(0, len(DATA)) == DATA
    assert network.statuses(0) == []

    network.memories[1].write(len(DATA) - 4, b"used")
    network.post(1, Opcode.RECV, lkey=99)
    network.run()
    (recv,) = network.completions[1, 0]
    assert (recv["status"], recv["has_imm"], recv["imm"], recv["length"]) == (OK, 1, 77, len(DATA))
    assert network.statuses(0) == [OK]
    assert network.memories[1].read(len(DATA) - 4, 4) == b"used"


def test_a_missing_recv_parks_only_its_qp_and_nothing_polls(network):
    network.connect(qp=1)
    network.memories[0].write(0, DATA)
    network.post(0, Opcode.SEND, length=len(DATA))
    network.post(0, Opcode.WRITE, length=8, remote_addr=1 << 20)
    network.post(0, Opcode.WRITE, qp=1, length=8, remote_addr=2 << 20)
    assert network.run()
    assert (network.statuses(0), network.statuses(0, qp=1)) == ([], [OK])
    assert network.transport.payload_bytes == 8

    network.post(1, Opcode.RECV, length=len(DATA))
    network.run()
    assert network.statuses(0) == [OK, OK]
    assert network.memories[1].read(0, len(DATA)) == DATA


def test_more_parked_qps_than_the_pipeline_holds_block_nothing(network):
    parked = range(1, 3 * PIPELINE_REQUESTS)
    for qp in parked:
        network.connect(qp=qp)
    for qp in parked:
        network.post(0, Opcode.SEND, qp, length=500_000)
    network.post(0, Opcode.WRITE, length=8)
    assert network.run()
    assert network.statuses(0) == [OK]


def test_a_send_longer_than_its_recv_fails_on_both_sides(network):
    network.memories[0].write(0, DATA)
    for _ in range(2):
        network.post(1, Opcode.RECV, length=9_999)
        network.post(0, Opcode.SEND, length=10_000)
    network.run()
    assert network.statuses(0) == [Status.REMOTE_LENGTH, FLUSHED]
    assert network.statuses(1) == [Status.LOCAL_LENGTH, FLUSHED]
    assert network.transport.payload_bytes == 0


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"lkey": 2, "local_addr": 1000}, OK),
        ({"lkey": 9}, Status.LOCAL_ACCESS),
        ({"lkey": 2, "local_addr": 999}, Status.LOCAL_ACCESS),
        ({"lkey": 2, "local_addr": 1001}, Status.LOCAL_ACCESS),
        ({"lkey": 3}, OK),
        ({"rkey": 2, "remote_addr": 1000}, OK),
        ({"rkey": 9}, Status.REMOTE_ACCESS),
        ({"rkey": 2, "remote_addr": 999}, Status.REMOTE_ACCESS),
        ({"rkey": 2, "remote_addr": 1001}, Status.REMOTE_ACCESS),
        ({"rkey": 3}, Status.REMOTE_ACCESS),
        ({"rkey": 4}, Status.REMOTE_ACCESS),
        ({"lkey": 9, "rkey": 9, "remote_addr": 2**40 - 1, "length": 0}, OK),
    ],
)
def test_keys_and_bounds_fail_in_their_turn(network, fields, status):
    for rank in (0, 1):
        network.transport.add_region(rank, Region(2, 1000, 5000))
        network.transport.add_region(rank, Region(3, 0, 5000, remote_write=False))
        network.transport.add_region(rank, Region(4, 0, 5000))
        network.transport.remove_region(rank, 4)
    network.post(0, Opcode.WRITE, length=1)
    network.post(0, Opcode.WRITE, **{"length": 5000, **fields})
    network.post(0, Opcode.WRITE, length=1)
    network.run()
    assert network.statuses(0) == [OK, status, OK if status == OK else FLUSHED]
    assert status == OK or network.transport.payload_bytes == 1


def test_a_recv_with_a_bad_key_fails_its_send(network):
    network.post(1, Opcode.RECV, length=8, lkey=9)
    network.post(0, Opcode.SEND, length=8)
    network.run()
    assert network.statuses(0) + network.statuses(1) == [Status.REMOTE_FAILED, Status.LOCAL_ACCESS]


@pytest.mark.parametrize("cycles", range(0, 8000, 250))
def test_nothing_is_written_after_a_flush_completes(network, cycles):
    network.post(1, Opcode.RECV, length=200_000)
    network.post(0, Opcode.SEND, length=200_000)
    network.run(cycles)
    network.flush(1)
    network.run(until=lambda: network.completions[1, 0])
    placed = network.transport.payload_bytes
    assert network.run()
    assert network.transport.payload_bytes == placed
    outcome = network.statuses(0) + network.statuses(1)
    assert outcome in ([OK, OK], [Status.REMOTE_FAILED, FLUSHED])


@pytest.mark.parametrize("opcode", [Opcode.SEND, Opcode.WRITE_IMM])
@pytest.mark.parametrize("cycles", range(0, 6000, 150))
def test_a_sender_without_a_recv_learns_that_its_peer_closed(network, opcode, cycles):
    network.post(0, opcode, length=8)
    network.run(cycles)
    network.flush(1)
    network.run()
    assert network.statuses(0) == [Status.REMOTE_FAILED]


def test_an_end_that_was_never_opened_refuses(network):
    network.transport.connect(Endpoint(0, 0, 5), Endpoint(1, 0, 5), 0)
    network.run()
    network.post(0, Opcode.WRITE, qp=5, length=8)
    network.run()
    assert network.statuses(0, qp=5) == [Status.REMOTE_FAILED]


def test_packets_of_an_old_epoch_are_dropped(make_network):
    network = make_network(path_ns=5000)
    network.connect()
    network.memories[0].write(0, b"old new")
    network.post(0, Opcode.SEND, length=3)
    network.run(2000)
    network.connect(epoch=1)
    network.post(1, Opcode.RECV, length=3)
    network.post(0, Opcode.SEND, local_addr=4, length=3)
    network.run()
    assert (network.statuses(0), network.statuses(1)) == ([FLUSHED, OK], [OK])
    assert network.memories[1].read(0, 3) == b"new"


def test_bad_set_up_is_refused(network):
    with pytest.raises(UsageError, match="no QP 0 on NIC 1 of rank 1"):
        network.transport.connect(Endpoint(0, 0, 0), Endpoint(1, 1, 0), 0)
    with pytest.raises(UsageError, match="not wholly in HBM"):
        network.transport.add_region(0, Region(5, (216 << 30) - 1, 2))


@pytest.mark.parametrize("seed", range(30))
def test_random_traffic_arrives_in_order_after_a_reset(make_network, seed):
    rng = random.Random(seed)
    timing = {name: rng.choice([1, 20, 300]) for name in ("nic_pipeline_ns", "path_ns")}
    network = make_network(delay=rng.choice([0, 3, 500]), packet_payload_bytes=256, **timing)
    for memory in network.memories:
        memory.write(0, DATA)
    for epoch in range(2):
        for qp in range(3):
            network.connect(qp=qp, epoch=epoch)
        network.completions.clear()
        expected = _post_random_traffic(network, rng, base=1 + epoch << 20)
    assert network.run()

    for rank, addr, data in expected:
        assert network.memories[rank].read(addr, len(data)) == data
    for completions in network.completions.values():
        sends = [each["tag"] for each in completions if each["opcode"] != Opcode.RECV]
        assert sends == sorted(sends)
        assert {each["status"] for each in completions} == {OK}
    done = [each for group in network.completions.values() for each in group]
    assert sum(each["opcode"] != Opcode.RECV for each in done) == len(expected)
    for rank in (0, 1):
        words = [word for _, to, word in network.commands if to == rank]
        pulls = sum(COMMAND["command"].get(word) == Command.PULL_SEND for word in words)
        handed = sum(to == rank and answer & 15 == 1 for _, to, answer, _ in network.answers)
        assert pulls - handed == PIPELINE_REQUESTS


def _post_random_traffic(network, rng, base):
    """RECVs come late at random. Returns where which bytes must land."""
    expected, recvs = [], []
    for index in range(60):
        rank, qp, length = rng.randrange(2), rng.randrange(3), rng.choice([0, 1, 256, 700, 6000])
        opcode = rng.choice([Opcode.SEND, Opcode.WRITE, Opcode.WRITE_IMM])
        source, target = rng.randrange(50_000), base + index * 8192
        network.post(rank, opcode, qp, local_addr=source, length=length, remote_addr=target)
        expected.append((1 - rank, target, DATA[source : source + length]))
        if opcode != Opcode.WRITE:
            recvs.append((1 - rank, qp, target))
        while recvs and (rng.random() < 0.4 or index == 59):
            rank, qp, target = recvs.pop(0)
            network.post(rank, Opcode.RECV, qp, local_addr=target, length=8192)
        network.run(rng.choice([0, 10, 300, 3000]))
    return expected
