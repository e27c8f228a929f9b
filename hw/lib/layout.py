"""Amaranth views of the formats in `hw.abi`."""

from functools import cache

from amaranth import Cat, Const, Value, unsigned
from amaranth.hdl import ValueLike
from amaranth.lib import data

from msgengine.hw.abi.format import Format


@cache
def layout_of(format: Format) -> data.FlexibleLayout:
    return overlay(format)


def overlay(*formats: Format) -> data.FlexibleLayout:
    """All fields of several formats over one word. A name must mean the same bits in each."""
    fields: dict[str | int, data.Field] = {}
    for field in (field for format in formats for field in format.fields):
        bits = data.Field(unsigned(field.width), field.lsb)
        if fields.setdefault(field.name, bits) != bits:
            raise ValueError(f"field {field.name} is in two places")
    return data.FlexibleLayout(max(format.bits for format in formats), fields)


def view(format: Format, bits: ValueLike) -> data.View:
    """Read the fields of `bits`."""
    return data.View(layout_of(format), Value.cast(bits))


def pack(format: Format, **values: ValueLike) -> Value:
    """Build a word from fields, each cut or zero-extended to fit. All other bits are zero."""
    parts: list[Value] = []
    position = 0
    for field in sorted((format[name] for name in values), key=lambda field: field.lsb):
        value = Value.cast(values[field.name])[: field.width]
        parts += [Const(0, field.lsb - position), value]
        position = field.lsb + len(value)
    return Cat(*parts, Const(0, format.bits - position))


def has_reserved_bits(format: Format, bits: ValueLike) -> Value:
    return (Value.cast(bits) & format.reserved_mask).any()
