"""The rules of `hw.abi.rules`, evaluated on integers."""

from msgengine.hw.abi.format import VERSION
from msgengine.hw.abi.memory import MEMORIES
from msgengine.hw.abi.rules import RULES, Check, Rule
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import (
    ELEMENT_BYTES,
    HEADER,
    SEMAPHORE_BYTES,
    WQES,
    DataType,
    Opcode,
)
from msgengine.hw.config import FULL, Config

_FORMATS = {int(opcode): layout for opcode, layout in WQES.items()}


def decode(word: int) -> dict[str, int]:
    """The fields of a WQE; only its header's if the opcode is unknown."""
    return _FORMATS.get(HEADER["opcode"].get(word), HEADER).unpack(word)


def check(word: int, index: int, config: Config = FULL) -> Status:
    """The verdict on the WQE at position `index` of its subgraph."""
    fields = decode(word)
    for rule in RULES:
        applies = rule.opcodes is None or fields["opcode"] in rule.opcodes
        if applies and not _holds(rule, word, fields, index, config):
            return rule.status
    return Status.OK


def extent(fields: dict[str, int]) -> int:
    """The number of bytes at each of a WQE's addresses."""
    return fields.get("length", fields.get("count", 1) * _unit(fields))


def _unit(fields: dict[str, int]) -> int:
    if fields["opcode"] == Opcode.REDUCE:
        return ELEMENT_BYTES[DataType(fields["dtype"])]
    return SEMAPHORE_BYTES


def _holds(rule: Rule, word: int, fields: dict[str, int], index: int, config: Config) -> bool:
    layout = _FORMATS.get(fields["opcode"], HEADER)
    value = word if rule.field is None else fields[rule.field]
    match rule.check:
        case Check.NOT_BLANK:
            return value != 0
        case Check.IS_VERSION:
            return value == VERSION
        case Check.IS_CODE:
            return value in list(layout[str(rule.field)].codes or ())
        case Check.IS_BUILT_TYPE:
            return value in config.data_types
        case Check.RESERVED_ZERO:
            return not value & layout.reserved_mask
        case Check.IN_SUBGRAPH:
            return value <= index
        case Check.IS_QP:
            return value < config.qps
        case Check.ALIGNED:
            return value % _unit(fields) == 0
        case Check.IN_MEMORY:
            size = extent(fields)
            return size == 0 or any(value in m and value + size - 1 in m for m in MEMORIES)
        case Check.NO_PARTIAL_OVERLAP:
            return value == fields["dst"] or abs(value - fields["dst"]) >= extent(fields)
