"""The rules of `hw.abi.rules`, evaluated on integers."""

from msgengine.hw.abi.format import VERSION
from msgengine.hw.abi.memory import MEMORIES
from msgengine.hw.abi.rules import RULES, Check, Rule
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import (
    ELEMENT_BYTES,
    OPERAND_TYPES,
    SEMAPHORE_BYTES,
    SOURCES,
    DataType,
    Opcode,
    Operator,
)
from msgengine.hw.config import FULL, Config
from msgengine.sw.wqe.fields import layout_in, layout_of


def decode(word: int) -> dict[str, int]:
    """The fields of a WQE; only its header's if the opcode is unknown."""
    return layout_in(word).unpack(word)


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


def source_addresses(fields: dict[str, int]) -> list[int]:
    """Where each source of a REDUCE starts, in order."""
    later = (fields["src_b"] + n * fields["stride"] for n in range(fields["sources"] - 1))
    return [fields["src_a"], *later]


def _unit(fields: dict[str, int]) -> int:
    if fields["opcode"] == Opcode.REDUCE:
        return ELEMENT_BYTES[DataType(fields["dtype"])]
    return SEMAPHORE_BYTES


def _holds(rule: Rule, word: int, fields: dict[str, int], index: int, config: Config) -> bool:
    layout = layout_of(fields["opcode"])
    value = word if rule.field is None else fields[rule.field]
    match rule.check:
        case Check.NOT_BLANK | Check.NOT_ZERO:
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
            return _in_one_memory([value], extent(fields))
        case Check.NO_PARTIAL_OVERLAP:
            return _whole_or_apart([value], fields)
        case Check.SUITS_TYPE:
            return fields["dtype"] in OPERAND_TYPES[Operator(value)]
        case Check.IS_SOURCE_COUNT:
            return value in SOURCES
        case Check.IS_SCALE:
            bits = 64 if fields["dtype"] == DataType.FLOAT64 else 32
            return value < (2**bits if fields["op"] == Operator.SCALED_SUM else 1)
        case Check.SEPARATES_SOURCES:
            return fields["sources"] == 2 or value >= extent(fields)
        case Check.ALL_IN_MEMORY:
            return _in_one_memory(source_addresses(fields)[1:], extent(fields))
        case Check.NONE_PARTLY_OVERLAPS:
            return _whole_or_apart(source_addresses(fields)[1:], fields)


def _in_one_memory(starts: list[int], size: int) -> bool:
    return size == 0 or any(starts[0] in m and starts[-1] + size - 1 in m for m in MEMORIES)


def _whole_or_apart(starts: list[int], fields: dict[str, int]) -> bool:
    return not any(0 < abs(start - fields["dst"]) < extent(fields) for start in starts)
