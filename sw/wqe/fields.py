"""Between a WQE's bytes and its named fields, with nothing lost either way."""

import re
import struct
from collections.abc import Iterable, Mapping
from numbers import Integral

from msgengine.hw.abi.format import LINE_BITS, LINE_BYTES, VERSION, Field, Format
from msgengine.hw.abi.wqe import (
    ELEMENT_BYTES,
    HEADER,
    SEMAPHORE_BYTES,
    WQES,
    Compare,
    DataType,
    Opcode,
)
from msgengine.sw.errors import UsageError
from msgengine.sw.names import choose, quoted, suggestion

FIELDS = {field.name: field for layout in WQES.values() for field in layout.fields}
"""The fields of all opcodes. A name means the same bits in each."""
ELEMENT_SIZES = {int(dtype): size for dtype, size in ELEMENT_BYTES.items()}
COMPARISONS = {
    "==": Compare.EQ,
    "!=": Compare.NE,
    "<": Compare.LT,
    "<=": Compare.LE,
    ">": Compare.GT,
    ">=": Compare.GE,
}

_LAYOUTS = {int(opcode): layout for opcode, layout in WQES.items()}
_FRACTION = re.compile(r"-?[0-9]+(?:\.[0-9]*(?:e[-+]?[0-9]+)?|e[-+]?[0-9]+)", re.IGNORECASE)
_NUMBER = re.compile(r"0x[0-9a-f]{1,40}|-?(?:0|[1-9][0-9]{0,40})")
_RUN = re.compile(r"([0-9]{1,3})(?:-([0-9]{1,3}))?")
_SHOWN_IN_HEX = re.compile(r"addr|dst|src|key|imm|scale")


def split(data: bytes) -> list[bytes]:
    """Each WQE's bytes."""
    return [data[at : at + LINE_BYTES] for at in range(0, len(data), LINE_BYTES)]


def word_of(wqe: bytes) -> int:
    return int.from_bytes(wqe, "little")


def bytes_of(word: int) -> bytes:
    return word.to_bytes(LINE_BYTES, "little")


def layout_of(opcode: int) -> Format:
    """An opcode's format, or the header alone if the opcode is unknown."""
    return _LAYOUTS.get(opcode, HEADER)


def layout_in(word: int) -> Format:
    return layout_of(HEADER["opcode"].get(word))


def has_known_header(wqe: bytes) -> bool:
    """Whether these bytes start as a WQE of this version does."""
    word = word_of(wqe)
    return layout_in(word) is not HEADER and HEADER["version"].get(word) == VERSION


def element_bytes(fields: dict[str, int]) -> int:
    """The size of what a WQE's addresses point to, if it has a known type."""
    return ELEMENT_SIZES.get(fields["dtype"], 1) if "dtype" in fields else SEMAPHORE_BYTES


def code_name(field: Field, value: int) -> str | None:
    """What the field's enumeration calls `value`, if anything."""
    try:
        return field.codes(value).name if field.codes else None
    except ValueError:
        return None


def show(field: Field, value: int) -> str:
    """A value as listings and messages write it."""
    in_hex = _SHOWN_IN_HEX.search(field.name) or field.name == "opcode" or value >> 32
    return code_name(field, value) or (f"{value:#x}" if in_hex else str(value))


def bits_of(field: Field) -> str:
    return f"{field.lsb + field.width - 1}:{field.lsb}" if field.width > 1 else str(field.lsb)


def set_bits(word: int) -> str:
    """The positions of the ones, as in "19,56-63"."""
    runs = ((run.start(), run.end() - 1) for run in re.finditer("1+", f"{word:b}"[::-1]))
    return ",".join(str(low) if low == high else f"{low}-{high}" for low, high in runs)


def shown_bits(word: int) -> str:
    """The same for a sentence, with the first byte that they are in."""
    runs = set_bits(word).split(",")
    byte = ((word & -word).bit_length() - 1) // 8
    listed = ",".join(runs[:8]) + ",..." * (len(runs) > 8)
    first = f"{word >> 8 * byte & 0xFF:#04x} in byte {byte}"
    return f"bit {listed} ({first})" if word.bit_count() == 1 else f"bits {listed} (first {first})"


def describe(wqe: bytes) -> dict[str, int | str]:
    """The fields of a WQE, as `assemble` takes them back.

    Enumerations appear by name. `reserved` lists any reserved bits that are set. A WQE of unknown
    opcode has only `raw`, its bytes in hex.
    """
    word = word_of(wqe)
    layout = layout_in(word)
    if layout is HEADER:
        return {"raw": wqe.hex()}
    values: dict[str, int | str] = {}
    for field in layout.fields:
        value = field.get(word)
        values[field.name] = (field.codes and code_name(field, value)) or value
    if reserved := word & layout.reserved_mask:
        values["reserved"] = set_bits(reserved)
    return values


