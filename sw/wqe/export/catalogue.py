"""Everything that `hw.abi` defines, gathered for the exporters."""

import re
from types import ModuleType

from msgengine.hw.abi import events, link, memory, packet, posted, registers, status, wqe
from msgengine.hw.abi.format import Code, Format
from msgengine.hw.abi.registers import Register, registers_of

MODULES = (wqe, status, packet, posted, link, events, registers)

BLOCKS: dict[str, list[Register]] = {
    name.removesuffix("Registers").lower(): registers_of(block)
    for name, block in vars(registers).items()
    if isinstance(block, type) and name.endswith("Registers")
}
MEMORIES = {name: span for name, span in vars(memory).items() if isinstance(span, range)}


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
