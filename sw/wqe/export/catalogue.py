"""Everything that `hw.abi` defines, gathered for the exporters."""

import re
from types import ModuleType

from msgengine.hw.abi import (
    core,
    counts,
    events,
    link,
    memory,
    packet,
    posted,
    registers,
    status,
    wqe,
)
from msgengine.hw.abi.format import Code, Field, Format
from msgengine.hw.abi.registers import Register, registers_of
from msgengine.hw.config import FULL

MODULES = (wqe, status, packet, posted, link, events, registers, core, counts)

BLOCKS: dict[str, list[Register]] = {
    name.removesuffix("Registers").lower(): registers_of(block)
    for name, block in vars(registers).items()
    if isinstance(block, type) and name.endswith("Registers")
}
MEMORIES = {name: span for name, span in vars(memory).items() if isinstance(span, range)}
LIMITS = {**MEMORIES, "qp": range(FULL.qps), "sources": wqe.SOURCES}
"""The ranges that the rules compare with."""


def pieces(layout: Format) -> list[tuple[int, int, Field | None]]:
    """The lsb and width of each field, and of each reserved run between them, from bit 0 up."""
    found: list[tuple[int, int, Field | None]] = []
    position = 0
    for field in sorted(layout.fields, key=lambda field: field.lsb):
        found += [(position, field.lsb - position, None), (field.lsb, field.width, field)]
        position = field.lsb + field.width
    found.append((position, layout.bits - position, None))
    return [piece for piece in found if piece[1]]


def snake_case(codes: type[Code]) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", codes.__name__).lower()


def enumerations_in(module: ModuleType) -> list[type[Code]]:
    return [
        value
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, Code)
        if value.__module__ == module.__name__
    ]


def formats_in(module: ModuleType) -> list[Format]:
    """The formats that a module defines, leaving out those that it imports from an earlier one."""
    earlier = [value for each in MODULES[: MODULES.index(module)] for value in vars(each).values()]
    return [
        value
        for value in vars(module).values()
        if isinstance(value, Format) and not any(value is other for other in earlier)
    ]


ENUMERATIONS = {snake_case(codes): codes for each in MODULES for codes in enumerations_in(each)}
STRUCTURES = {each.name: each for module in MODULES[1:] for each in formats_in(module)}
"""Every format that is neither a WQE nor a register."""
