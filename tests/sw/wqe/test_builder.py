"""The builder's bytes, against literals."""

import struct

import numpy as np
import pytest

from msgengine import Subgraph, UsageError


def words(graph):
    """The last WQE as 64-bit words, without trailing zeros."""
    return np.trim_zeros(list(struct.unpack("<8Q", bytes(graph)[-64:])), "b")


@pytest.mark.parametrize(
    ("verb", "arguments", "options", "expected"),
    [
        ("nop", (), {}, [0x0101]),
        ("nop", (), {"fence": True, "sync": True, "wqe_sync": 3}, [0x3_0005_0101]),
        ("nop", (), {"rx_sync": True}, [0x2_0101]),
        ("send", (1, 2, 3, 4), {}, [0x0110, 0x1_0000_0003, 2, 0, 4]),
        ("recv", (1, 2, 3, 4), {}, [0x0111, 0x1_0000_0003, 2, 0, 4]),
        ("write", (1, 2, 3, 4, 5, 6), {}, [0x0112, 0x1_0000_0003, 2, 5, 0x6_0000_0004]),
        ("write_imm", (1, 2, 3, 4, 5, 6, 7), {}, [0x0113, 0x1_0000_0003, 2, 5, 0x6_0000_0004, 7]),
        ("reduce", (1, 2, 3, 4, "bf16"), {}, [0x0120, 0x02_0102_0000_0004, 1, 2, 3]),
        ("reduce", (1, 2, 3, 4, np.int32), {}, [0x0120, 0x02_0104_0000_0004, 1, 2, 3]),
        (
            "reduce",
            (1, 2, 3, 4, "bf16", "scaled_sum"),
            {"sources": 16, "stride": 5, "scale": 0.5},
            [0x0120, 0x10_0802_0000_0004, 1, 2, 3, 5, 0x3F00_0000],
        ),
        (
            "reduce",
            (1, 2, 3, 4, "double", "scaled_sum"),
            {"scale": -2},
            [0x0120, 0x02_0805_0000_0004, 1, 2, 3, 0, 0xC000 << 48],
        ),
        ("copy", (1, 2, 3), {}, [0x0121, 3, 1, 2]),
        ("set", (8, 2**64 - 1), {"add": True}, [0x0130, 1 << 40, 8, 2**64 - 1]),
        ("wait", (8, ">=", 5), {"subtract": True}, [0x0131, 0x0106 << 32, 8, 5]),
        ("wait", (8, "!=", 5), {"no_watchdog": True}, [0x0131, 0x0202 << 32, 8, 5]),
    ],
)
def test_each_verb(verb, arguments, options, expected):
    graph = Subgraph()
    getattr(graph, verb)(*arguments, **options)
    assert words(graph) == expected


@pytest.mark.parametrize(("op", "scale"), [("sum", 2), ("scaled_sum", None), ("scaled_sum", "2")])
def test_scale_is_a_number_for_scaled_sums_only(op, scale):
    with pytest.raises(UsageError, match=r"WQE 0 \(REDUCE\): scale"):
        Subgraph().reduce(0, 0, 0, 1, "float32", op, scale=scale)


@pytest.mark.parametrize(
    ("dtype", "scale"), [("bf16", 1e39), ("float64", 1 << 1024)], ids=("32", "64")
)
def test_a_scale_that_does_not_fit_is_refused(dtype, scale):
    with pytest.raises(UsageError, match=r"WQE 0 \(REDUCE\): scale is .* beyond a binary"):
        Subgraph().reduce(0, 0, 0, 1, dtype, "scaled_sum", scale=scale)


def test_a_handle_becomes_a_distance():
    graph = Subgraph()
    first = graph.nop()
    assert graph.raw(b"\xff" * 128).index == 2
    graph.nop(wqe_sync=first)
    assert (len(graph), words(graph)) == (4, [0x3_0000_0101])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda g: g.copy(0, 0, 2**32), r"WQE 0 \(COPY\): length must be from 0 to 4294967295"),
        (lambda g: g.copy(-1, 0, 1), "dst must be"),
        (lambda g: g.copy(0, 0, 1.5), "whole number"),
        (lambda g: g.nop(fense=True), "unknown argument 'fense'"),
        (lambda g: g.nop(wqe_sync=Subgraph().nop()), "another subgraph"),
        (lambda g: g.wait(0, "=>", 1), "unknown comparison"),
        (lambda g: g.reduce(0, 0, 0, 1, "fp8"), "unknown element type"),
        (lambda g: g.raw(bytes(65)), "65 bytes"),
        (lambda g: g.raw("0" * 64), "must be bytes"),
    ],
)
def test_a_mistake_adds_nothing(mistake, message):
    graph = Subgraph()
    with pytest.raises(UsageError, match=message):
        mistake(graph)
    assert bytes(graph) == b""
