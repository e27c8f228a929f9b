"""`diff` tells changes that keep the meaning of old bytes from those that do not."""

import json
from pathlib import Path

import pytest

from msgengine import UsageError, wqe

COMMITTED = Path(__file__).resolve().parents[3] / "docs/layout.json"
GONE = object()
FIELD = {"name": "new", "lsb": 400, "width": 4}
RULE = {"error": "NEW", "check": "ALIGNED", "field": "dst"}


def edited(layout, path, value):
    """`path` goes through objects by key, and through lists by each entry's name."""
    *parents, key = path.split(".")
    place = layout
    for step in parents:
        place = place[position(place, step)]
    if value is GONE:
        del place[position(place, key)]
    elif key == "+":
        place.append(value)
    else:
        place[position(place, key)] = value


def position(place, key):
    if isinstance(place, dict):
        return key
    return [each.get("name", each.get("error")) for each in place].index(key)


@pytest.fixture
def changes(tmp_path):
    def changes(edits):
        layout = json.loads(wqe.export("json"))
        for path, value in edits.items():
            edited(layout, path, value)
        (tmp_path / "old.json").write_text(wqe.export("json"))
        (tmp_path / "new.json").write_text(json.dumps(layout, sort_keys=True))
        return wqe.diff(tmp_path / "old.json", tmp_path / "new.json")

    return changes


def test_old_bytes_keep_their_meaning():
    assert [str(change) for change in wqe.diff(COMMITTED) if change.breaking] == []


def test_the_committed_layout_is_current():
    cure = "run: msgengine wqe export --format json > docs/layout.json"
    assert COMMITTED.read_text(encoding="utf-8") == wqe.export("json"), cure


def test_no_change(changes):
    assert changes({}) == []


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("version", 2, "layout: version was 1, is 2"),
        ("size", 128, "size was 64"),
        ("opcodes.SEND.value", 0x14, "opcode SEND: value was 16, is 20"),
        ("opcodes.COPY", GONE, "opcode COPY: removed"),
        ("opcodes.SEND.fields.qp.lsb", 112, "opcode SEND, field qp: lsb was 96, is 112"),
        ("opcodes.SEND.fields.qp.width", 12, "width was 16, is 12"),
        ("opcodes.SEND.fields.qp", GONE, "field qp: removed"),
        ("opcodes.SEND.fields.qp", {"name": "port", "lsb": 96, "width": 16}, "qp: removed"),
        ("opcodes.REDUCE.fields.op.enumeration", "compare", "was operator, is compare"),
        ("enumerations.data_type.FLOAT16.value", 30, "code FLOAT16: value was 3, is 30"),
        ("enumerations.data_type.FLOAT16.bytes", 4, "bytes was 2, is 4"),
        ("enumerations.operator.SUM.types", ["INT8"], "code SUM: types was"),
        ("enumerations.compare.GE", GONE, "code GE: removed"),
        ("error_codes.WATCHDOG.value", 0x55, "code WATCHDOG: value"),
        ("rules.+", {**RULE, "opcodes": ["COPY"]}, "may reject WQEs that were legal"),
        ("rules.+", RULE, "may reject WQEs that were legal"),
        ("rules.DST_MISALIGNED.opcodes", ["REDUCE", "COPY"], "opcodes was REDUCE, is REDUCE COPY"),
        ("limits.HBM.max", 5, "limit HBM: max was"),
        ("structures.record.fields.status.lsb", 400, "structure record, field status"),
        ("registers.engine.route.offset", 8, "block engine, register route: offset"),
    ],
)
def test_breaking(changes, path, value, message):
    found = changes({path: value})
    assert [change.breaking for change in found].count(True) == 1
    assert found[0].breaking and message in found[0].message


@pytest.mark.parametrize(
    "edits",
    [
        {"opcodes.SEND.fields.+": FIELD},
        {"opcodes.SEND.fields.qp.width": 20},
        {"opcodes.SEND.fields.qp.description": "Reworded."},
        {"opcodes.WAIT.fields.compare.name": "test", "rules.BAD_COMPARE.field": "test"},
        {"opcodes.NEW": {"value": 99, "fields": []}, "rules.+": {**RULE, "opcodes": ["NEW"]}},
        {"opcodes.NEW": {"value": 99}, "rules.SRC_RANGE.opcodes": ["COPY", "NEW"]},
        {"enumerations.compare.NEW": {"value": 7}},
        {"rules.BAD_QP": GONE},
        {"limits.sources.max": 32},
    ],
    ids=" ".join,
)
def test_compatible(changes, edits):
    assert {change.breaking for change in changes(edits)} == {False}


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("opcodes", GONE, "opcodes is missing"),
        ("opcodes.SEND.fields.qp.lsb", "96", r"lsb of opcodes.SEND.fields\[7\] is '96'"),
        ("opcodes.SEND.fields.+", {**FIELD, "name": "qp"}, "has 'qp' twice"),
        ("registers.engine", [], "registers.engine is .., and must be an object"),
    ],
)
def test_not_a_layout(changes, path, value, message):
    with pytest.raises(UsageError, match=f"new.json: .*{message}"):
        changes({path: value})
