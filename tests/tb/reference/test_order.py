"""The reference keeps every ordering that is promised, and breaks the others under some seeds."""

import numpy as np
import pytest

from msgengine import Cluster, Subgraph, UsageError
from msgengine.hw.abi.posted import Target
from msgengine.hw.abi.registers import EngineRegisters

SEEDS = range(30)


def outcome(write_graph, seed):
    """The third of three locations, of which the first holds 7."""
    with Cluster(1, "reference", engines=1, seed=seed) as cluster:
        stream, buffer, graph = cluster.driver.stream(), cluster.driver.allocate(0, 24), Subgraph()
        buffer.write(np.array([7, 0, 0], np.uint64))
        write_graph(graph, *(buffer.addr + 8 * n for n in range(3)), buffer.key, stream)
        stream.submit(stream.load({0: graph}))
        stream.wait()
        return int(buffer.read(np.uint64)[2])


def outcomes(write_graph):
    return {outcome(write_graph, seed) for seed in SEEDS}


@pytest.mark.parametrize(
    ("first", "nops", "second", "expected"),
    [
        ({}, 0, {}, {0, 7}),
        ({}, 0, {"wqe_sync": 1}, {7}),
        ({}, 1, {"wqe_sync": 1}, {0, 7}),
        ({}, 1, {"wqe_sync": 2}, {7}),
        ({"fence": True}, 1, {}, {7}),
        ({}, 0, {"fence": True}, {0, 7}),
        ({}, 1, {"sync": True}, {7}),
        ({}, 0, {"rx_sync": True}, {0, 7}),
        ({}, 62, {}, {0, 7}),
        ({}, 63, {}, {7}),
    ],
)
def test_a_copy_of_a_copy(first, nops, second, expected):
    def write_graph(graph, a, b, c, key, stream):
        graph.copy(b, a, 8, **first)
        for _ in range(nops):
            graph.nop()
        graph.copy(c, b, 8, **second)

    assert outcomes(write_graph) == expected


@pytest.mark.parametrize(
    ("send", "copy", "expected"),
    [
        ({"wqe_sync": 2}, {"rx_sync": True}, {7}),
        ({}, {"rx_sync": True}, {0, 7}),
        ({"wqe_sync": 2}, {}, {0, 7}),
    ],
)
def test_a_message_between_two_copies(send, copy, expected):
    def write_graph(graph, a, b, c, key, stream):
        out, back = stream.connect(0, 0)
        graph.copy(c, a, 8)
        graph.recv(back, b, 8, key)
        graph.send(out, c, 8, key, **send)
        graph.nop(wqe_sync=3)
        graph.copy(c, b, 8, **copy)

    assert outcomes(write_graph) == expected


def test_a_wait_holds_its_subgraph():
    def write_graph(graph, a, b, c, key, stream):
        graph.copy(b, a, 8)
        graph.wait(b, ">=", 3, subtract=True)
        graph.copy(c, b, 8)

    assert outcomes(write_graph) == {4}


def test_a_seed_repeats_its_order():
    def write_graph(graph, a, b, c, key, stream):
        graph.copy(b, a, 8)
        graph.copy(c, b, 8)

    first, second = ([outcome(write_graph, seed) for seed in SEEDS] for _ in range(2))
    assert first == second


def test_a_register_that_is_not_modelled_refuses():
    with Cluster(1, "reference") as cluster, pytest.raises(UsageError, match="RTL simulator"):
        device = cluster.driver.simulation.devices[0]
        device.read_register(Target.ENGINE, 0, EngineRegisters.BUSY_CYCLES.address())
