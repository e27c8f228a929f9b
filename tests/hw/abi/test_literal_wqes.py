"""WQEs written out by hand, without hw/abi, pin every field and rule on each decoder.

A WQE here is its 64-bit words in memory order, separated by "|". What is left out is zero.
"""

import json

import pytest

from msgengine import wqe

HEADER = {"version": 1, "fence": 0, "rx_sync": 0, "sync": 0, "wqe_sync": 0}
LOCAL = {"length": 0x01020304, "qp": 0x2345, "local_addr": 0x1112131415, "lkey": 0xA1A2A3A4}
REMOTE = {"remote_addr": 0xF122232425, "rkey": 0xB1B2B3B4}
LOCATION = {"addr": 0x1112131418, "value": 0xD1D2D3D4D5D6D7D8}

FIELDS = [
    ("0101 01", "NOP", {"opcode": 0x01, "fence": 1}),
    ("0101 02", "NOP", {"opcode": 0x01, "rx_sync": 1}),
    ("0101 0400 0180", "NOP", {"opcode": 0x01, "sync": 1, "wqe_sync": 0x8001}),
    ("1001 | 04030201 4523 | 1514131211 | | a4a3a2a1", "SEND", {"opcode": 0x10, **LOCAL}),
    ("1101 | 04030201 4523 | 1514131211 | | a4a3a2a1", "RECV", {"opcode": 0x11, **LOCAL}),
    (
        "1201 | 04030201 4523 | 1514131211 | 25242322f1 | a4a3a2a1 b4b3b2b1",
        "WRITE",
        {"opcode": 0x12, **LOCAL, **REMOTE},
    ),
    (
        "1301 | 04030201 4523 | 1514131211 | 25242322f1 | a4a3a2a1 b4b3b2b1 | c4c3c2c1",
        "WRITE_IMM",
        {"opcode": 0x13, **LOCAL, **REMOTE, "imm": 0xC1C2C3C4},
    ),
    (
        "2001 | 04030201 05 08 03 | 1814131211 | 2824232221 | 3834333231 | 4844434201 "
        "| 182d4454fb210940",
        "REDUCE",
        {"opcode": 0x20, "count": 0x01020304, "dtype": 5, "op": 8, "sources": 3}
        | {"dst": 0x1112131418, "src_a": 0x2122232428, "src_b": 0x3132333438}
        | {"stride": 0x0142434448, "scale": 0x400921FB54442D18},
    ),
    (
        "2101 | 04030281 | 1514131211 | 2524232221",
        "COPY",
        {"opcode": 0x21, "length": 0x81020304, "dst": 0x1112131415, "src": 0x2122232425},
    ),
    (
        "3001 | 00000000 00 01 | 1814131211 | d8d7d6d5d4d3d2d1",
        "SET",
        {"opcode": 0x30, "add": 1, **LOCATION},
    ),
    (
        "3101 | 00000000 06 01 | 1814131211 | d8d7d6d5d4d3d2d1",
        "WAIT",
        {"opcode": 0x31, "compare": 6, "subtract": 1, "no_watchdog": 0, **LOCATION},
    ),
    (
        "3101 | 00000000 01 02 | 1814131211 | d8d7d6d5d4d3d2d1",
        "WAIT",
        {"opcode": 0x31, "compare": 1, "subtract": 0, "no_watchdog": 1, **LOCATION},
    ),
    (
        "4001 | 04030281 4583 | d8d7d6d5d4d3d2d1 | 11 | 0022 | 000033 | 0000000000000084",
        "CALL",
        {"opcode": 0x40, "cycle_limit": 0x81020304, "routine": 0x8345, "arg0": 0xD1D2D3D4D5D6D7D8}
        | {"arg1": 0x11, "arg2": 0x2200, "arg3": 0x330000, "arg4": 0x84 << 56},
    ),
]

