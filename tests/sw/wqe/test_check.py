"""What `check` says about the mistakes that encoders make."""

import struct

import numpy as np
import pytest

from msgengine import Subgraph, UsageError, wqe
from msgengine.hw.abi.rules import RULES
from msgengine.hw.abi.status import Status
from msgengine.sw.wqe.check import Reading
from msgengine.sw.wqe.check import check as check_with

SEND = "SEND length=4096 qp=3 local_addr=0x123456780 lkey=0x11"
REDUCE = "REDUCE dtype=float32 op=sum sources=2 dst=0x1000 src_a=0x2000 src_b=0x3000"
SCALED = REDUCE.replace("sum", "scaled_sum")
SEND_BYTES = wqe.encode(SEND)


def check(wqes, expect=None, **options):
    encoded = [wqe.encode(each) if isinstance(each, str) else each for each in (wqes, expect)]
    return wqe.check(*encoded, sim="reference", **options)


def packed_send(order, address=0x123456780):
    return struct.pack(f"{order}BB6xIH2xQ8xI28x", 0x10, 1, 4096, 3, address, 0x11)


def swapped(data, size):
    return b"".join(data[at : at + size][::-1] for at in range(0, len(data), size))


def test_a_rejection_names_field_bits_value_and_rule():
    [found] = check(REDUCE.replace("0x1000", "0x1002")).wqes
    assert str(found).splitlines()[1] == (
        "    DST_MISALIGNED (0x10): dst (bits 167:128) is 0x1002. Rule: must be a multiple of the "
        "size of one element or location. That is 4 bytes."
    )


@pytest.mark.parametrize(
    ("listing", "numbers"),
    [
        ("COPY length=2 dst=0x35ffffffff", "from 0x35ffffffff to 0x3600000000; HBM is 0x0 to"),
        (f"{REDUCE} count=4 stride=0x3600000000".replace("=2", "=3"), "0x3000 to 0x360000300f"),
        ("COPY length=16 dst=8", "A source is 0x0 to 0xf, and dst is 0x8 to 0x17"),
        ("NOP reserved=19,56-63", "bits 19,56-63 (first 0x08 in byte 2)"),
    ],
)
def test_a_rejection_gives_the_numbers_that_were_compared(listing, numbers):
    assert numbers in check(listing).wqes[0].rejection.message


def test_every_rule_is_explained():
    report = check(b"".join(vector.raw for vector in wqe.vectors()[1]), subgraph=True)
    rules = {rule.status: rule for rule in RULES}
    assert {each.status for each in report.wqes} == rules.keys()
    for each in report.wqes:
        rule = rules[each.status]
        assert each.rejection.field == rule.field
        assert rule.check.value in str(each)
        assert rule.field is None or each.rejection.value == each.fields[rule.field]


def test_the_report_shows_the_decoder_not_the_bytes():
    class Misreader:
        name = "icarus"

        def read(self, wqes):
            return [Reading(Status.OK, check(SEND).wqes[0].fields | {"qp": 6})]

    report = check_with(SEND_BYTES, Misreader(), SEND_BYTES, False)
    assert "qp=6" in str(report)
    assert [(each.field, each.found) for each in report.wqes[0].differences] == [("qp", 6)]


