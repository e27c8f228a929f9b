"""What the golden vectors cover. tests/tb/decoding checks their verdicts."""

from msgengine import wqe
from msgengine.hw.abi.rules import RULES
from msgengine.hw.abi.wqe import WQES

LEGAL, ILLEGAL = wqe.vectors()


def test_every_error_code_occurs():
    assert {vector.status for vector in ILLEGAL} == {rule.status for rule in RULES}


def test_every_field_of_every_opcode_is_at_both_its_ends():
    for opcode, layout in WQES.items():
        found = [layout.decode(each.raw) for each in LEGAL + ILLEGAL if each.raw[0] == opcode]
        assert any(each.raw[0] == opcode for each in LEGAL)
        for field in layout.fields:
            values = {fields[field.name] for fields in found}
            if field.name != "opcode" and (field.name != "version" or opcode.name == "NOP"):
                assert {0, field.max} <= values, f"{opcode.name}.{field.name}"
            if field.codes and field.name != "opcode":
                assert values >= set(field.codes)
