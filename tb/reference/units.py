"""What the WQEs that stay on the chip do to memory."""

import operator
from collections.abc import Callable

from msgengine.hw.abi.wqe import SEMAPHORE_BYTES, Compare, DataType, Opcode, Operator
from msgengine.sw.wqe.legality import extent, source_addresses
from msgengine.tb.models.memory import Memory
from msgengine.tb.reference.arithmetic import Outcome, reduce

Fields = dict[str, int]

_COMPARISONS: dict[int, Callable[[int, int], bool]] = {
    Compare.EQ: operator.eq,
    Compare.NE: operator.ne,
    Compare.LT: operator.lt,
    Compare.LE: operator.le,
    Compare.GT: operator.gt,
    Compare.GE: operator.ge,
}


def compute(memory: Memory, wqe: Fields) -> Outcome:
    """The result of a COPY or REDUCE, from its sources as they are now."""
    if wqe["opcode"] == Opcode.COPY:
        return Outcome(memory.read(wqe["src"], extent(wqe)))
    sources = [memory.read(addr, extent(wqe)) for addr in source_addresses(wqe)]
    return reduce(sources, DataType(wqe["dtype"]), Operator(wqe["op"]), wqe["scale"])


def apply_set(memory: Memory, wqe: Fields) -> None:
    old = _load(memory, wqe["addr"]) if wqe["add"] else 0
    _store(memory, wqe["addr"], old + wqe["value"])


def wait_is_over(memory: Memory, wqe: Fields) -> bool:
    return _COMPARISONS[wqe["compare"]](_load(memory, wqe["addr"]), wqe["value"])


def end_wait(memory: Memory, wqe: Fields) -> None:
    if wqe["subtract"]:
        _store(memory, wqe["addr"], _load(memory, wqe["addr"]) - wqe["value"])


def _load(memory: Memory, addr: int) -> int:
    return int.from_bytes(memory.read(addr, SEMAPHORE_BYTES), "little")


def _store(memory: Memory, addr: int, value: int) -> None:
    memory.write(addr, (value % 2 ** (8 * SEMAPHORE_BYTES)).to_bytes(SEMAPHORE_BYTES, "little"))