@pytest.mark.parametrize(
    ("wqes", "hint"),
    [
        (packed_send(">"), "the bytes of each field swapped"),
        (SEND_BYTES[::-1], "all 64 bytes in reverse"),
        (swapped(SEND_BYTES, 8), "each 64-bit word swapped"),
        (swapped(SEND_BYTES, 4), "each 32-bit word swapped"),
        (swapped(SEND_BYTES, 2), "each 16-bit word swapped"),
        (swapped(SEND_BYTES[::-1], 8), "its 64-bit words in reverse"),
        (packed_send("<", 0x7FFC_1234_5678), "local_addr was written as 0x7ffc12345678. A host"),
        (SEND_BYTES[:56] * 8, "every 56 bytes"),
        ((SEND_BYTES + bytes(64)) * 2, "every 128 bytes"),
        (SEND_BYTES[:40] + b"\xcd" * 24, "clear all 64 bytes"),
        (bytes(64), "unused part of a buffer"),
        (f"{SEND} version=0", "version was not set"),
        (f"{SEND} version=2", "made for format version 2"),
        (f"{SEND} reserved=23", "bit order"),
        (f"{SEND} reserved=200,290", "WRITE has remote_addr and rkey there"),
        ("NOP\nNOP wqe_sync=65535", "negative"),
        ("NOP\nNOP wqe_sync=256", "wqe_sync would be 1"),
        (REDUCE.replace("sources=2", ""), "sources was not set"),
        (f"{REDUCE} count=4096", "It counts elements, and 1024 is legal"),
        (f"{REDUCE} scale=1.0", "take 0, not 1.0"),
        (f"{SCALED} scale=0x3fd0000000000000", "seems to be a double"),
        (f"{SCALED} scale=2", "it holds the bits of a binary32"),
        (f"{SCALED.replace('32', '64')} scale=0x3e800000", "it holds the bits of a binary64"),
        ("WAIT compare=< value=0", "can never end"),
        ("WRITE length=1 remote_addr=0x3800000000", "REMOTE_ACCESS"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_hints(wqes, hint):
    hints = [line for line in str(check(wqes, subgraph=True)).splitlines() if "hint: " in line]
    assert any(hint in line for line in hints), hints


def test_good_wqes_get_no_hint():
    assert packed_send("<") == SEND_BYTES
    assert "hint" not in str(check(f"{SEND}\n{REDUCE} wqe_sync=1\n{SCALED} scale=0.25"))


def test_back_references_need_subgraph():
    alone, within = check("NOP wqe_sync=1"), check("NOP wqe_sync=1", subgraph=True)
    assert alone and "Not checked: back-references" in str(alone)
    assert not within and within.wqes[0].error == "BAD_WQE_SYNC"
    assert "Only `msgengine exec` checks QP state, keys" in str(within)


@pytest.mark.parametrize(
    ("found", "meant", "message"),
    [
        ("SEND lkey=2", "SEND lkey=3", "lkey (bits 287:256, at byte 32) is 0x2, expected 0x3"),
        ("SEND length=0x00100000", "SEND length=4096", "its bytes are swapped"),
        ("COPY dst=1 src=2", "COPY dst=2 src=1", "changed places with src"),
        ("COPY dst=0x100", "COPY dst=0x4000000100", "cut to 32 bits"),
        (f"{REDUCE} count=64", f"{REDUCE} count=16", "count is in elements"),
        (f"{REDUCE} stride=16", f"{REDUCE} stride=64", "stride is in bytes"),
        ("NOP\n" * 3 + "NOP wqe_sync=2", "NOP\n" * 3 + "NOP wqe_sync=1", "a distance back"),
        ("RECV", "SEND", "opcode (bits 7:0, at byte 0) is RECV, expected SEND"),
        ("NOP", "NOP reserved=300", "reserved bit 300 (0x10 in byte 37)"),
        ("NOP\nSET", "NOP\nRECV\nSET", "is 2, and 3 were expected: 1 missing at index 1"),
        ("NOP\nNOP\nSET", "NOP\nSET", "1 extra at index 1"),
    ],
)
def test_differences(found, meant, message):
    report = check(found, meant)
    assert all(each.ok for each in report.wqes) and not report.ok
    assert message in report.problems()
    assert check(found, found)


def test_a_missing_wqe_does_not_make_the_rest_differ():
    assert not any(each.differences for each in check("NOP\nSET", "NOP\nRECV\nSET").wqes)


def test_what_python_may_pass(tmp_path):
    graph = Subgraph()
    graph.send(3, 0x123456780, 4096, 0x11)
    (tmp_path / "send.txt").write_text(SEND)
    arrays = bytearray(SEND_BYTES), np.frombuffer(SEND_BYTES, np.uint64)
    for wqes in graph, *arrays, tmp_path / "send.txt", wqe.decode(graph), [SEND_BYTES]:
        assert wqe.check(wqes, SEND_BYTES, sim="reference")
    for bad in None, 64, b"", b"\1\1", SEND, [{"opcode": "SEND", "qp": None}], tmp_path:
        with pytest.raises(UsageError):
            wqe.check(bad, sim="reference")
