"""Puts a decoder's error code into words: the field, its bits, its value and the rule."""

from dataclasses import dataclass

from msgengine.hw.abi.format import VERSION, Field
from msgengine.hw.abi.memory import HBM, SRAM
from msgengine.hw.abi.rules import RULES, Check
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import OPERAND_TYPES
from msgengine.hw.config import FULL
from msgengine.sw.wqe.fields import (
    FIELDS,
    bits_of,
    element_bytes,
    layout_of,
    set_bits,
    show,
    shown_bits,
)
from msgengine.sw.wqe.legality import extent, source_addresses

_RULES = {rule.status: rule for rule in RULES}
_MEMORY_MAP = f"HBM is {HBM[0]:#x} to {HBM[-1]:#x}, and SRAM {SRAM[0]:#x} to {SRAM[-1]:#x}"


@dataclass(frozen=True)
class Rejection:
    """`field` is None for the rules about a whole WQE."""

    field: str | None
    bits: str
    value: int
    rule: str
    message: str


def rejection(status: Status, word: int, fields: dict[str, int], index: int) -> Rejection | None:
    if status is Status.OK:
        return None
    rule, layout = _RULES[status], layout_of(fields["opcode"])
    text = rule.check.value
    if rule.check is Check.RESERVED_ZERO:
        stray = word & layout.reserved_mask
        message = f"{layout.name} has ones in {shown_bits(stray)}. Rule: {text}."
        return Rejection(None, set_bits(stray), stray, text, message)
    if rule.field is None:
        bits = f"{layout.bits - 1}:0"
        return Rejection(None, bits, word, text, f"bits {bits} are all 0. Rule: {text}.")
    field, value = FIELDS[rule.field], fields[rule.field]
    message = f"{field.name} (bits {bits_of(field)}) is {show(field, value)}. Rule: {text}."
    if detail := _detail(rule.check, field, fields, index):
        message += f" {detail}."
    return Rejection(field.name, bits_of(field), value, text, message)


def _span(start: int, size: int) -> str:
    return f"{start:#x} to {start + size - 1:#x}"


def _detail(check: Check, field: Field, fields: dict[str, int], index: int) -> str | None:
    """The numbers that the rule compared."""
    match check:
        case Check.IS_VERSION:
            return f"That is {VERSION}"
        case Check.IS_CODE | Check.IS_BUILT_TYPE:
            codes = (f"{code.name} ({code.value:#x})" for code in field.codes or ())
            return f"Those are {', '.join(codes)}"
        case Check.IN_SUBGRAPH:
            return f"That is {index}"
        case Check.IS_QP:
            return f"That is {FULL.qps}"
        case Check.ALIGNED:
            return f"That is {element_bytes(fields)} bytes"
        case Check.SUITS_TYPE:
            dtype = fields["dtype"]
            taking = (op.name for op, types in OPERAND_TYPES.items() if dtype in types)
            return f"For {show(FIELDS['dtype'], dtype)}, those are {', '.join(taking)}"
        case Check.SEPARATES_SOURCES:
            return f"Each of the {fields['sources']} sources has {extent(fields)} bytes"
        case Check.IN_MEMORY:
            return _outside([fields[field.name]], extent(fields))
        case Check.ALL_IN_MEMORY:
            return _outside(source_addresses(fields)[1:], extent(fields))
        case Check.NO_PARTIAL_OVERLAP:
            return _overlap([fields[field.name]], fields["dst"], extent(fields))
        case Check.NONE_PARTLY_OVERLAPS:
            return _overlap(source_addresses(fields)[1:], fields["dst"], extent(fields))
    return None


def _outside(starts: list[int], size: int) -> str:
    return f"The bytes run from {_span(starts[0], starts[-1] - starts[0] + size)}; {_MEMORY_MAP}"


def _overlap(starts: list[int], dst: int, size: int) -> str:
    start = next((at for at in starts if 0 < abs(at - dst) < size), starts[0])
    return f"A source is {_span(start, size)}, and dst is {_span(dst, size)}"
