"""What the core's blocks pass to each other."""

from amaranth import Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from msgengine.hw.abi.core import (
    CORE_CONTEXT_STRIDE,
    CORE_EVENT,
    CORE_SRAM,
    CORE_WORD_BYTES,
    CoreRegister,
)
from msgengine.hw.engine.core.cpu import WORD_BITS

BYTE_BITS = exact_log2(CORE_WORD_BYTES)
ROWS = len(CORE_SRAM) // CORE_WORD_BYTES
ROW_BITS = exact_log2(ROWS)

ACCESS = data.StructLayout(
    {
        "number": exact_log2(CORE_CONTEXT_STRIDE) - BYTE_BITS,
        "context": CORE_EVENT["context"].width,
        "read": 1,
        "write": 1,
        "data": WORD_BITS,
    }
)
"""The processor's access to a register. It lasts one cycle, or for as long as it is held."""

REGISTERS = wiring.Signature({"access": Out(ACCESS), "value": In(WORD_BITS), "hold": In(1)})
"""From the bus to a block. `value` and `hold` are 0 unless the register is one of the block's."""

SRAM_CLIENT = wiring.Signature(
    {
        "row": Out(ROW_BITS),
        "read": Out(1),
        "write": Out(1),
        "write_data": Out(WORD_BITS),
        "granted": In(1),
        "read_data": In(WORD_BITS),
    }
)
"""Asks to read or to write a word. `read_data` follows the grant by one cycle, and lasts one."""


def reads(access: data.View, *registers: CoreRegister) -> Value:
    return Value.cast(access.read & access.number.matches(*registers))


def writes(access: data.View, *registers: CoreRegister) -> Value:
    return Value.cast(access.write & access.number.matches(*registers))