# The error, its code, a WQE that the rule just accepts, and one that it just rejects. They run as
# one subgraph in this order. HBM ends at 0x36_0000_0000; SRAM is 0x40_0000_0000 to 0x40_0c00_0000.
RULES = [
    ("BAD_WQE_SYNC", 0x05, "0101 0000 0000", "0101 0000 0200"),
    ("BAD_WQE_SYNC", 0x05, "0101 0000 0200", "0101 0000 0400"),
    ("BLANK_WQE", 0x01, "0101", ""),
    ("BAD_VERSION", 0x02, "0101", "0102"),
    ("BAD_OPCODE", 0x03, "0101", "ee01"),
    ("RESERVED_BITS", 0x04, "0101 04", "0101 08"),
    ("RESERVED_BITS", 0x04, "1301 | | | | | 01", "1201 | | | | | 01"),
    *(
        row
        for op in ("1001", "1101", "1201", "1301")
        for row in (
            ("BAD_QP", 0x06, f"{op} | 00000000 ff2f", f"{op} | 00000000 0030"),
            ("LOCAL_ADDR_RANGE", 0x20, f"{op} | 01 | ffffffff35", f"{op} | 02 | ffffffff35"),
        )
    ),
    ("BAD_DTYPE", 0x07, "2001 | 00000000 0c 01 02", "2001 | 00000000 0d 01 02"),
    ("BAD_OP", 0x08, "2001 | 00000000 01 08 02", "2001 | 00000000 01 09 02"),
    ("BAD_COMPARE", 0x09, "3101 | 00000000 06", "3101 | 00000000 07"),
    ("BAD_OP_FOR_DTYPE", 0x0A, "2001 | 00000000 04 05 02", "2001 | 00000000 01 05 02"),
    ("BAD_OP_FOR_DTYPE", 0x0A, "2001 | 00000000 02 08 02", "2001 | 00000000 04 08 02"),
    ("BAD_SOURCES", 0x0B, "2001 | 00000000 01 01 02", "2001 | 00000000 01 01 01"),
    ("BAD_SOURCES", 0x0B, "2001 | 00000000 01 01 10", "2001 | 00000000 01 01 11"),
    (
        "BAD_SCALE",
        0x0C,
        "2001 | 00000000 01 08 02 | | | | | 0000803f",
        "2001 | 00000000 01 01 02 | | | | | 0000803f",
    ),
    (
        "BAD_SCALE",
        0x0C,
        "2001 | 00000000 05 08 02 | | | | | 000000000000f03f",
        "2001 | 00000000 01 08 02 | | | | | 000000000000f03f",
    ),
    (
        "BAD_STRIDE",
        0x0D,
        "2001 | 02000000 01 01 03 | | | 0001 | 08",
        "2001 | 02000000 01 01 03 | | | 0001 | 04",
    ),
    ("BAD_CYCLE_LIMIT", 0x0E, "4001 | 01", "4001 | 00000000 01"),
    ("DST_MISALIGNED", 0x10, "2001 | 00000000 02 01 02 | 02", "2001 | 00000000 01 01 02 | 02"),
    (
        "SRC_A_MISALIGNED",
        0x11,
        "2001 | 00000000 01 01 02 | | 04",
        "2001 | 00000000 05 01 02 | | 04",
    ),
    (
        "SRC_B_MISALIGNED",
        0x12,
        "2001 | 00000000 08 01 02 | | | 01",
        "2001 | 00000000 03 01 02 | | | 01",
    ),
    ("ADDR_MISALIGNED", 0x13, "3001 | | 08", "3001 | | 04"),
    ("ADDR_MISALIGNED", 0x13, "3101 | 00000000 01 | 08", "3101 | 00000000 01 | 01"),
    (
        "STRIDE_MISALIGNED",
        0x14,
        "2001 | 00000000 01 01 03 | | | | 04",
        "2001 | 00000000 01 01 03 | | | | 02",
    ),
    ("DST_RANGE", 0x21, "2101 | 01 | 0000000040", "2101 | 01 | ffffffff3f"),
    (
        "DST_RANGE",
        0x21,
        "2001 | 01000000 01 01 02 | fcffff0b40",
        "2001 | 02000000 01 01 02 | fcffff0b40",
    ),
    (
        "SRC_A_RANGE",
        0x22,
        "2001 | 01000000 01 01 02 | | fcffffff35",
        "2001 | 01000000 01 01 02 | | 0000000036",
    ),
    (
        "SRC_B_RANGE",
        0x23,
        "2001 | 01000000 01 01 03 | | | f8ffffff35 | 04",
        "2001 | 01000000 01 01 04 | | | f8ffffff35 | 04",
    ),
    ("SRC_RANGE", 0x24, "2101 | 00 | | 0000000038", "2101 | 01 | | 0000000038"),
    ("ADDR_RANGE", 0x25, "3001 | | f8ffff0b40", "3001 | | 0000000c40"),
    ("ADDR_RANGE", 0x25, "3101 | 00000000 01 | f8ffffff35", "3101 | 00000000 01 | 0000000036"),
    ("SRC_A_OVERLAP", 0x30, "2001 | 02000000 01 01 02 | | 08", "2001 | 02000000 01 01 02 | | 04"),
    (
        "SRC_B_OVERLAP",
        0x31,
        "2001 | 02000000 01 01 03 | 0002 | | 0001 | 0001",
        "2001 | 02000000 01 01 03 | 0402 | | 0001 | 0001",
    ),
    ("SRC_OVERLAP", 0x32, "2101 | 10 | 10 | 20", "2101 | 10 | 10 | 1f"),
]


def literal(words):
    return b"".join(bytes.fromhex(word).ljust(8, b"\0") for word in words.split("|")).ljust(
        64, b"\0"
    )


@pytest.fixture(params=["verilator", "icarus", "reference"])
def sim(request):
    return request.param


def test_fields(sim):
    report = wqe.check(b"".join(literal(words) for words, _, _ in FIELDS), sim=sim)
    found = [(each.error, each.opcode, each.fields) for each in report.wqes]
    assert found == [(None, name, HEADER | fields) for _, name, fields in FIELDS]


def test_rules(sim):
    data = b"".join(literal(good) + literal(bad) for _, _, good, bad in RULES)
    report = wqe.check(data, subgraph=True, sim=sim)
    wanted = [verdict for name, code, _, _ in RULES for verdict in ((None, 0), (name, code))]
    assert [(each.error, each.status) for each in report.wqes] == wanted


def test_encoding():
    for words, _, fields in FIELDS:
        assert wqe.encode([fields]) == literal(words)


def test_nothing_is_left_unpinned():
    layout = json.loads(wqe.export("json"))
    assert {name for name, *_ in RULES} == {rule["error"] for rule in layout["rules"]}
    assert {name for _, name, _ in FIELDS} == set(layout["opcodes"])
