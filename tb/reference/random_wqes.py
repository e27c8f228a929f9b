"""Seeded WQEs that sit on or just beyond the edges of the rules."""

from random import Random

from msgengine.hw.abi.format import LINE_BITS, VERSION, Field
from msgengine.hw.abi.memory import ADDRESS_BITS, MEMORIES
from msgengine.hw.abi.wqe import ELEMENT_BYTES, INDEX_BITS, WQES, DataType, Opcode
from msgengine.hw.config import FULL


def near_legal_wqe(rng: Random) -> tuple[int, int]:
    """A WQE and its index in a subgraph. About half are legal."""
    index = rng.getrandbits(rng.choice([1, 6, 16, INDEX_BITS]))
    opcode = rng.choice(list(Opcode))
    layout = WQES[opcode]
    values = {field.name: _plausible(rng, field, index) for field in layout.fields}
    values |= {"opcode": opcode, "version": VERSION}

    unit = (
        8
        if "addr" in layout
        else ELEMENT_BYTES[DataType(values["dtype"])]
        if "dtype" in layout
        else 1
    )
    extent = values.get("length", values.get("count", 1) * unit)
    for field in layout.fields:
        if field.width == ADDRESS_BITS:
            values[field.name] = _address(rng, extent, unit, values.get("dst", 0)) & field.max
    return _damaged(rng, layout.pack(**values)), index


def _plausible(rng: Random, field: Field, index: int) -> int:
    if field.codes:
        return rng.choice(list(field.codes))
    if field.name == "wqe_sync":
        return min(rng.choice([0, 0, 0, index // 2, index, index, index + 1]), field.max)
    if field.name == "qp":
        return rng.choice([rng.randrange(FULL.qps), FULL.qps - 1, FULL.qps])
    return rng.choice(
        [0, 1, field.max, *(rng.getrandbits(rng.randint(1, field.width)) for _ in range(5))]
    )


def _address(rng: Random, extent: int, unit: int, dst: int) -> int:
    memory = rng.choice(MEMORIES)
    edge = rng.choice([memory.start, memory.stop - extent, dst, dst - extent, dst + extent])
    if rng.random() < 0.5:
        edge = rng.randrange(MEMORIES[0].stop // unit) * unit
    return edge + rng.choice([0] * 8 + [-unit, unit, 1, unit // 2])


def _damaged(rng: Random, word: int) -> int:
    choice = rng.random()
    if choice < 0.15:
        return word ^ 1 << rng.randrange(rng.choice([128, LINE_BITS]))
    if choice < 0.17:
        return rng.choice([0, rng.getrandbits(LINE_BITS)])
    return word
