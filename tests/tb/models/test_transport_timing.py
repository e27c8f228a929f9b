"""Closed forms, at the default timing."""

import math

import pytest

from msgengine.hw.abi.wqe import Opcode
from msgengine.sw.device import Endpoint, Region
from msgengine.tb.models.memory import Memory
from msgengine.tb.models.transport import Transport

CLOCK_GHZ = 1.9
PAYLOAD_RATE = 100 * 4096 / (4096 + 82)
MIB = 1 << 20


def rate(completions):
    """In GB/s, from the first completion to the last."""
    ordered = sorted(completions, key=lambda each: each["cycle"])
    cycles = ordered[-1]["cycle"] - ordered[0]["cycle"]
    return sum(each["length"] for each in ordered[1:]) / cycles * CLOCK_GHZ


def test_latency_of_a_small_write(network):
    start = network.now
    network.post(0, Opcode.WRITE, length=8)
    network.run()
    there = 150 + 300 + (8 + 82) / 100 + 500 + 150 + 300
    back = 150 + 86 / 100 + 500 + 150
    assert network.completions[0, 0][0]["cycle"] - start == math.ceil((there + back) * CLOCK_GHZ)


@pytest.mark.parametrize("opcode", [Opcode.WRITE, Opcode.SEND, Opcode.WRITE_IMM])
@pytest.mark.parametrize("length", [32 << 10, MIB])
def test_messages_on_one_qp_fill_the_link(make_network, opcode, length):
    network = make_network(delay=10)
    network.connect()
    for _ in range(12):
        network.post(1, Opcode.RECV, length=length)
        network.post(0, opcode, length=length)
    network.run()
    assert rate(network.completions[0, 0]) == pytest.approx(PAYLOAD_RATE, rel=0.001)


def test_acknowledgements_take_their_share_of_a_full_link(network):
    for rank in (0, 1) * 20:
        network.post(rank, Opcode.WRITE, length=MIB)
    network.run()
    expected = 100 * 4096 / (4096 + 82 + 86 / 16)
    assert rate(network.completions[0, 0]) == pytest.approx(expected, rel=0.0003)


def test_two_senders_share_one_receiver(make_network):
    network = make_network(ranks=3)
    for rank in (1, 2):
        network.connect(rank, 0, qp=rank)
    for rank in (1, 2) * 4:
        network.post(rank, Opcode.WRITE, qp=rank, length=MIB)
    network.run()
    for rank in (1, 2):
        assert rate(network.completions[rank, rank]) == pytest.approx(PAYLOAD_RATE / 2, rel=0.002)


def test_qps_alternate_by_packet(network):
    network.connect(qp=1)
    network.post(0, Opcode.WRITE, length=MIB)
    network.post(0, Opcode.WRITE, qp=1, length=MIB)
    network.run()
    first, second = (network.completions[0, qp][0]["cycle"] for qp in (0, 1))
    assert abs(first - second) == pytest.approx((4096 + 82) / 100 * CLOCK_GHZ, abs=1)


def test_answers_may_be_given_a_lookahead_late_and_in_any_order_of_nics(make_network):
    network = make_network(ranks=3, delay=5)
    for rank in (1, 2):
        for end, peer in ((rank, 0), (0, rank)):
            network.transport.connect(Endpoint(end, 0, rank), Endpoint(peer, 0, rank), 0)
    network.run()
    for rank in (1, 2) * 3:
        network.post(rank, Opcode.SEND, qp=rank, length=20_000)
    network.run()
    for rank in (1, 2) * 3:
        network.post(0, Opcode.RECV, qp=rank, length=20_000)
    network.run()
    assert network.transport.payload_bytes == 120_000

    commands = []
    replay = Transport(
        network.topology,
        [Memory() for _ in range(3)],
        lambda cycle, rank, nic, word: commands.append((cycle, rank, word)),
    )
    for rank in range(3):
        replay.add_region(rank, Region(1, 0, 1 << 30))
    for rank in (1, 2):
        for end, peer in ((rank, 0), (0, rank)):
            replay.connect(Endpoint(end, 0, rank), Endpoint(peer, 0, rank), 0)
    quantum = replay.lookahead
    assert quantum == 285
    for start in range(0, network.now + quantum, quantum):
        replay.run_until(start + quantum - 1)
        answers = [each for each in network.answers if start <= each[0] < start + quantum]
        for cycle, rank, answer, request in sorted(answers, key=lambda each: -each[1]):
            replay.answer(cycle, rank, 0, answer, request)
    assert commands == network.commands
