"""Golden WQEs at the edge of every field and rule.

Each verdict is stated here, not computed, so the vectors are a check on the decoders too.
"""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from msgengine.hw.abi.format import LINE_BITS, VERSION
from msgengine.hw.abi.memory import ADDRESS_BITS, HBM, SRAM
from msgengine.hw.abi.status import Status
from msgengine.hw.abi.wqe import (
    CALL_ARGUMENTS,
    ELEMENT_BYTES,
    HEADER,
    OPERAND_TYPES,
    SEMAPHORE_BYTES,
    SOURCES,
    WQES,
    Compare,
    DataType,
    Opcode,
    Operator,
)
from msgengine.hw.config import FULL
from msgengine.sw.outfile import write_file
from msgengine.sw.wqe.fields import bytes_of, code_name, layout_in, show, word_of
from msgengine.sw.wqe.files import write_listing

_EXTENT = 0x100
_ARGUMENTS = {f"arg{n}": 0xE1E2_E3E4_E5E6_E700 + n for n in range(CALL_ARGUMENTS)}
_TYPICAL = {
    "version": VERSION,
    "length": _EXTENT,
    "count": _EXTENT // 4,
    "qp": 0x123,
    "dtype": DataType.FLOAT32,
    "op": Operator.SUM,
    "sources": 2,
    "compare": Compare.GE,
    "local_addr": 0x1_1223_3440,
    "remote_addr": 0x2_5566_7780,
    "addr": 0x3_1234_5678,
    "dst": 0x4_0102_0300,
    "src": 0x5_0405_0600,
    "src_a": 0x6_0708_0900,
    "src_b": 0x7_0A0B_0C00,
    "lkey": 0xA1A2_A3A4,
    "rkey": 0xB1B2_B3B4,
    "imm": 0xC1C2_C3C4,
    "value": 0xD1D2_D3D4_D5D6_D7D8,
    "routine": 0xF1F2,
    "cycle_limit": 0x9192_9394,
    **_ARGUMENTS,
}
"""A legal value of each field. Their bytes differ, so that a wrong order shows."""
_ANY_VALUE = ("length", "lkey", "rkey", "imm", "value", "remote_addr", "routine", *_ARGUMENTS)
_LOCAL_ADDRESSES = ("local_addr", "addr", "dst", "src", "src_a", "src_b")
_OK = Status.OK


@dataclass(frozen=True)
class Vector:
    """`status` is the verdict on `raw` at its index among the legal, or the illegal, vectors."""

    name: str
    raw: bytes
    status: Status


def vectors() -> tuple[list[Vector], list[Vector]]:
    """The legal vectors and the illegal ones. Each list is one subgraph."""
    made = [vector for opcode in Opcode for vector in _of_opcode(opcode)]
    made += [*_headers(), *_reductions(), *_many_sources(), *_calls()]
    legal = [vector for vector in made if vector.status is _OK]
    illegal = [vector for vector in made if vector.status is not _OK]
    legal.append(_make(_OK, Opcode.NOP, wqe_sync=len(legal), fence=1, rx_sync=1, sync=1))
    illegal.append(_make(Status.BAD_WQE_SYNC, Opcode.NOP, wqe_sync=len(illegal) + 1))
    return legal, illegal


