"""Where WQEs, as a decoder read them, differ from the WQEs that were meant."""

from dataclasses import dataclass
from itertools import takewhile

from msgengine.hw.abi.format import Field
from msgengine.sw.wqe.fields import (
    bits_of,
    element_bytes,
    layout_in,
    set_bits,
    show,
    shown_bits,
    word_of,
)
from msgengine.sw.wqe.hints import container


@dataclass(frozen=True)
class Difference:
    """`field` is "reserved" for the bits outside all fields."""

    field: str
    bits: str
    found: int
    expected: int
    message: str


def pair_up(wqes: list[bytes], meant: list[bytes]) -> tuple[dict[int, int], str | None]:
    """What each index should hold, and what is wrong with the number of WQEs.

    If one run of WQEs is missing or extra, those after it are still paired with their own.
    """
    pairs = dict(enumerate(map(word_of, meant)))
    extra = len(wqes) - len(meant)
    if not extra:
        return pairs, None
    mismatch = f"the number of WQEs is {len(wqes)}, and {len(meant)} were expected"
    head, tail = _same_start(wqes, meant), _same_start(wqes[::-1], meant[::-1])
    if head + tail < min(len(wqes), len(meant)):
        return pairs, mismatch
    pairs = {at: word_of(wqes[at]) for at in range(len(wqes)) if not head <= at < head + extra}
    return pairs, f"{mismatch}: {abs(extra)} {'extra' if extra > 0 else 'missing'} at index {head}"


def _same_start(one: list[bytes], other: list[bytes]) -> int:
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))))


def differences(word: int, fields: dict[str, int], meant: int, index: int) -> list[Difference]:
    """With another opcode, the fields that only one of the two has are left out."""
    layout = layout_in(meant)
    wanted = layout.unpack(meant)
    found = []
    for field in layout.fields:
        value, expected = fields.get(field.name), wanted[field.name]
        if value is not None and value != expected:
            place = f"{field.name} (bits {bits_of(field)}, at byte {field.lsb // 8})"
            message = f"{place} is {show(field, value)}, expected {show(field, expected)}"
            if cause := _cause(field, word, fields, wanted, index):
                message += f": {cause}"
            found.append(Difference(field.name, bits_of(field), value, expected, message))
    reserved = layout.reserved_mask & layout_in(word).reserved_mask
    if changed := (word ^ meant) & reserved:
        message = f"reserved {shown_bits(changed)} not as expected"
        values = word & reserved, meant & reserved
        found.append(Difference("reserved", set_bits(changed), *values, message))
    return found


def _cause(
    field: Field, word: int, fields: dict[str, int], wanted: dict[str, int], index: int
) -> str | None:
    value, expected = fields[field.name], wanted[field.name]
    size = container(field).stop - container(field).start
    written = word >> field.lsb & (1 << 8 * size) - 1
    if size > 1 and written == int.from_bytes(expected.to_bytes(size, "little"), "big"):
        return "its bytes are swapped; the engine reads little-endian"
    if field.width == 1 or not value:
        return None
    for name, other in fields.items():
        if expected and (other, wanted.get(name)) == (expected, value):
            return f"it has changed places with {name}"
    if field.name == "count" and value == expected * element_bytes(wanted):
        return "count is in elements, not bytes"
    if field.name == "stride" and value * element_bytes(wanted) == expected:
        return "stride is in bytes, not elements"
    if field.name == "wqe_sync" and value == index - expected:
        return "wqe_sync is a distance back, not an index"
    if value == expected & 0xFFFF_FFFF:
        return "it was cut to 32 bits"
    return None
