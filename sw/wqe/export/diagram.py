"""Bit diagrams in plain text: 32 bits a row, bit 0 at the right."""

from string import ascii_lowercase

from msgengine.hw.abi.format import Field, Format
from msgengine.sw.wqe.export.catalogue import pieces

_ROW_BITS = 32
_MARGIN = 6
_BORDER = " " * _MARGIN + "+" + "-" * (2 * _ROW_BITS - 1) + "+"
_RULER = "byte".ljust(_MARGIN + 1) + "".join(f"{bit:<16}" for bit in (31, 23, 15, 7))[:-2] + "0"


def diagram(layout: Format) -> str:
    """Reserved bits are dots. A name too long for its box is a letter, explained at the right."""
    rows = [_RULER, _BORDER]
    end = max(field.lsb + field.width for field in layout.fields)
    for low in range(0, end, _ROW_BITS):
        rows.append(_row(layout, low))
    if (rest := (len(rows) - 2) * _ROW_BITS // 8) < layout.bits // 8:
        label = f"reserved, to byte {layout.bits // 8 - 1}"
        rows.append(f"{rest:4}  |{label:^{2 * _ROW_BITS - 1}}|")
    return "\n".join([*rows, _BORDER])


def _row(layout: Format, low: int) -> str:
    boxes: list[str] = []
    keys: list[str] = []
    for lsb, width, field in reversed(pieces(layout)):
        first, stop = max(lsb, low), min(lsb + width, low + _ROW_BITS)
        if first >= stop:
            continue
        room = 2 * (stop - first) - 1
        label = _label(field, first, stop) if field else " ".join("." * (stop - first))
        if len(label) > room:
            keys.append(f"{ascii_lowercase[len(keys)]}: {label}")
            label = keys[-1][0]
        boxes.append(label.center(room))
    return f"{low // 8:4}  |{'|'.join(boxes)}|  {', '.join(keys)}".rstrip()


def _label(field: Field, first: int, stop: int) -> str:
    whole = stop - first == field.width
    return field.name if whole else f"{field.name}[{stop - 1 - field.lsb}:{first - field.lsb}]"
