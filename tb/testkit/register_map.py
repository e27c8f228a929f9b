"""Checks that hold for the register map of any top."""

from collections.abc import Mapping

import cocotb
from cocotbext.axi import AxiResp

from msgengine.hw.abi.registers import (
    REGISTER_ADDRESS_BITS,
    REGISTER_BYTES,
    Access,
    Register,
    registers_of,
)
from msgengine.tb.testkit.register_port import RegisterPort
from msgengine.tb.testkit.run import Run

_ONES = b"\xff" * REGISTER_BYTES


async def check_register_map(
    run: Run, port: RegisterPort, register_map: type, sizes: Mapping[str, int]
) -> None:
    """On an idle top, each register keeps its own fields, and any other access gets SLVERR.

    `sizes` has the length of each array, by what it has one register for.
    """
    bus = port.manager
    mapped: dict[int, Register] = {}
    ends = []
    for register in registers_of(register_map):
        size = sizes[register.per] if register.per else 1
        mapped |= {register.address(index): register for index in range(size)}
        ends += [register.address(size - 1), register.address(size)]
    writable = {at: each for at, each in mapped.items() if each.access is Access.READ_WRITE}

    kept = {}
    for data in _ONES, bytes(REGISTER_BYTES), None:
        for at, register in writable.items():
            written = data or run.random.randbytes(REGISTER_BYTES)
            assert (await bus.write(at, written)).resp == AxiResp.OKAY, register.name
            kept[at] = int.from_bytes(written, "little") & ~register.format.reserved_mask
        await _expect(port, kept)

    one = next(iter(writable))
    aliases = [one ^ 1 << bit for bit in range(3, REGISTER_ADDRESS_BITS)]
    for at in *ends, *aliases:
        access = mapped[at].access if at in mapped else None
        if access in (None, Access.WRITE):
            answer = await bus.read(at, REGISTER_BYTES)
            assert (answer.resp, any(answer.data)) == (AxiResp.SLVERR, False), f"read of {at:#x}"
        if access in (None, Access.READ):
            assert (await bus.write(at, _ONES)).resp == AxiResp.SLVERR, f"write to {at:#x}"
        else:
            partial = await bus.write(at, _ONES[: run.random.randrange(1, REGISTER_BYTES)])
            assert partial.resp == AxiResp.SLVERR, f"partial write to {at:#x}"
    await _expect(port, kept)


async def _expect(port: RegisterPort, words: Mapping[int, int]) -> None:
    # All at once, so that each read meets a port that is still busy with the one before.
    reads = {at: cocotb.start_soon(port.manager.read(at, REGISTER_BYTES)) for at in words}
    for at, read in reads.items():
        assert int.from_bytes((await read).data, "little") == words[at], f"register {at:#x}"