def assemble(pairs: Iterable[tuple[str, object]]) -> bytes:
    """The WQE with these fields. `version` defaults to the current one, and all others to 0."""
    values: dict[str, object] = {}
    for name, value in pairs:
        if (key := str(name).strip().lower()) in values:
            raise UsageError(f"{quoted(name)} is given twice")
        values[key] = value
    if "raw" in values:
        return _raw(values)
    if "opcode" not in values:
        raise UsageError(f"there is no opcode; give one of {', '.join(Opcode.__members__)}")
    layout = layout_of(_value(HEADER["opcode"], values["opcode"]))
    word = _reserved(layout, values.pop("reserved")) if "reserved" in values else 0
    for name, value in {"version": VERSION, **values}.items():
        if name not in layout:
            raise UsageError(_no_such_field(layout, name))
        if name == "scale" and (isinstance(value, float) or _FRACTION.fullmatch(str(value)[:99])):
            value = scale_bits(float(str(value)), _value(layout["dtype"], values.get("dtype", 0)))
        word = layout[name].put(word, _value(layout[name], value))
    return bytes_of(word)


def scale_format(dtype: int) -> struct.Struct:
    """How `scale` holds its number for this element type."""
    return struct.Struct("<d" if dtype == DataType.FLOAT64 else "<f")


def scale_bits(scale: float, dtype: int) -> int:
    """The field that holds this number."""
    number = scale_format(dtype)
    try:
        return word_of(number.pack(float(scale)))
    except OverflowError:
        beyond = f"beyond a binary{8 * number.size}"
        raise UsageError(f"scale is {quoted(scale)}, which is {beyond}") from None


def _raw(values: Mapping[str, object]) -> bytes:
    digits = "".join(str(values["raw"]).split())
    if len(values) > 1 or not re.fullmatch(f"[0-9a-fA-F]{{{2 * LINE_BYTES}}}", digits):
        raise UsageError(f"a raw WQE is {2 * LINE_BYTES} hex digits, byte 0 first, and no field")
    return bytes.fromhex(digits)


def _reserved(layout: Format, positions: object) -> int:
    word = 0
    for part in str(positions).split(","):
        run = _RUN.fullmatch(part.strip())
        if not run or not int(run[1]) <= int(run[2] or run[1]) < LINE_BITS:
            raise UsageError(f"reserved is {quoted(positions)}; list bits, as in 19,56-63")
        word |= (2 << int(run[2] or run[1])) - (1 << int(run[1]))
    if taken := word & ~layout.reserved_mask:
        raise UsageError(f"{layout.name} does not reserve bit {set_bits(taken)}")
    return word


def _no_such_field(layout: Format, name: str) -> str:
    names = [field.name for field in layout.fields]
    in_its_place = [
        field.name for field in layout.fields if name in FIELDS and field.lsb == FIELDS[name].lsb
    ]
    cure = suggestion(in_its_place[0] if in_its_place else name, names)
    return f"{layout.name} has no field {quoted(name)}; {cure}"


def _value(field: Field, value: object) -> int:
    number = _parse(field, value.strip()) if isinstance(value, str) else value
    if not isinstance(number, Integral | int):
        raise UsageError(f"{field.name} is {quoted(value)}; it must be a whole number")
    whole = int(number)
    if not 0 <= whole <= field.max:
        wraps = -field.max <= whole < 0
        cure = f"; its two's complement is {whole & field.max:#x}" if wraps else ""
        shown = quoted(value) if whole.bit_length() < 256 else "too large"
        raise UsageError(
            f"{field.name} is {shown}, but its {field.width} bits hold 0 to {field.max}{cure}"
        )
    return whole


def _parse(field: Field, text: str) -> int:
    plain = text.lower().replace("_", "")
    if _NUMBER.fullmatch(plain):
        return int(plain, 0)
    if field.codes:
        symbols = {key: code.name for key, code in COMPARISONS.items() if field.codes is Compare}
        return choose(field.name, text[:40], field.codes.__members__, symbols)
    if field.width == 1 and plain in ("true", "false"):
        return int(plain == "true")
    raise UsageError(
        f"{field.name} is {quoted(text)}; write a whole number, in decimal without leading zeros "
        "or in hex after 0x"
    )