def write_vectors(folder: str | os.PathLike[str]) -> tuple[list[Vector], list[Vector]]:
    """Write `legal` and `illegal`, each as bytes (.bin), a listing (.txt) and verdicts (.json)."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    both = vectors()
    for name, group in zip(("legal", "illegal"), both, strict=True):
        data = b"".join(vector.raw for vector in group)
        rows = ",\n".join(f"  {json.dumps(_verdict(*each))}" for each in enumerate(group))
        verdicts = f'{{"version": {VERSION}, "subgraph": true, "wqes": [\n{rows}\n]}}\n'
        write_file(Path(folder, f"{name}.bin"), data)
        write_file(Path(folder, f"{name}.txt"), write_listing(data).encode())
        write_file(Path(folder, f"{name}.json"), verdicts.encode())
    return both


def _verdict(index: int, vector: Vector) -> dict[str, object]:
    word = word_of(vector.raw)
    return {
        "index": index,
        "name": vector.name,
        "ok": vector.status is _OK,
        "error": None if vector.status is _OK else vector.status.name,
        "opcode": code_name(HEADER["opcode"], HEADER["opcode"].get(word)),
        "fields": layout_in(word).unpack(word),
        "raw": vector.raw.hex(),
    }


def _make(status: Status, opcode: Opcode, /, **changes: int) -> Vector:
    layout = WQES[opcode]
    typical = {name: value for name, value in _TYPICAL.items() if name in layout}
    shown = [f"{name}={show(layout[name], value)}" for name, value in changes.items()]
    raw = layout.encode(**{"opcode": opcode, **typical, **changes})
    return Vector(" ".join([opcode.name, *shown]), raw, status)


def _unknown_codes(opcode: Opcode, name: str, status: Status) -> Iterator[Vector]:
    field = WQES[opcode][name]
    known = {int(code) for code in field.codes or ()}
    neighbours = {code + step for code in known for step in (-1, 1)}
    for value in sorted({0, field.max, *neighbours} - known):
        yield _make(status, opcode, **{name: value})


def _headers() -> Iterator[Vector]:
    yield Vector("all zeros", bytes_of(0), Status.BLANK_WQE)
    yield Vector("all ones", bytes_of((1 << LINE_BITS) - 1), Status.BAD_VERSION)
    for version in sorted({0, VERSION - 1, VERSION + 1, HEADER["version"].max}):
        yield _make(Status.BAD_VERSION, Opcode.NOP, version=version)
    yield from _unknown_codes(Opcode.NOP, "opcode", Status.BAD_OPCODE)
    yield from _unknown_codes(Opcode.WAIT, "compare", Status.BAD_COMPARE)
    yield from (_make(_OK, Opcode.WAIT, compare=compare) for compare in Compare)


def _of_opcode(opcode: Opcode) -> Iterator[Vector]:
    layout = WQES[opcode]
    typical = _make(_OK, opcode)
    yield typical
    yield _make(_OK, opcode, wqe_sync=1)
    yield _make(Status.BAD_WQE_SYNC, opcode, wqe_sync=layout["wqe_sync"].max)
    for field in layout.fields:
        if field.width == 1:
            yield _make(_OK, opcode, **{field.name: 1})
        elif field.name in _ANY_VALUE:
            yield from (_make(_OK, opcode, **{field.name: value}) for value in (0, 1, field.max))
        elif field.name in _LOCAL_ADDRESSES:
            yield from _addresses(opcode, field.name)
    if "qp" in layout:
        yield from (_make(_OK, opcode, qp=qp) for qp in (0, FULL.qps - 1))
        yield from (_make(Status.BAD_QP, opcode, qp=qp) for qp in (FULL.qps, layout["qp"].max))
    reserved = layout.reserved_mask
    for bit in range(LINE_BITS):
        if reserved >> bit & 1 and reserved >> bit - 1 & 0b111 != 0b111:  # at an end of its run
            raw = bytes_of(word_of(typical.raw) | 1 << bit)
            yield Vector(f"{opcode.name} reserved={bit}", raw, Status.RESERVED_BITS)


def _addresses(opcode: Opcode, name: str) -> Iterator[Vector]:
    layout = WQES[opcode]
    size = next((each for each in ("length", "count") if each in layout), None)
    unit = {"length": 1, "count": 4, None: SEMAPHORE_BYTES}[size]
    extent = _EXTENT if size else unit
    outside = Status[f"{name.upper()}_RANGE"]
    top = (1 << ADDRESS_BITS) - unit
    for memory in (HBM, SRAM):
        yield _make(_OK, opcode, **{name: memory.start})
        yield _make(_OK, opcode, **{name: memory.stop - extent})
        yield _make(outside, opcode, **{name: memory.stop - extent + unit})
    yield from (_make(outside, opcode, **{name: at}) for at in (SRAM.start - unit, top))
    if size:
        yield _make(_OK, opcode, **{name: top, size: 0})
    if unit > 1:
        misaligned = Status[f"{name.upper()}_MISALIGNED"]
        for at in (_TYPICAL[name] + 1, _TYPICAL[name] + unit // 2, layout[name].max):
            yield _make(misaligned, opcode, **{name: at})
    if name.startswith("src"):
        overlap, dst = Status[f"{name.upper()}_OVERLAP"], _TYPICAL["dst"]
        yield from (_make(_OK, opcode, **{name: dst + step}) for step in (-extent, 0, extent))
        for step in (unit - extent, -unit, unit, extent - unit):
            yield _make(overlap, opcode, **{name: dst + step})


def _calls() -> Iterator[Vector]:
    yield _make(Status.BAD_CYCLE_LIMIT, Opcode.CALL, cycle_limit=0)
    for limit in (1, 1 << 31, WQES[Opcode.CALL]["cycle_limit"].max):
        yield _make(_OK, Opcode.CALL, cycle_limit=limit)


def _reduce(status: Status, **changes: int) -> Vector:
    return _make(status, Opcode.REDUCE, **changes)


def _reductions() -> Iterator[Vector]:
    layout = WQES[Opcode.REDUCE]
    yield from _unknown_codes(Opcode.REDUCE, "dtype", Status.BAD_DTYPE)
    yield from _unknown_codes(Opcode.REDUCE, "op", Status.BAD_OP)
    for dtype, size in ELEMENT_BYTES.items():
        for op, types in OPERAND_TYPES.items():
            yield _reduce(_OK if dtype in types else Status.BAD_OP_FOR_DTYPE, dtype=dtype, op=op)
        yield _reduce(_OK, dtype=dtype, count=1, dst=HBM.stop - size)
        yield _reduce(Status.DST_RANGE, dtype=dtype, count=2, dst=HBM.stop - size)
        if size > 1:
            yield _reduce(Status.DST_MISALIGNED, dtype=dtype, dst=size // 2)
    apart = {"dst": 0, "src_a": 1 << 35, "src_b": 1 << 36}
    yield _reduce(_OK, dtype=DataType.FLOAT64, count=layout["count"].max, **apart)
    scaled = Operator.SCALED_SUM
    yield from (_reduce(_OK, op=scaled, scale=scale) for scale in (0x3E80_0000, 0xFFFF_FFFF))
    yield _reduce(_OK, op=scaled, dtype=DataType.FLOAT64, scale=layout["scale"].max)
    yield _reduce(Status.BAD_SCALE, op=scaled, scale=1 << 32)
    yield from (_reduce(Status.BAD_SCALE, scale=scale) for scale in (1, 1 << 63))


def _many_sources() -> Iterator[Vector]:
    layout = WQES[Opcode.REDUCE]
    for sources in (0, SOURCES.start - 1, SOURCES.stop, layout["sources"].max):
        yield _reduce(Status.BAD_SOURCES, sources=sources, stride=_EXTENT)
    yield _reduce(_OK, dtype=DataType.INT8, stride=layout["stride"].max)
    yield from (_reduce(Status.STRIDE_MISALIGNED, stride=stride) for stride in (1, 2))
    for sources in (3, SOURCES[-1]):
        yield _reduce(_OK, sources=sources, stride=_EXTENT)
        yield _reduce(Status.BAD_STRIDE, sources=sources, stride=_EXTENT - 4)
        spread = {"sources": sources, "stride": 2 * _EXTENT}
        to_last = (sources - 2) * spread["stride"]
        highest = SRAM.stop - _EXTENT - to_last
        yield _reduce(_OK, **spread, src_b=highest)
        yield _reduce(Status.SRC_B_RANGE, **spread, src_b=highest + 4)
        last = _TYPICAL["src_b"] + to_last
        yield from (_reduce(_OK, **spread, dst=last + step) for step in (-_EXTENT, 0, _EXTENT))
        for step in (4 - _EXTENT, _EXTENT - 4):
            yield _reduce(Status.SRC_B_OVERLAP, **spread, dst=last + step)
    yield _reduce(Status.SRC_B_RANGE, sources=3, src_b=0, stride=SRAM.start)
