"""What the WQEs that stay on the chip do to memory."""

import operator

import numpy as np

from msgengine.hw.abi.wqe import SEMAPHORE_BYTES, Compare, DataType, Opcode
from msgengine.sw.elements import NUMPY_TYPES
from msgengine.tb.models.memory import Memory
from msgengine.tb.reference.decoder import extent

Fields = dict[str, int]

_COMPARISONS = {
    Compare.EQ: operator.eq,
    Compare.NE: operator.ne,
    Compare.LT: operator.lt,
    Compare.LE: operator.le,
    Compare.GT: operator.gt,
    Compare.GE: operator.ge,
}
_QUIET_NANS = {DataType.FLOAT32: 0x7FC0_0000, DataType.BFLOAT16: 0x7FC0, DataType.FLOAT16: 0x7E00}


def compute(memory: Memory, wqe: Fields) -> bytes:
    """The result of a COPY or REDUCE, from its sources as they are now."""
    if wqe["opcode"] == Opcode.COPY:
        return memory.read(wqe["src"], extent(wqe))
    dtype = DataType(wqe["dtype"])
    a, b = (
        np.frombuffer(memory.read(wqe[source], extent(wqe)), NUMPY_TYPES[dtype])
        for source in ("src_a", "src_b")
    )
    with np.errstate(all="ignore"):
        total = a + b
        if dtype in _QUIET_NANS:
            total.view(f"u{total.itemsize}")[np.isnan(total)] = _QUIET_NANS[dtype]
    return bytes(total.tobytes())


def apply_set(memory: Memory, wqe: Fields) -> None:
    old = _load(memory, wqe["addr"]) if wqe["add"] else 0
    _store(memory, wqe["addr"], old + wqe["value"])


def wait_is_over(memory: Memory, wqe: Fields) -> bool:
    return bool(_COMPARISONS[Compare(wqe["compare"])](_load(memory, wqe["addr"]), wqe["value"]))


def end_wait(memory: Memory, wqe: Fields) -> None:
    if wqe["subtract"]:
        _store(memory, wqe["addr"], _load(memory, wqe["addr"]) - wqe["value"])


def _load(memory: Memory, addr: int) -> int:
    return int.from_bytes(memory.read(addr, SEMAPHORE_BYTES), "little")


def _store(memory: Memory, addr: int, value: int) -> None:
    memory.write(addr, (value % 2 ** (8 * SEMAPHORE_BYTES)).to_bytes(SEMAPHORE_BYTES, "little"))
