"""Likely causes of bad bytes: the mistakes that encoders usually make."""

from collections.abc import Iterator

from msgengine.hw.abi.format import LINE_BYTES, VERSION, Field
from msgengine.hw.abi.memory import ADDRESS_BITS, MEMORIES
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import WQES, Compare, Operator
from msgengine.hw.config import FULL
from msgengine.sw.wqe import legality
from msgengine.sw.wqe.fields import (
    FIELDS,
    bytes_of,
    element_bytes,
    has_known_header,
    layout_in,
    scale_format,
    split,
    word_of,
)

_GARBLED = (Status.BAD_VERSION, Status.BAD_OPCODE, Status.RESERVED_BITS, Status.BAD_QP)
_WORD = (1 << 64) - 1
_FORGOTTEN = {
    Status.BAD_VERSION: ("version", f"version was not set; write {VERSION} in every WQE"),
    Status.BAD_OPCODE: ("opcode", "opcode was not set; 0 is not NOP"),
    Status.BAD_DTYPE: ("dtype", "dtype was not set, or counts from 0; its values start at 1"),
    Status.BAD_OP: ("op", "op was not set, or counts from 0; its values start at 1"),
    Status.BAD_COMPARE: ("compare", "compare was not set, or counts from 0; EQ is 1"),
    Status.BAD_SOURCES: ("sources", "sources was not set; it is 2 for src_a and src_b alone"),
}


def length_hint(data: bytes) -> str:
    """Why `data` may not be whole WQEs."""
    if b"\r\n" in data and len(data.replace(b"\r\n", b"\n")) % LINE_BYTES == 0:
        return 'Each 0x0a seems to have gained a 0x0d: open the file in binary mode ("wb")'
    if data.endswith(b"\n") and len(data.removesuffix(b"\n").removesuffix(b"\r")) % LINE_BYTES == 0:
        return "The extra is a line end: write the bytes without one"
    extra = len(data) % LINE_BYTES
    if len(data) > extra and all(map(has_known_header, split(data[extra:]))):
        return f"The WQEs seem to start at byte {extra}: remove what comes before them"
    return _spacing_hint(data) or "The data is cut short, or a WQE lacks its reserved bytes"


def file_hints(data: bytes) -> list[str]:
    """What a wrong size of struct does to a file whose length still divides."""
    hint = None if all(map(has_known_header, split(data))) else _spacing_hint(data)
    return [hint] if hint else []


def _spacing_hint(data: bytes) -> str | None:
    for size in range(8, 2 * LINE_BYTES + 1):
        starts = range(0, len(data), size)
        divides = size != LINE_BYTES and len(data) % size == 0 and len(starts) > 1
        if divides and all(has_known_header(data[at : at + size]) for at in starts):
            return f"A WQE seems to start every {size} bytes: check your struct's size and padding"
    return None


def hints(status: Status, word: int, fields: dict[str, int], index: int) -> list[str]:
    """For a rejected WQE, what may have caused it. For a legal one, what looks unintended."""
    if status is Status.OK:
        return list(_doubts(fields, index))
    if status in _GARBLED:
        for change, corrected in _reorderings(bytes_of(word)):
            if _is_well_formed(corrected):
                return [
                    f"byte order? The engine is little-endian, and this reads well with {change}"
                ]
    return list(_causes(status, word, fields, index))


def _is_well_formed(wqe: bytes) -> bool:
    word = word_of(wqe)
    layout = layout_in(word)
    has_qp = "qp" not in layout or layout["qp"].get(word) < FULL.qps
    return has_known_header(wqe) and has_qp and not word & layout.reserved_mask


