"""A top's registers, through cocotbext-axi's AXI4-Lite manager."""

import logging

from cocotbext.axi import AxiLiteBus, AxiLiteMaster, AxiResp

from msgengine.hw.abi.registers import REGISTER_BYTES, Register
from msgengine.tb.testkit.monitors import AxiMonitor
from msgengine.tb.testkit.run import Run
from msgengine.tb.testkit.stalls import dismiss_at_reset, stall_axi


class RegisterPort:
    """Reads and writes registers by field, and fails the case on an error response."""

    def __init__(self, run: Run, *, stall: float = 0) -> None:
        logging.getLogger(f"cocotb.{run.dut._name}.s_axil").setLevel(logging.WARNING)
        self.manager = AxiLiteMaster(AxiLiteBus.from_prefix(run.dut, "s_axil"), run.dut.clk)
        AxiMonitor(run, "s_axil")
        if stall:
            stall_axi(run, self.manager, stall)
        dismiss_at_reset(run, self.manager)

    async def read(self, register: Register, index: int = 0) -> dict[str, int]:
        answer = await self.manager.read(register.address(index), REGISTER_BYTES)
        assert answer.resp == AxiResp.OKAY, f"reading {register.name} gave {answer.resp.name}"
        return register.format.decode(answer.data)

    async def value(self, register: Register, index: int = 0) -> int:
        """A register that holds one number."""
        return (await self.read(register, index))["value"]

    async def write(self, register: Register, index: int = 0, /, **fields: int) -> None:
        answer = await self.manager.write(register.address(index), register.format.encode(**fields))
        assert answer.resp == AxiResp.OKAY, f"writing {register.name} gave {answer.resp.name}"
