"""How formats are described: named bit fields of a little-endian word."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Self

VERSION = 1
"""Version of all formats in this package. WQEs, packets and records carry it."""

LINE_BYTES = 64
"""Size of a WQE, of every other structure in memory, and of a posted write."""
LINE_BITS = 8 * LINE_BYTES

TIME_BITS = 48
"""Width of cycle stamps and counters, which wrap."""
NEVER = (1 << TIME_BITS) - 1
"""A top's `wake_at` when no timer runs."""


class Code(IntEnum):
    """An enumeration whose members are written `NAME = value, "description"`."""

    description: str

    def __new__(cls, value: int, description: str = "") -> Self:
        member = int.__new__(cls, value)
        member._value_ = value
        member.description = description
        return member


@dataclass(frozen=True)
class Field:
    """An unsigned integer at bits `lsb` to `lsb + width - 1`."""

    name: str
    lsb: int
    width: int
    description: str
    codes: type[Code] | None = None

    @cached_property
    def max(self) -> int:
        return (1 << self.width) - 1

    @cached_property
    def mask(self) -> int:
        return self.max << self.lsb

    def get(self, word: int) -> int:
        return (word >> self.lsb) & self.max

    def put(self, word: int, value: int) -> int:
        """Return `word` with this field replaced. Raises ValueError if `value` does not fit."""
        if not 0 <= value <= self.max:
            raise ValueError(f"{self.name} = {value} does not fit in {self.width} bits")
        return word & ~self.mask | int(value) << self.lsb


@dataclass(frozen=True, eq=False)
class Format:
    """A word of `bits` bits. Bits that no field covers are reserved and zero."""

    name: str
    bits: int
    description: str
    fields: tuple[Field, ...]

    def __post_init__(self) -> None:
        used = 0
        for field in self.fields:
            if used & field.mask or field.mask >> self.bits:
                raise ValueError(f"{self.name}.{field.name} overlaps a field or the word's end")
            used |= field.mask

    @cached_property
    def _by_name(self) -> dict[str, Field]:
        return {field.name: field for field in self.fields}

    @cached_property
    def reserved_mask(self) -> int:
        return (1 << self.bits) - 1 - sum(field.mask for field in self.fields)

    def __getitem__(self, name: str) -> Field:
        return self._by_name[name]

    def __contains__(self, name: str) -> bool:
        return name in self._by_name

    def pack(self, **values: int) -> int:
        """Build a word. Fields left out are zero. Raises ValueError on a bad name or value."""
        word = 0
        for name, value in values.items():
            if name not in self:
                raise ValueError(f"{self.name} has no field {name!r}")
            word = self[name].put(word, value)
        return word

    def unpack(self, word: int) -> dict[str, int]:
        return {field.name: field.get(word) for field in self.fields}

    def encode(self, **values: int) -> bytes:
        return self.pack(**values).to_bytes(self.bits // 8, "little")

    def decode(self, data: bytes) -> dict[str, int]:
        return self.unpack(int.from_bytes(data, "little"))
