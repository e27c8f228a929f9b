"""The formats as JSON, for generators and for `wqe diff`."""

import json
from typing import Any

from msgengine.hw.abi.format import LINE_BYTES, VERSION, Code, Field, Format
from msgengine.hw.abi.registers import MAGIC, Register
from msgengine.hw.abi.rules import RULES, Rule
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import ELEMENT_BYTES, OPERAND_TYPES, WQES, DataType, Operator
from msgengine.sw.wqe.export.catalogue import (
    BLOCKS,
    ENUMERATIONS,
    LIMITS,
    STRUCTURES,
    snake_case,
)

Json = dict[str, Any]


def layout() -> Json:
    return {
        "version": VERSION,
        "size": LINE_BYTES,
        "byte_order": "little",
        "magic": MAGIC,
        "limits": {name: {"min": span[0], "max": span[-1]} for name, span in LIMITS.items()},
        "opcodes": {
            opcode.name: {"value": opcode.value, **_format(each)} for opcode, each in WQES.items()
        },
        "enumerations": {name: _codes(codes) for name, codes in ENUMERATIONS.items()},
        "rules": [_rule(rule) for rule in RULES],
        "error_codes": _codes(Status),
        "structures": {
            name: {"bits": each.bits, **_format(each)} for name, each in STRUCTURES.items()
        },
        "registers": {
            block: {register.name: _register(register) for register in registers}
            for block, registers in BLOCKS.items()
        },
    }


def layout_json() -> str:
    return _indented(layout(), "") + "\n"


def _indented(value: object, margin: str) -> str:
    """A field, code or rule takes one line, so that a change to it is a one-line change."""
    inner = margin + "  "
    if isinstance(value, list) and any(isinstance(each, dict) for each in value):
        rows = [inner + _indented(each, inner) for each in value]
        return "[\n" + ",\n".join(rows) + f"\n{margin}]"
    if isinstance(value, dict) and ("fields" in value or dict in map(type, value.values())):
        rows = [
            f"{inner}{json.dumps(key)}: {_indented(each, inner)}" for key, each in value.items()
        ]
        return "{\n" + ",\n".join(rows) + f"\n{margin}}}"
    return json.dumps(value)


def _format(format: Format) -> Json:
    return {"description": format.description, "fields": [_field(each) for each in format.fields]}


def _field(field: Field) -> Json:
    codes = {"enumeration": snake_case(field.codes)} if field.codes else {}
    place = {"name": field.name, "lsb": field.lsb, "width": field.width}
    return {**place, **codes, "description": field.description}


def _codes(codes: type[Code]) -> Json:
    return {
        code.name: {"value": code.value, **_facts(code), "description": code.description}
        for code in codes
    }


def _facts(code: Code) -> Json:
    if isinstance(code, DataType):
        return {"bytes": ELEMENT_BYTES[code]}
    if isinstance(code, Operator):
        return {"types": [dtype.name for dtype in OPERAND_TYPES[code]]}
    return {}


def _rule(rule: Rule) -> Json:
    return {
        "error": rule.status.name,
        "check": rule.check.name,
        "field": rule.field,
        "opcodes": rule.opcodes and [opcode.name for opcode in rule.opcodes],
        "description": rule.check.value,
    }


def _register(register: Register) -> Json:
    return {
        "offset": register.offset,
        "access": register.access.value,
        "per": register.per,
        "reset": register.reset,
        **_format(register.format),
    }