def container(field: Field) -> slice:
    """The bytes of the smallest C integer that holds a field."""
    size = next(size for size in (1, 2, 4, 8) if field.width <= 8 * size)
    return slice(field.lsb // 8, field.lsb // 8 + size)


def _reorderings(wqe: bytes) -> Iterator[tuple[str, bytes]]:
    swapped = bytearray(wqe)
    for field in layout_in(word_of(wqe)).fields:
        swapped[container(field)] = wqe[container(field)][::-1]
    yield "the bytes of each field swapped", bytes(swapped)
    yield f"all {LINE_BYTES} bytes in reverse", wqe[::-1]
    for size in (8, 4, 2):
        words = [wqe[at : at + size] for at in range(0, LINE_BYTES, size)]
        yield f"the bytes of each {8 * size}-bit word swapped", b"".join(w[::-1] for w in words)
        yield f"its {8 * size}-bit words in reverse", b"".join(reversed(words))


def _causes(status: Status, word: int, fields: dict[str, int], index: int) -> Iterator[str]:
    if status is Status.BLANK_WQE:
        yield "is this an unused part of a buffer? Padding takes a NOP"
    elif status is Status.BAD_WQE_SYNC:
        yield _back_reference_cause(fields["wqe_sync"], index)
    elif status in _FORGOTTEN and fields[_FORGOTTEN[status][0]] == 0:
        yield _FORGOTTEN[status][1]
    elif status is Status.BAD_VERSION and fields["opcode"] in WQES:
        yield (
            f"made for format version {fields['version']}? Export the header again; "
            "`msgengine wqe diff` shows what changed"
        )
    elif status is Status.RESERVED_BITS:
        yield _reserved_cause(word)
    elif status is Status.BAD_SCALE and fields["op"] == Operator.SCALED_SUM:
        yield "scale seems to be a double; this dtype takes a float's bits, in the low half"
    elif status is Status.BAD_SCALE:
        yield "only SCALED_SUM has a scale; other operators take 0, not 1.0"
    elif status.name.endswith(("_RANGE", "_OVERLAP")) and "count" in fields:
        size = element_bytes(fields)
        as_elements = FIELDS["count"].put(word, fields["count"] // size)
        if (
            fields["count"] % size == 0
            and legality.check(as_elements, fields["wqe_sync"]) is Status.OK
        ):
            yield f"is count in bytes? It counts elements, and {fields['count'] // size} is legal"


def _back_reference_cause(distance: int, index: int) -> str:
    if FIELDS["wqe_sync"].max - distance < max(index, 1):
        return "a negative number? wqe_sync counts back from 1, the WQE just before; 0 is none"
    if (swapped := int.from_bytes(distance.to_bytes(2, "little"), "big")) <= index:
        return f"byte order? With its bytes swapped, wqe_sync would be {swapped}"
    return "wqe_sync cannot reach into another subgraph; use SET and WAIT for that"


def _reserved_cause(word: int) -> str:
    layout = layout_in(word)
    stray = word & layout.reserved_mask
    above_addresses = {
        field.name: field.lsb
        for field in layout.fields
        if field.width == ADDRESS_BITS and stray >> field.lsb & _WORD
    }
    if not stray & ~sum(_WORD << lsb for lsb in above_addresses.values()):
        name, lsb = next(iter(above_addresses.items()))
        return (
            f"{name} was written as {word >> lsb & _WORD:#x}. A host pointer, or a negative "
            f"number? Device addresses have {ADDRESS_BITS} bits"
        )
    flags = [field for field in layout.fields if field.width == 1]
    if not stray & ~sum(1 << (field.lsb ^ 7) for field in flags):
        return "bit order? Flags count from the least significant bit of their byte"
    for other in WQES.values():
        is_related = all(field.name in other for field in layout.fields if field.width > 1)
        if is_related and not word & other.reserved_mask:
            names = " and ".join(field.name for field in other.fields if field.mask & stray)
            return f"{other.name} has {names} there. A wrong opcode, or left from an earlier WQE?"
    return f"clear all {LINE_BYTES} bytes before setting fields, a struct's padding too"


def _doubts(fields: dict[str, int], index: int) -> Iterator[str]:
    if fields["wqe_sync"] > index:
        yield "wqe_sync points before this file's first WQE, which --subgraph would reject"
    if fields.get("op") == Operator.SCALED_SUM:
        number = scale_format(fields["dtype"])
        (scale,) = number.unpack_from(bytes_of(fields["scale"]))
        if abs(scale) < 2.0**-126:
            yield f"scale is {scale:.3g}; it holds the bits of a binary{8 * number.size} here"
    never_true = (Compare.LT, 0), (Compare.GT, FIELDS["value"].max)
    if (fields.get("compare"), fields.get("value")) in never_true:
        yield "this WAIT can never end: its comparison is unsigned"
    if "remote_addr" in fields and fields["length"]:
        first, last = fields["remote_addr"], fields["remote_addr"] + fields["length"] - 1
        if not any(first in memory and last in memory for memory in MEMORIES):
            yield "the remote bytes are not in HBM or SRAM, so the peer will answer REMOTE_ACCESS"
