"""The transport on a network that loses packets."""

import random
from collections import Counter

import pytest

from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import Opcode
from msgengine.tb.models.transport.retry import RETRY_LIMIT
from msgengine.tb.models.transport.wire import Ack, Data, Missed, Nak, NotReady, Ready

OK = Status.OK
DATA = random.Random(1).randbytes(40_000)
FOREVER = 10**9


def lose(network, is_lost):
    """Returns how many packets of each type were sent."""
    seen = Counter()

    def intercept(packet):
        seen[type(packet[2])] += 1
        return is_lost(packet[2], seen[type(packet[2])])

    for rank, port in enumerate(network.transport.ports):
        port.intercept = intercept
        network.transport.nic(rank, 0).expect_losses()
    return seen


def nth(kind, *numbers):
    return lambda body, number: type(body) is kind and number in numbers


def send(network, length=None):
    network.memories[0].write(0, DATA)
    network.post(0, Opcode.SEND, length=length or len(DATA))


def test_a_gap_is_reported_once_and_the_sender_goes_back_to_it(network):
    seen = lose(network, nth(Data, 4))
    network.post(1, Opcode.RECV, length=len(DATA))
    send(network)
    network.run(until=lambda: network.statuses(0))
    assert network.now < network.transport.ports[0].timeout
    assert (seen[Missed], seen[Data]) == (1, 10 + 7)
    assert network.memories[1].read(0, len(DATA)) == DATA
    assert network.transport.payload_bytes == len(DATA)


def test_a_lost_last_packet_is_sent_again_after_the_timeout(network):
    seen = lose(network, nth(Data, 1))
    network.post(1, Opcode.RECV, length=8)
    send(network, 8)
    assert network.run()
    (completion,) = network.completions[0, 0]
    assert 1 < completion["cycle"] / network.transport.ports[0].timeout < 1.5
    assert (completion["status"], seen[Data]) == (OK, 2)


@pytest.mark.parametrize("opcode", [Opcode.SEND, Opcode.WRITE_IMM])
def test_a_duplicate_is_not_placed_and_takes_no_recv(network, opcode):
    seen = lose(network, nth(Ack, 1))
    for _ in range(2):
        network.post(1, Opcode.RECV, length=8)
    network.memories[0].write(0, b"original")
    network.post(0, opcode, length=8)
    network.run(until=lambda: network.statuses(1))
    network.memories[1].write(0, b"consumed")
    assert network.run()
    assert (seen[Data], network.statuses(0), network.statuses(1)) == (2, [OK], [OK])
    assert network.memories[1].read(0, 8) == b"consumed"


@pytest.mark.parametrize("kind", [NotReady, Ready])
def test_a_sender_is_not_left_parked(network, kind):
    lose(network, nth(kind, 1, 2))
    send(network)
    assert network.run(), "a parked sender must not poll"
    network.post(1, Opcode.RECV, length=len(DATA))
    assert network.run()
    assert network.statuses(0) + network.statuses(1) == [OK, OK]


def test_what_is_on_the_wire_when_losses_begin_is_covered_too(network):
    send(network)
    network.run()
    network.post(1, Opcode.RECV, length=len(DATA))
    network.run(1000)
    seen = lose(network, nth(Ready, 1))
    assert network.run()
    assert (seen[Ready], network.statuses(0)) == (2, [OK])


def test_a_lost_nak_keeps_its_cause_and_its_message(network):
    lose(network, lambda body, number: type(body) in (Ack, Nak) and number == 1)
    network.post(0, Opcode.WRITE, length=8)
    network.post(0, Opcode.WRITE, length=8, rkey=9)
    assert network.run()
    assert network.statuses(0) == [OK, Status.REMOTE_ACCESS]


def test_the_sender_gives_up(network):
    seen = lose(network, lambda *_: True)
    send(network, 8)
    send(network, 8)
    assert network.run(FOREVER)
    assert network.statuses(0) == [Status.RETRY_EXCEEDED, Status.FLUSHED]
    assert seen[Data] == 2 * (1 + RETRY_LIMIT)
    assert network.now < 1 << 24, "the usual watchdog must not come first"


def test_the_receiver_gives_up_on_a_parked_sender(network):
    send(network)
    network.run()
    seen = lose(network, lambda *_: True)
    network.post(1, Opcode.RECV, length=len(DATA))
    assert network.run(FOREVER)
    assert (network.statuses(1), seen[Ready]) == ([Status.RETRY_EXCEEDED], 1 + RETRY_LIMIT)


def test_timers_alone_change_no_time(make_network):
    def cycles(lossy):
        network = make_network()
        network.connect()
        if lossy:
            lose(network, lambda *_: False)
        for _ in range(20):
            network.post(0, Opcode.WRITE, length=200_000)
        network.run()
        return [each["cycle"] for each in network.completions[0, 0]]

    assert cycles(True) == cycles(False)


@pytest.mark.parametrize("seed", range(24))
def test_random_traffic_arrives_once_and_in_order(make_network, seed):
    """Slow commands make timeouts come too soon, so originals and copies cross."""
    rng = random.Random(seed)
    timing = {name: rng.choice([1, 20, 300]) for name in ("nic_pipeline_ns", "path_ns")}
    delay, per_ack = rng.choice([0, 3, 500, 4000]), rng.choice([1, 16])
    network = make_network(delay=delay, packet_payload_bytes=256, packets_per_ack=per_ack, **timing)
    network.connect()
    lose(network, lambda *_: rng.random() < 0.06)
    network.memories[0].write(0, DATA)
    messages, recvs = [], []
    for index in range(30):
        opcode = rng.choice([Opcode.SEND, Opcode.WRITE, Opcode.WRITE_IMM])
        length, target = rng.choice([0, 1, 256, 700, 3000]), index * 4096
        network.post(0, opcode, local_addr=index, length=length, remote_addr=target)
        messages.append((opcode, target, DATA[index : index + length]))
        recvs += [target] * (opcode != Opcode.WRITE)
        while recvs and (rng.random() < 0.4 or index == 29):
            network.post(1, Opcode.RECV, local_addr=recvs.pop(0), length=4096)
        network.run(rng.choice([0, 300, 3000, 30_000]))
    network.post(1, Opcode.RECV, length=4096)
    assert network.run(FOREVER)

    sent = [(each["status"], each["length"]) for each in network.completions[0, 0]]
    assert sent == [(OK, len(data)) for _, _, data in messages]
    received = [(each["status"], each["length"]) for each in network.completions[1, 0]]
    assert received == [(OK, len(data)) for opcode, _, data in messages if opcode != Opcode.WRITE]
    assert all(network.memories[1].read(addr, len(data)) == data for _, addr, data in messages)
    assert network.transport.payload_bytes == sum(len(data) for _, _, data in messages)
