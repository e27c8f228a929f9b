"""Resets a top in the middle of its work, again and again."""

from collections.abc import Coroutine, Sized
from typing import Any

import cocotb

from msgengine.hw.abi.registers import Access, registers_of
from msgengine.tb.testkit.register_port import RegisterPort
from msgengine.tb.testkit.run import Run
from msgengine.tb.testkit.top_ports import check_idle_outputs


class Resets:
    """Each `interrupt` needs a new rig, whose own checks show that the top works afterwards."""

    def __init__(self, run: Run, register_map: type) -> None:
        self._run = run
        self._readable = [
            (register, index)
            for register in registers_of(register_map)
            if register.access is not Access.WRITE
            for index in range(2 if register.per else 1)
        ]
        self._at_power_on: dict[str, dict[str, int]] = {}

    async def interrupt(
        self, port: RegisterPort, traffic: Coroutine[Any, Any, None], results: Sized, *, after: int
    ) -> None:
        """Check that the registers are as at power-on, start `traffic`, and reset in its midst.

        That is at a busy moment, once `results` has grown to `after` items.
        """
        run = self._run
        for register, index in self._readable:
            name, found = f"{register.name}[{index}]", await port.read(register, index)
            assert found == self._at_power_on.setdefault(name, found), f"{name} survived the reset"
        task = cocotb.start_soon(traffic)
        await run.until(lambda: len(results) >= after)
        await run.cycles(run.random.randrange(30))
        await run.until(lambda: run.dut.busy.value)
        assert not task.done(), "the traffic ended before the reset"
        task.cancel()
        await run.reset()
        await check_idle_outputs(run)
