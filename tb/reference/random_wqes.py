"""Seeded WQEs that sit on or just beyond the edges of the rules."""

from random import Random

from msgengine.hw.abi.format import LINE_BITS, VERSION, Field
from msgengine.hw.abi.memory import ADDRESS_BITS, MEMORIES
from msgengine.hw.abi.wqe import (
    ELEMENT_BYTES,
    INDEX_BITS,
    OPERAND_TYPES,
    SEMAPHORE_BYTES,
    SOURCES,
    WQES,
    Opcode,
    Operator,
)
from msgengine.hw.config import FULL

_OPCODES = [*Opcode, *[Opcode.REDUCE] * 8]  # it has most of the rules


def near_legal_wqe(rng: Random) -> tuple[int, int]:
    """A WQE and its index in a subgraph. About a third are legal."""
    index = rng.getrandbits(rng.choice([1, 6, 16, INDEX_BITS]))
    opcode = rng.choice(_OPCODES)
    layout = WQES[opcode]
    values = {field.name: _plausible(rng, field, index) for field in layout.fields}
    values |= {"opcode": opcode, "version": VERSION}

    if opcode is Opcode.REDUCE:
        values |= _reduction(rng, values)
    else:
        unit = SEMAPHORE_BYTES if "addr" in layout else 1
        extent = values.get("length", unit)
        for field in layout.fields:
            if field.width == ADDRESS_BITS:
                values[field.name] = _address(rng, extent, unit, values.get("dst", 0))
    word = layout.pack(**{name: value & layout[name].max for name, value in values.items()})
    return _damaged(rng, word), index


def _plausible(rng: Random, field: Field, index: int) -> int:
    if field.codes:
        return rng.choice(list(field.codes))
    if field.name == "wqe_sync":
        return min(rng.choice([0] * 8 + [index // 2, index, index, index + 1]), field.max)
    if field.name == "qp":
        return rng.choice([rng.randrange(FULL.qps), FULL.qps - 1, FULL.qps])
    if field.name == "sources":
        return rng.choice([2, 2, 2, *SOURCES, SOURCES.start - 1, SOURCES.stop])
    if rng.random() < 0.3:
        return rng.choice([0, 1, field.max])
    return rng.getrandbits(rng.randint(1, field.width))


def _reduction(rng: Random, values: dict[str, int]) -> dict[str, int]:
    op = Operator(values["op"])
    dtype = rng.choice(OPERAND_TYPES[op] if rng.random() < 0.9 else FULL.data_types)
    scaled = op is Operator.SCALED_SUM or rng.random() < 0.02
    unit = ELEMENT_BYTES[dtype]
    extent = values["count"] * unit
    stride = extent * rng.choice([1, 1, 2, 3]) + _nudge(rng, unit)
    if rng.random() < 0.1:
        stride = values["stride"] * unit
    strides = max(0, values["sources"] - 2)
    src_b = _address(rng, extent + strides * stride, unit, 0)
    dst = _address(rng, extent, unit, src_b + rng.randint(0, strides + 1) * stride)
    return {
        "dtype": dtype,
        "scale": values["scale"] if scaled else 0,
        "stride": stride,
        "src_a": _address(rng, extent, unit, dst),
        "src_b": src_b,
        "dst": dst,
    }


def _address(rng: Random, extent: int, unit: int, other: int) -> int:
    memory = rng.choice(MEMORIES)
    edge = rng.choice([memory.start, memory.stop - extent, other, other - extent, other + extent])
    if rng.random() < 0.4:
        edge = rng.randrange(MEMORIES[0].stop // unit) * unit
    return edge + _nudge(rng, unit)


def _nudge(rng: Random, unit: int) -> int:
    return rng.choice([0] * 20 + [-unit, unit] * 3 + [1, unit // 2])


def _damaged(rng: Random, word: int) -> int:
    choice = rng.random()
    if choice < 0.15:
        return word ^ 1 << rng.randrange(rng.choice([128, LINE_BITS]))
    if choice < 0.17:
        return rng.choice([0, rng.getrandbits(LINE_BITS)])
    return word
